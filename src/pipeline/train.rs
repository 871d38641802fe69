//! The stage of a `TrainingJob`. The gate is judged on every run, also on a stored model.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::{
    Worker,
    checkpoint::StoredCheckpoint,
    gate::{self, History},
    rounded,
    shelf::{self, MODELS, SUMMARY, Shelf, Stored, WORK},
};
use crate::{
    api::{Batch, Failure, Outcome, Reason, Step, TrainingJob, TrainingSummary, TrainingWork},
    model::Bundle,
    report,
    store::Files,
    train,
};

/// Raise this when the same data and settings give another model.
const VERSION: u32 = 4;

pub fn run(work: &TrainingWork, step: Step, shelf: &Shelf, worker: &Worker) -> Result<Outcome> {
    let models = train::input_digests(&work.model, &work.training)?;
    let key = shelf::key(&(
        VERSION,
        &work.data.digest,
        &work.model,
        &work.training,
        &models,
    ));
    let location = shelf.place(MODELS, &key);
    if let Some(model) = shelf.find(&location)? {
        return judge(&model, work, shelf);
    }
    if step == Step::Lookup {
        return Ok(Outcome::default());
    }
    let model = shelf.publish(&location, &build(work, &key, &models, shelf, worker)?)?;
    shelf.clear_work(&key);
    judge(&model, work, shelf)
}

fn build(
    work: &TrainingWork,
    key: &str,
    models: &BTreeMap<String, String>,
    shelf: &Shelf,
    worker: &Worker,
) -> Result<Files> {
    let device = worker.device()?;
    let records = shelf.requests(&work.data)?;
    let checkpoint = StoredCheckpoint(shelf.place(WORK, key).join("checkpoint"));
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
    let report = report::render(&trained)?;
    files.insert(report::FILE.into(), report.into());
    Ok(files)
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

fn judge(model: &Stored, work: &TrainingWork, shelf: &Shelf) -> Result<Outcome> {
    let figures: TrainingSummary = model.summary()?;
    let mut outcome = model.outcome(&TrainingSummary {
        f1: rounded(figures.f1),
        precision: rounded(figures.precision),
        recall: rounded(figures.recall),
        false_positive_rate: rounded(figures.false_positive_rate),
        threshold: rounded(figures.threshold),
        report: model.url_of(report::FILE),
        ..figures
    });
    let history: Option<History> = shelf.recall(TrainingJob::STAGE)?;
    let (metrics, lineage) = Bundle::facts(&model.artifact.files)?;
    // A model that flags nothing meets any bound on false positives alone. Any other gate has said
    // for itself what is good enough.
    let is_bounded = work
        .gate
        .is_some_and(|gate| gate.min_f1.is_some() || gate.max_false_positive_rate.is_none());
    let useless = Bundle::check_learned(&metrics, lineage.model.architecture).err();
    let objection = gate::objection(
        &model.artifact.digest,
        &figures,
        work.gate,
        history.as_ref(),
    );
    if let Some(objection) = objection.or(useless.filter(|_| !is_bounded)) {
        let message = format!("{objection}. It is stored at {}", model.location);
        outcome.failure = Some(Failure::new(Reason::GateFailed, message));
        outcome.artifact = history.map(|history| history.last_good);
    } else {
        let history = History::after_passing(history, model.reference(), figures);
        shelf.remember(TrainingJob::STAGE, &history)?;
    }
    Ok(outcome)
}
