//! Decides the next move of a detector. Objects in, changes out: no I/O.

use std::sync::Arc;

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::ResourceExt;
use serde::Serialize;

use super::{
    Observed,
    children::{self, REVISION, Serving},
};
use crate::{
    api::{
        DetectorDeployment, DetectorDeploymentStatus, Failure, ModelSource, Reason, ServedModel,
        State, Verdict,
    },
    operator::{
        Config,
        child::{Changes, Child, Doomed},
        controller::Plan,
        diagnosis, pod,
    },
};

pub fn plan(
    detector: &DetectorDeployment,
    observed: &Observed,
    config: &Config,
) -> Plan<DetectorDeploymentStatus> {
    let before = detector.status.clone().unwrap_or_default();
    let counts = observed
        .deployment
        .as_ref()
        .and_then(|deployment| deployment.status.as_ref());
    let selector = children::selector(detector)
        .into_iter()
        .map(|(label, value)| format!("{label}={value}"));
    let mut status = DetectorDeploymentStatus {
        replicas: counts
            .and_then(|counts| counts.replicas)
            .unwrap_or_default(),
        ready_replicas: counts
            .and_then(|counts| counts.ready_replicas)
            .unwrap_or_default(),
        selector: selector.collect::<Vec<_>>().join(","),
        service: children::name(detector),
        ..before.clone()
    };
    let missing_model = choose_models(detector, observed, &mut status).err();
    let (mut changes, mut verdict) = match serve(detector, observed, &status, config) {
        Ok(Some((changes, verdict))) => (changes, verdict),
        Ok(None) => (
            Changes::default(),
            State::Reconciling.because(Reason::Pending, "no model"),
        ),
        Err(blocked) => (Changes::default(), blocked),
    };
    if let Some(missing) = missing_model.filter(|_| verdict.state != State::Stalled) {
        verdict = missing;
    }
    if detector.spec.suspend && !(changes.apply.is_empty() && changes.delete.is_empty()) {
        changes = Changes::default();
        (status.model, status.shadow) = (before.model, before.shadow);
        verdict = State::Suspended.because(Reason::Suspended, "spec.suspend holds back a change");
    }
    Plan {
        changes,
        status,
        verdict,
        recheck: None,
    }
}

/// Updates the status's model and shadow. While the model asked for is missing, the old one stays.
fn choose_models(
    detector: &DetectorDeployment,
    observed: &Observed,
    status: &mut DetectorDeploymentStatus,
) -> Result<(), Verdict> {
    let spec = &detector.spec;
    let shadow = spec
        .shadow
        .as_ref()
        .map(|source| resolve(source, status.shadow.as_ref(), observed));
    let shadow = shadow.transpose();
    status.shadow = shadow.clone().unwrap_or_default();
    let mut model = resolve(&spec.model, status.model.as_ref(), observed)?;
    model.storage = model.storage.or_else(|| spec.storage.clone());
    status.model = Some(model);
    shadow.map(drop)
}

fn resolve(
    source: &ModelSource,
    before: Option<&ServedModel>,
    observed: &Observed,
) -> Result<ServedModel, Verdict> {
    let Some(name) = source.training_job_ref.as_ref().map(|job| &job.name) else {
        return Ok(source.fixed().unwrap_or_default());
    };
    let job = observed
        .training_jobs
        .iter()
        .find(|job| job.name_any() == *name);
    if let Some(good) = job.and_then(|job| job.status.as_ref()?.artifact.clone()) {
        return Ok(ServedModel::trained_by(name, good));
    }
    // Deleting a training job, or making it anew, must not take the detector down.
    if let Some(last) = before.filter(|last| last.training_job.as_ref() == Some(name)) {
        return Ok(last.clone());
    }
    let (reason, problem) = match job {
        None => (Reason::ReferenceNotFound, "does not exist"),
        Some(_) => (Reason::WaitingForInput, "has no model that passed its gate"),
    };
    Err(State::Reconciling.because(reason, format!("TrainingJob {name} {problem}")))
}

/// What to change so that the status's model is served, and how far that has come.
fn serve(
    detector: &DetectorDeployment,
    observed: &Observed,
    status: &DetectorDeploymentStatus,
    config: &Config,
) -> Result<Option<(Changes, Verdict)>, Verdict> {
    // The API server checks an exclusion only when it is written, and a pod would refuse it.
    for (index, exclusion) in detector.spec.policy.exclusions.iter().enumerate() {
        exclusion.check().map_err(|mistake| {
            State::Stalled.because(
                Reason::InvalidSpec,
                format!("spec.policy.exclusions[{index}]: {mistake}"),
            )
        })?;
    }
    let inherited = status
        .model
        .as_ref()
        .and_then(|model| model.service_account_name.as_deref());
    let service_account = &pod::service_account(&detector.spec.pod, inherited, config)?;
    let Some(model) = &status.model else {
        return Ok(None);
    };
    let serving = Serving {
        model,
        shadow: status.shadow.as_ref(),
        service_account,
    };
    let deployment = children::deployment(detector, &serving, config);
    let verdict = rollout(detector, &deployment, model, observed);

    let mut changes = Changes::default();
    changes.apply.extend(unmet(
        children::service(detector),
        observed.service.as_ref(),
    ));
    changes
        .apply
        .extend(unmet(deployment, observed.deployment.as_ref()));
    changes
        .apply
        .extend(unmet(children::budget(detector), observed.budget.as_ref()));
    match children::autoscaler(detector) {
        Some(wanted) => changes
            .apply
            .extend(unmet(wanted, observed.autoscaler.as_ref())),
        None => changes
            .delete
            .extend(observed.autoscaler.as_deref().map(Doomed::new)),
    }
    Ok(Some((changes, verdict)))
}

fn unmet(wanted: Child, live: Option<&Arc<impl Serialize>>) -> Option<Child> {
    live.is_none_or(|live| !wanted.is_met_by(&**live))
        .then_some(wanted)
}

fn rollout(
    detector: &DetectorDeployment,
    wanted: &Child,
    model: &ServedModel,
    observed: &Observed,
) -> Verdict {
    let replicas = detector.spec.replicas;
    let model = model.digest.as_ref().unwrap_or(&model.url);
    let under_way = State::Reconciling.because(Reason::RollingOut, format!("rolling out {model}"));
    let revision = &wanted.object["spec"]["template"]["metadata"]["annotations"][REVISION];
    // A webhook may have changed the rest, so only the fingerprint says whether this is current.
    let is_current = |live: &&Deployment| {
        wanted.was_applied_to(*live)
            && live.status.as_ref().and_then(|it| it.observed_generation)
                == live.metadata.generation
    };
    let live = observed.deployment.as_deref().filter(is_current);
    let Some(status) = live.and_then(|live| live.status.as_ref()) else {
        return under_way;
    };
    let counts = [
        status.replicas,
        status.updated_replicas,
        status.available_replicas,
    ];
    if counts
        .iter()
        .all(|count| count.unwrap_or_default() == replicas)
    {
        return State::Ready.because(Reason::Available, format!("serving {model}"));
    }
    let mut new_pods = observed.pods.iter().filter(|pod| {
        pod.metadata.deletion_timestamp.is_none()
            && pod.annotations().get(REVISION).map(String::as_str) == revision.as_str()
    });
    let refusal = || {
        let mut conditions = status.conditions.iter().flatten();
        let failure = conditions.find(|condition| condition.type_ == "ReplicaFailure")?;
        let refusal = diagnosis::refusal(failure.message.as_ref()?);
        Some(State::Reconciling.because(refusal.reason, refusal.message))
    };
    new_pods
        .find_map(|pod| trouble(pod))
        .or_else(refusal)
        .unwrap_or(under_way)
}

fn trouble(pod: &Pod) -> Option<Verdict> {
    if let Some(obstacle) = diagnosis::obstacle(pod) {
        return Some(State::Reconciling.because(obstacle.reason, obstacle.message));
    }
    diagnosis::container(pod).filter(|container| !container.ready)?;
    if let Some(killed) = diagnosis::out_of_memory(pod) {
        return Some(State::Stalled.because(killed.reason, killed.message));
    }
    let failure: Failure =
        serde_json::from_str(diagnosis::termination(pod)?.message.as_ref()?).ok()?;
    Some(State::Stalled.because(failure.reason, failure.message))
}
