//! The step that decides whether a stored model may be served.

use anyhow::Result;
use jiff::Timestamp;

use super::artifacts::{ArtifactStore, Stored, wait};
use super::history::{self, Decision, GateState};
use super::rounded;
use crate::api::{
    ACCEPT, ArtifactRef, Batch, Failure, Gate, Outcome, Reason, Step, TrainingJob, TrainingSummary,
    TrainingWork,
};
use crate::dataset::{CaseLabels, Record, Split};
use crate::eval::compare::{Change, Comparison};
use crate::model::{Bundle, read_bundle};
use crate::nn::Device;
use crate::progress::Progress;
use crate::{report, store};

/// The changed rows that a decision keeps.
const MOST_CHANGES: usize = 200;
/// Leaves room in a status for the advice that follows.
const REASON_BYTES: usize = 600;

#[derive(Default)]
struct Findings {
    objections: Vec<String>,
    changes: Vec<Change>,
    best: Option<ArtifactRef>,
}

/// Only [`Step::Gate`] scores anything. Other steps decide if they can, and else leave it to that.
pub fn judge(
    model: &Stored,
    work: &TrainingWork,
    step: Step,
    artifacts: &ArtifactStore,
    progress: &Progress,
) -> Result<Outcome> {
    let (figures, digest): (TrainingSummary, _) = (model.summary()?, &model.artifact.digest);
    let state: Option<GateState> = artifacts.read_state(TrainingJob::STAGE)?;
    let incumbent = state.as_ref().map(|state| state.last_good.clone());
    let is_incumbent = incumbent
        .as_ref()
        .is_some_and(|incumbent| incumbent.digest == *digest);
    let is_accepted = work.accepted.as_ref() == Some(digest);
    let waiver = match &state {
        _ if is_accepted => Some(format!("the annotation {ACCEPT} names it")),
        _ if work.gate.is_some_and(Gate::passes_all) => Some("the gate is off".into()),
        Some(state) if state.passed.contains(digest) => Some("it has passed before".into()),
        _ => None,
    };
    let bounds = work.gate.filter(|_| !is_accepted).unwrap_or_default();
    let mut findings = Findings {
        objections: bounds
            .shortfalls(&figures)
            .map(|missed| format!("the model failed spec.gate: {missed}"))
            .collect(),
        ..Findings::default()
    };
    if waiver.is_none() && findings.objections.is_empty() {
        if step != Step::Gate {
            return Ok(Outcome {
                reused: true,
                ..Outcome::default()
            });
        }
        findings = examine(model, work, state.as_ref(), artifacts, progress)?;
    }

    let has_passed = findings.objections.is_empty();
    let mut outcome = model.outcome(&for_status(&figures, model));
    if !has_passed {
        let mut reasons = findings.objections.join("; ");
        if reasons.len() > REASON_BYTES {
            reasons.replace_range(reasons.floor_char_boundary(REASON_BYTES).., "…");
        }
        let message = format!(
            "{reasons}. `parapet history` lists the rows. To serve it all the same, \
             annotate this job with {ACCEPT}={digest}. It is stored at {}",
            model.location
        );
        outcome.failure = Some(Failure::new(Reason::GateFailed, message));
        outcome.artifact.clone_from(&incumbent);
    }
    if is_incumbent && has_passed {
        return Ok(outcome);
    }
    findings.changes.sort_by_key(|change| !change.is_wrong);
    findings.changes.truncate(MOST_CHANGES);
    let decision = Decision {
        time: Some(Timestamp::now()),
        model: model.reference(),
        data: Some(work.data.clone()),
        figures: figures.clone(),
        against: incumbent.map(|incumbent| incumbent.digest),
        passed: has_passed,
        reasons: if has_passed {
            Vec::from_iter(waiver)
        } else {
            findings.objections
        },
        changes: findings.changes,
    };
    wait(history::record(&artifacts.history(), &decision))?;
    if has_passed {
        let mut passed = state.map_or_default(|state| state.passed);
        passed.insert(digest.clone());
        let state = GateState {
            last_good: decision.model,
            figures,
            data: decision.data,
            best: findings.best,
            passed,
        };
        artifacts.write_state(TrainingJob::STAGE, &state)?;
    }
    Ok(outcome)
}

fn for_status(figures: &TrainingSummary, model: &Stored) -> TrainingSummary {
    TrainingSummary {
        f1: rounded(figures.f1),
        precision: rounded(figures.precision),
        recall: rounded(figures.recall),
        false_positive_rate: rounded(figures.false_positive_rate),
        threshold: rounded(figures.threshold),
        report: Some(model.location.join(report::FILE).to_string()),
        ..*figures
    }
}

/// Scores the candidate, the incumbent and the best model on the same rows.
fn examine(
    model: &Stored,
    work: &TrainingWork,
    state: Option<&GateState>,
    artifacts: &ArtifactStore,
    progress: &Progress,
) -> Result<Findings> {
    let candidate = Bundle::from_files(&model.artifact.files, &Device::Cpu)?;
    // A bound on F1 has said for itself what is good enough.
    let is_bounded = work.gate.is_some_and(|gate| gate.min_f1.is_some());
    if let (Err(useless), false) = (
        Bundle::check_learned(&candidate.metrics, candidate.lineage.model.architecture),
        is_bounded,
    ) {
        return Ok(Findings {
            objections: vec![useless],
            ..Findings::default()
        });
    }
    let (cases, records) = artifacts
        .requests(&work.data)?
        .into_iter()
        .partition::<Vec<_>, _>(|record| record.case.is_some());
    let case_labels = CaseLabels::of(&cases);
    let new_rows = [cases, test_part(records, &case_labels)].concat();
    let old_data = state
        .and_then(|state| state.data.as_ref())
        .filter(|data| **data != work.data);
    let old_records = old_data
        .map(|data| if_still_there(artifacts.requests(data)))
        .transpose()?
        .flatten();
    let mut old_rows = test_part(old_records.unwrap_or_default(), &case_labels);
    let known: foldhash::HashSet<_> = new_rows
        .iter()
        .map(|row| (&row.request, row.label))
        .collect();
    old_rows.retain(|row| !known.contains(&(&row.request, row.label)));

    let mut baselines = Vec::new();
    for reference in state
        .iter()
        .flat_map(|state| std::iter::once(&state.last_good).chain(&state.best))
    {
        let stored = if_still_there(
            wait(read_bundle(&reference.url, Some(&reference.digest))).map_err(Into::into),
        )?;
        baselines.extend(stored.map(|stored| (reference, stored)));
    }
    let mut findings = Findings::default();
    let compare = |baseline, findings: &mut Findings, is_first: bool| {
        progress.begin("comparing", (new_rows.len() + old_rows.len()) as u64);
        let mut comparison = Comparison::new(&candidate, baseline)?;
        comparison.add(&Vec::from_iter(&new_rows), &[], progress)?;
        if is_first {
            findings.objections = comparison.faults();
        }
        comparison.add(&Vec::from_iter(&old_rows), &[], progress)?;
        anyhow::Ok(comparison)
    };
    let bundles = baselines
        .iter()
        .map(|(_, stored)| Bundle::from_files(&stored.files, &Device::Cpu));
    let bundles = bundles.collect::<Result<Vec<_>>>()?;
    if bundles.is_empty() {
        findings.changes = compare(&candidate, &mut findings, true)?.changes;
    }
    for (index, (bundle, (reference, _))) in bundles.iter().zip(&baselines).enumerate() {
        let comparison = compare(bundle, &mut findings, index == 0)?;
        let (losses, other) = (
            comparison.losses(),
            if index == 0 {
                "last good"
            } else {
                "best earlier"
            },
        );
        if !losses.is_empty() {
            findings.objections.push(format!(
                "the model is clearly worse than the {other} one: {}",
                losses.join("; ")
            ));
        }
        findings.best = (!comparison.is_no_worse()).then(|| (*reference).clone());
        if index == 0 || !findings.objections.is_empty() {
            findings.changes = comparison.changes;
        }
        if !findings.objections.is_empty() {
            break;
        }
    }
    Ok(findings)
}

/// The real rows that were held back for testing, or else for validation.
fn test_part(mut records: Vec<Record>, case_labels: &CaseLabels) -> Vec<Record> {
    let has_test = records
        .iter()
        .any(|record| record.part() == Some(Split::Test));
    let part = Some(if has_test {
        Split::Test
    } else {
        Split::Validation
    });
    records.retain(|record| {
        record.part() == part && record.origin.is_none() && !case_labels.overrule(record)
    });
    records
}

/// What has been deleted cannot be compared with, and must not block every later model.
fn if_still_there<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error)
            if matches!(
                error.downcast_ref(),
                Some(store::Error::NotFound { .. } | store::Error::Corrupt { .. })
            ) =>
        {
            tracing::warn!("the gate goes without it: {error}");
            Ok(None)
        }
        read => read.map(Some),
    }
}
