//! Which model serves and which waits in shadow. It is a pure function of the status and of what
//! the pods report, so an operator that restarts goes on where the last one was.
//!
//! ```text
//! new model ─► Shadowing ─┬─ enough requests and time, few changes ─► promoted
//!                         └─ too many changes ─► Held ─ approved ───► promoted
//! ```

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use crate::api::{
    APPROVE, DetectorDeployment, DetectorDeploymentStatus, Readiness, Reason, Rollout,
    RolloutStatus, ServedModel, ShadowCounts, ShadowReport, Stage, State,
};

/// How often the pods are asked, and so the most often that their counts change a status. A pod
/// that is told to stop serves for this long, so its last counts are not lost.
pub const POLL: Duration = Duration::from_secs(4);

/// What is known of the pods.
#[derive(Default)]
pub struct Evidence {
    pub now: Timestamp,
    /// By the name of each pod that compares the candidate with the model: its report, if it gave one.
    pub reports: BTreeMap<String, Option<ShadowReport>>,
    /// Whether the status's model has never come up. Nothing can be compared with such a one.
    pub has_never_served: bool,
}

/// Moves the status towards the `wanted` model. Returns what to tell while that is not serving.
pub fn advance(
    detector: &DetectorDeployment,
    wanted: ServedModel,
    evidence: &Evidence,
    status: &mut DetectorDeploymentStatus,
) -> Option<Readiness> {
    let progress = status
        .rollout
        .take()
        .filter(|progress| progress.candidate == wanted.identity());
    let is_wanted = |model: &Option<ServedModel>| {
        model
            .as_ref()
            .is_some_and(|model| model.identity() == wanted.identity())
    };
    let is_approved = detector
        .annotations()
        .get(APPROVE)
        .is_some_and(|named| named.trim() == wanted.identity());
    // Going back needs no trial.
    let is_trusted = is_wanted(&status.model) || is_wanted(&status.previous_model) || is_approved;
    let is_first = status.model.is_none() || evidence.has_never_served;
    if let Some(rollout) = detector
        .spec
        .rollout
        .as_ref()
        .filter(|_| !is_trusted && !is_first)
    {
        let mut progress = progress.unwrap_or_else(|| RolloutStatus {
            candidate: wanted.identity().into(),
            ..RolloutStatus::default()
        });
        if progress.stage == Stage::Shadowing {
            count(&mut progress, evidence);
        }
        if let Some(readiness) = obstacle(rollout, &mut progress, evidence.now) {
            (status.shadow, status.rollout) = (Some(wanted), Some(progress));
            return Some(readiness);
        }
    }
    if !is_wanted(&status.model) && !is_first {
        status.previous_model = status.model.take();
    }
    status.model = Some(wanted);
    None
}

/// Serves the previous model, which stays the previous one, so that doing this again changes nothing.
pub fn roll_back(status: &mut DetectorDeploymentStatus) -> Result<(), Readiness> {
    status.rollout = None;
    let missing = || {
        State::Stalled.because(
            Reason::InvalidSpec,
            "spec.rollback is set, but no model served before this one",
        )
    };
    status.model = Some(status.previous_model.clone().ok_or_else(missing)?);
    Ok(())
}

fn count(progress: &mut RolloutStatus, evidence: &Evidence) {
    progress
        .pods
        .retain(|pod, _| evidence.reports.contains_key(pod));
    for (pod, report) in &evidence.reports {
        let Some(report) = report else { continue };
        let last = progress.pods.insert(pod.clone(), report.clone());
        if last.as_ref() == Some(report) {
            continue;
        }
        let last = last
            .filter(|last| last.process == report.process)
            .map_or_default(|last| last.counts);
        let (total, now) = (&mut progress.counts, report.counts);
        total.requests += now.requests.saturating_sub(last.requests);
        total.newly_blocked += now.newly_blocked.saturating_sub(last.newly_blocked);
        total.newly_passed += now.newly_passed.saturating_sub(last.newly_passed);
        progress.since.get_or_insert(Time(evidence.now));
        progress.counted_at = Some(Time(evidence.now));
    }
}

/// What keeps the candidate from being promoted. The counts of a held one stand still, so that it
/// moves on only when a person approves it or loosens the bounds.
fn obstacle(rollout: &Rollout, progress: &mut RolloutStatus, now: Timestamp) -> Option<Readiness> {
    let ShadowCounts {
        requests,
        newly_blocked,
        newly_passed,
    } = progress.counts;
    let candidate = &progress.candidate;
    let age = progress
        .since
        .as_ref()
        .and_then(|since| Duration::try_from(now.duration_since(since.0)).ok());
    if progress.stage == Stage::Shadowing
        && (requests < rollout.min_requests.into() || age < Some(rollout.min_duration()))
    {
        let message = format!(
            "{candidate} is in shadow for at least {} and {} requests; so far {requests}, of which it would newly \
             block {newly_blocked} and newly pass {newly_passed}",
            rollout.min_duration, rollout.min_requests
        );
        return Some(State::Ready.because(Reason::Shadowing, message));
    }
    let bounds = [
        (
            "block",
            newly_blocked,
            "maxNewlyBlocked",
            rollout.max_newly_blocked,
        ),
        (
            "pass",
            newly_passed,
            "maxNewlyPassed",
            rollout.max_newly_passed,
        ),
    ];
    let excess = bounds
        .into_iter()
        .filter(|&(_, count, _, most)| count as f64 > most * requests as f64);
    let excess = excess.map(|(verb, count, field, most)| {
        format!("newly {verb} {count} of {requests} requests, above {field} {most}")
    });
    let excess = excess.reduce(|first, second| format!("{first}, and {second}"))?;
    let message = format!(
        "the new model is held: it would {excess}. Review its events; to promote it, annotate this detector with {APPROVE}={candidate}"
    );
    progress.stage = Stage::Held;
    progress.pods.clear();
    Some(State::Stalled.because(Reason::RolloutHeld, message))
}
