//! The stage of a Dataset. It always reads its sources, since its key is their content.

use anyhow::Result;
use bytes::Bytes;

use super::{
    Worker,
    shelf::{self, DATASETS, REQUESTS, Shelf, Stored},
};
use crate::{
    api::{self, Batch, Dataset, DatasetSummary, IngestWork, Outcome, SourceLabel},
    dataset::{self, Ingested, Label, Source},
    store::{self, Access, Files},
};

const SET_ASIDE: &str = "set-aside.jsonl";
/// What the longest URLs leave of a termination message's 4 KiB.
const WARNING_BYTES: usize = 1400;

pub fn run(work: &IngestWork, shelf: &Shelf, worker: &Worker) -> Result<Outcome> {
    let sources = work.sources.iter().chain(&work.cases).enumerate();
    let sources = sources.map(|(index, source)| open(source, index));
    let sources = sources.collect::<Result<Vec<_>>>()?;
    let (sources, cases) = sources.split_at(work.sources.len());
    let (cases, warnings) = dataset::read_cases(cases, work.screening)?;
    let Ingested {
        content,
        counts,
        mut profile,
    } = dataset::ingest(
        sources,
        &cases,
        work.screening,
        &work.split,
        &worker.progress,
    )?;
    profile.warnings.extend(warnings);

    let requests = store_file(shelf, REQUESTS, content)?;
    // An artifact of its own: it names files and lines, and a renamed file must retrain nothing.
    let set_aside = (profile.set_aside > 0).then(|| {
        let mut lines = Vec::new();
        dataset::write_json_lines(&profile.suspects, &mut lines)?;
        store_file(shelf, SET_ASIDE, lines.into())
    });
    let set_aside = set_aside.transpose()?;
    let results: Vec<_> = std::iter::once(&requests)
        .chain(&set_aside)
        .map(Stored::reference)
        .collect();
    shelf.remember(Dataset::STAGE, &results)?;
    Ok(requests.outcome(&DatasetSummary {
        rows: counts.rows,
        benign: counts.benign,
        malicious: counts.malicious,
        train: counts.train,
        validation: counts.validation,
        test: counts.test,
        cases: cases.len() as u64,
        set_aside: profile.set_aside,
        set_aside_list: set_aside.and_then(|list| list.url_of(SET_ASIDE)),
        warnings: for_status(profile.warnings),
    }))
}

fn store_file(shelf: &Shelf, name: &str, content: Bytes) -> Result<Stored> {
    let location = shelf.place(DATASETS, &shelf::key(&store::digest(&content)));
    shelf.find_or_make(&location, || Ok(Files::from([(name.into(), content)])))
}

/// The first warnings, as many as fit. The others are logged.
fn for_status(mut warnings: Vec<String>) -> Vec<String> {
    let mut bytes = 0;
    let fitting = warnings.iter().take_while(|warning| {
        bytes += serde_json::json!(warning).to_string().len();
        bytes <= WARNING_BYTES
    });
    let rest = warnings.split_off(fitting.count());
    for warning in &rest {
        tracing::warn!("{warning}");
    }
    if !rest.is_empty() {
        warnings.push(format!("{} more warnings are in the log", rest.len()));
    }
    warnings
}

fn open(source: &api::Source, index: usize) -> Result<Source> {
    let access = source
        .storage
        .clone()
        .map_or_else(Access::from_environment, |own| Access {
            endpoint: own.endpoint,
            region: own.region,
            ca_certificate: own.ca_certificate,
            variable_prefix: own
                .secret_ref
                .map_or_default(|_| api::source_variable_prefix(index)),
        });
    let name = match &source.volume_claim {
        Some(claim) => format!("{}/{}", api::claim_folder(&claim.name), source.url),
        None => source.url.clone(),
    };
    let label = source.label.map(|label| match label {
        SourceLabel::Benign => Label::Benign,
        SourceLabel::Malicious => Label::Malicious,
    });
    Ok(Source::open_with(&name, label, &access)?.with_columns(&source.columns))
}
