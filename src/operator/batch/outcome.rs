//! Reads from a Job and its pods how a step stands.

use k8s_openapi::{
    api::{
        batch::v1::{Job, JobCondition},
        core::v1::Pod,
    },
    jiff::Timestamp,
};
use kube::ResourceExt;

use super::observe::Observed;
use crate::{
    api::{Failure, Outcome, Readiness, Reason, State},
    operator::{child::is_owned, diagnosis},
};

/// How a step stands.
pub enum JobState {
    UnderWay(Readiness),
    Ended(Outcome),
    /// The Job succeeded, but its pods were deleted before their outcome was read.
    Lost,
}

pub fn standing(job: &Job, observed: &Observed) -> JobState {
    let mut pods: Vec<&Pod> = observed.pods.iter().map(AsRef::as_ref).collect();
    pods.retain(|pod| is_owned(*pod, job));
    pods.sort_by_key(|pod| std::cmp::Reverse((pod.creation_timestamp(), pod.name_any())));
    if let Some(outcome) = ended_behind_sidecars(job, &pods) {
        return JobState::Ended(outcome);
    }
    // The watch on pods may be behind the one on Jobs.
    let has_live_pod = pods.iter().any(|pod| is_live(pod, observed.now));
    match ending(job).filter(|_| !has_live_pod) {
        None => JobState::UnderWay(under_way(job, &pods, observed)),
        Some(ending) if ending.type_ == "Failed" => {
            JobState::Ended(failed(job, Some(ending), &pods))
        }
        Some(_) => {
            let mut succeeded = pods
                .into_iter()
                .filter(|pod| diagnosis::phase(pod) == "Succeeded");
            succeeded
                .find_map(left_outcome)
                .map_or(JobState::Lost, JobState::Ended)
        }
    }
}

/// A sidecar that never ends hides a worker's end from its Job, so the pods are asked instead.
fn ended_behind_sidecars(job: &Job, pods: &[&Pod]) -> Option<Outcome> {
    let ended = pods
        .iter()
        .filter_map(|&pod| Some((pod, diagnosis::exit_behind_sidecar(pod)?)));
    let ended: Vec<_> = ended.collect();
    if ended.iter().any(|&(_, exit_code)| exit_code != 0) {
        return Some(failed(job, None, pods));
    }
    let shards = job.spec.as_ref()?.completions.unwrap_or(1);
    let (last, _) = ended.get(usize::try_from(shards - 1).ok()?)?;
    left_outcome(last)
}

/// The condition with which a Job ended, if it has: `Complete` or `Failed`.
pub fn ending(job: &Job) -> Option<&JobCondition> {
    job.status
        .as_ref()?
        .conditions
        .iter()
        .flatten()
        .find(|condition| {
            matches!(condition.type_.as_str(), "Complete" | "Failed") && condition.status == "True"
        })
}

/// Whether a pod may still be working. One on a lost node counts until its grace period is over.
pub fn is_live(pod: &Pod, now: Timestamp) -> bool {
    !matches!(diagnosis::phase(pod), "Succeeded" | "Failed")
        && pod
            .metadata
            .deletion_timestamp
            .as_ref()
            .is_none_or(|deadline| now <= deadline.0)
}

fn under_way(job: &Job, pods: &[&Pod], observed: &Observed) -> Readiness {
    let name = job.name_any();
    if job
        .spec
        .as_ref()
        .is_some_and(|spec| spec.suspend == Some(true))
    {
        let message = format!("Job {name} is suspended until its queue admits it");
        return State::Reconciling.because(Reason::Queued, message);
    }
    let live = || pods.iter().filter(|pod| is_live(pod, observed.now));
    let trouble = live()
        .find_map(|pod| diagnosis::obstacle(pod))
        .or_else(|| diagnosis::out_of_memory(pods.first()?))
        .or_else(|| pods.is_empty().then(|| refusal(job, observed))?);
    match trouble {
        Some(trouble) => State::Reconciling.because(trouble.reason, trouble.message),
        None if pods.iter().any(|pod| diagnosis::phase(pod) != "Pending") => {
            State::Reconciling.because(Reason::Running, format!("Job {name} is running"))
        }
        None => pending(&name),
    }
}

pub fn pending(job: &str) -> Readiness {
    State::Reconciling.because(Reason::Pending, format!("Job {job} is starting"))
}

fn refusal(job: &Job, observed: &Observed) -> Option<Failure> {
    let events = observed.pod_refusals.iter();
    let events = events.filter(|event| event.involved_object.uid == job.metadata.uid);
    let message = events
        .max_by_key(|event| &event.last_timestamp)?
        .message
        .as_deref()?;
    Some(diagnosis::refusal(message))
}

fn failed(job: &Job, ending: Option<&JobCondition>, pods: &[&Pod]) -> Outcome {
    let mut outcomes = pods.iter().filter_map(|pod| left_outcome(pod));
    if let Some(explained) = outcomes.find(|outcome| outcome.failure.is_some()) {
        return explained;
    }
    let name = job.name_any();
    let failure = if ending.and_then(|ending| ending.reason.as_deref()) == Some("DeadlineExceeded")
    {
        let message = format!("Job {name} ran past spec.activeDeadlineSeconds");
        Failure::new(Reason::DeadlineExceeded, message)
    } else {
        pods.iter()
            .find_map(|pod| diagnosis::out_of_memory(pod))
            .unwrap_or_else(|| {
                let cause = ending
                    .and_then(|ending| ending.message.as_deref())
                    .unwrap_or("its worker crashed");
                let message = format!("Job {name} failed: {cause}; see kubectl logs job/{name}");
                Failure::new(Reason::WorkerFailed, message)
            })
    };
    Outcome {
        failure: Some(failure),
        ..Outcome::default()
    }
}

fn left_outcome(pod: &Pod) -> Option<Outcome> {
    serde_json::from_str(diagnosis::termination(pod)?.message.as_ref()?).ok()
}
