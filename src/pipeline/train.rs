//! The stage of a `TrainingJob`. The gate is judged on every run, also on a stored model.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::{
    Worker,
    artifacts::{ArtifactStore, MODELS, SUMMARY, WORK},
    checkpoint::StoredCheckpoint,
    gate,
};
use crate::{
    api::{Failure, Outcome, Reason, Step, TrainingSummary, TrainingWork},
    model::Bundle,
    report::{self, Provenance},
    store::{self, Artifact, Files},
    train,
};

/// Raise this when the same data and settings give another model.
const VERSION: u32 = 5;

pub fn run(
    work: &TrainingWork,
    step: Step,
    artifacts: &ArtifactStore,
    worker: &Worker,
) -> Result<Outcome> {
    let models = train::input_digests(&work.model, &work.training)?;
    let key = store::key(&(
        VERSION,
        &work.data.digest,
        &work.model,
        &work.training,
        &models,
    ));
    let location = artifacts.place(MODELS, &key);
    match (artifacts.find(&location)?, step) {
        (Some(model), _) => gate::judge(&model, work, step, artifacts, &worker.progress),
        (None, Step::Lookup) => Ok(Outcome::default()),
        (None, Step::Gate) => {
            Err(Failure::new(Reason::NotFound, format!("{location} has been lost")).into())
        }
        (None, _) => {
            let (files, report) = build(work, &key, &models, artifacts, worker)?;
            // Beside the bundle, since it quotes traffic and names the bundle's digest.
            artifacts.write_patiently(&location.join(report::FILE), &report.into())?;
            artifacts.publish(&location, &files)?;
            artifacts.clear_work(&key);
            Ok(Outcome::default())
        }
    }
}

/// The artifact's files, and the report.
fn build(
    work: &TrainingWork,
    key: &str,
    models: &BTreeMap<String, String>,
    artifacts: &ArtifactStore,
    worker: &Worker,
) -> Result<(Files, String)> {
    let device = worker.device()?;
    let records = artifacts.requests(&work.data)?;
    let checkpoint = StoredCheckpoint(artifacts.place(WORK, key).join("checkpoint"));
    let mut trained = train::train(
        &records,
        &work.model,
        &work.training,
        &device,
        &worker.progress,
        Some(&checkpoint),
    )?;
    let bundle = &mut trained.bundle;
    ensure!(
        bundle.lineage.inputs == *models,
        "a model or a donor changed while the run began"
    );
    bundle
        .lineage
        .inputs
        .insert("artifact".into(), work.data.digest.clone());
    let mut files = bundle.to_files()?;
    files.insert(
        SUMMARY.into(),
        serde_json::to_vec_pretty(&figures(bundle))?.into(),
    );
    let provenance = Provenance {
        data: vec![work.data.url.clone()],
        model: Artifact::of(files.clone()).digest,
    };
    Ok((files, report::render(&trained, &provenance)?))
}

fn figures(bundle: &Bundle) -> TrainingSummary {
    let metrics = bundle.metrics.test.unwrap_or(bundle.metrics.validation);
    TrainingSummary {
        rows: metrics.rows,
        f1: metrics.f1,
        precision: metrics.precision,
        recall: metrics.recall,
        false_positive_rate: metrics.false_positive_rate,
        threshold: bundle.threshold.probability().into(),
        synthetic: bundle.metrics.synthetic,
        report: None,
    }
}
