//! The stage of a Dataset. It always lists its sources, and reads the files that are new or changed.

use anyhow::Result;
use bytes::Bytes;

use super::{
    Worker,
    artifacts::{ArtifactStore, DATASETS, READ, REQUESTS, Stored, wait},
};
use crate::{
    api::{self, Batch, Dataset, DatasetSummary, IngestWork, Outcome, SourceLabel, Step},
    dataset::{self, Counts, Gathering, Label, Options, SampleCache, Screened, Source},
    store::{self, Access, Files, StorePath},
};

const SET_ASIDE: &str = "set-aside.jsonl";
/// What the longest URLs leave of a termination message's 4 KiB.
const WARNING_BYTES: usize = 1400;

/// Each file's own sample, in the store.
struct StoredSamples<'a>(&'a ArtifactStore<'a>);

impl StoredSamples<'_> {
    fn place(&self, key: &str) -> StorePath {
        self.0.place(READ, key).join("sample.jsonl.zst")
    }
}

impl SampleCache for StoredSamples<'_> {
    fn load(&self, key: &str) -> Result<Option<Bytes>> {
        Ok(wait(self.place(key).read_optional())?)
    }

    fn save(&self, key: &str, content: Bytes) -> Result<()> {
        Ok(wait(self.place(key).write(content))?)
    }
}

pub fn run(
    work: &IngestWork,
    step: Step,
    artifacts: &ArtifactStore,
    worker: &Worker,
) -> Result<Outcome> {
    let sources = work.sources.iter().chain(&work.cases).enumerate();
    let sources = sources.map(|(index, source)| open(source, index));
    let sources = sources.collect::<Result<Vec<_>>>()?;
    let (sources, cases) = sources.split_at(work.sources.len());
    let (gathering, cache) = (
        Gathering::new(sources, work.screening, &worker.progress)?,
        StoredSamples(artifacts),
    );
    if step == Step::Generate {
        gathering.read_shard(worker.shard as usize, work.shards() as usize, &cache)?;
        return Ok(Outcome::default());
    }
    let (cases, warnings) = dataset::read_cases(cases, work.screening)?;
    let gathered = gathering.merge(Some(&cache))?;
    let Screened {
        records,
        mut quality,
        read,
    } = dataset::screen(
        gathered,
        sources,
        work.screening,
        &work.split,
        &worker.progress,
    )?;
    quality.warnings.extend(warnings);
    let (counts, content) = (
        Counts::of(records.iter().chain(&cases)),
        dataset::encode(records.iter().chain(&cases))?,
    );

    let requests = store_file(artifacts, REQUESTS, content)?;
    // An artifact of its own: it names files and lines, and a renamed file must retrain nothing.
    let set_aside = (quality.set_aside > 0).then(|| {
        let mut lines = Vec::new();
        dataset::write_json_lines(&quality.suspects, &mut lines)?;
        store_file(artifacts, SET_ASIDE, lines.into())
    });
    let set_aside = set_aside.transpose()?;
    let results: Vec<_> = std::iter::once(&requests)
        .chain(&set_aside)
        .map(Stored::reference)
        .collect();
    artifacts.write_state(Dataset::STAGE, &results)?;
    artifacts.write_state(READ, &Vec::from_iter(gathering.keys()))?;
    Ok(requests.outcome(&DatasetSummary {
        read,
        rows: counts.rows,
        benign: counts.benign,
        malicious: counts.malicious,
        train: counts.train,
        validation: counts.validation,
        test: counts.test,
        cases: cases.len() as u64,
        set_aside: quality.set_aside,
        set_aside_list: set_aside.and_then(|list| list.url_of(SET_ASIDE)),
        warnings: for_status(quality.warnings),
    }))
}

fn store_file(artifacts: &ArtifactStore, name: &str, content: Bytes) -> Result<Stored> {
    let location = artifacts.place(DATASETS, &store::key(&store::digest(&content)));
    artifacts.find_or_make(&location, || Ok(Files::from([(name.into(), content)])))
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
            // Without a Secret of its own it has the cloud identity, and never the Dataset's keys.
            variable_prefix: if source.shares_keys {
                String::new()
            } else {
                api::source_variable_prefix(index)
            },
        });
    let name = match &source.volume_claim {
        Some(claim) => format!("{}/{}", api::claim_folder(&claim.name), source.url),
        None => source.url.clone(),
    };
    let label = source.label.map(|label| match label {
        SourceLabel::Benign => Label::Benign,
        SourceLabel::Malicious => Label::Malicious,
    });
    Ok(
        Source::open_with(&name, label, &access)?.with_options(Options {
            columns: source.columns.clone(),
            log_format: source.log_format.clone(),
        }),
    )
}
