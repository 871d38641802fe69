//! Decides the next move of a detector. Objects in, changes out: no I/O.

use std::sync::Arc;

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::ResourceExt;
use serde::Serialize;

use super::{
    Observed,
    children::{self, MODE, MODEL, REVISION},
    pod::{MONITOR, Serving},
    rollout::{self, Evidence},
};
use crate::{
    api::{
        DetectorDeployment, DetectorDeploymentStatus, Failure, ModelSource, Readiness, Reason,
        ServedModel, Stage, State,
    },
    model::{BUILTIN, builtin},
    operator::{
        Config,
        child::{Annotation, Changes, Child, Deletion},
        diagnosis,
        plan::Plan,
        pod,
    },
    settings::Mode,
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
    let (staged, missing_model) = match choose_models(detector, observed, config, &mut status) {
        Ok(staged) => (staged, None),
        Err(missing) => (None, Some(missing)),
    };
    status.serving = status
        .model
        .as_ref()
        .map_or_default(|model| model.identity().into());
    let (mut changes, mut readiness) = match serve(detector, observed, &status, config) {
        Ok(Some((changes, readiness))) => (changes, readiness),
        Ok(None) => (
            Changes::default(),
            State::Reconciling.because(Reason::Pending, "no model"),
        ),
        Err(blocked) => (Changes::default(), blocked),
    };
    if let Some(missing) = missing_model.filter(|_| readiness.state != State::Stalled) {
        readiness = missing;
    }
    if let Some(staged) = staged.filter(|staged| {
        readiness.state == State::Ready
            || (staged.state == State::Stalled && readiness.state != State::Stalled)
    }) {
        readiness = staged;
    }
    if !detector.spec.suspend {
        changes.annotate = switches(detector, observed);
    } else if !(changes.apply.is_empty() && changes.delete.is_empty()) {
        changes = Changes::default();
        status = DetectorDeploymentStatus {
            replicas: status.replicas,
            ready_replicas: status.ready_replicas,
            selector: status.selector,
            service: status.service,
            ..before
        };
        readiness = State::Suspended.because(Reason::Suspended, "spec.suspend holds back a change");
    }
    let is_counting = status
        .rollout
        .as_ref()
        .is_some_and(|rollout| rollout.stage == Stage::Shadowing);
    Plan {
        changes,
        status,
        readiness,
        recheck: is_counting.then_some(rollout::POLL),
    }
}

/// Tells pods that were started to enforce whether they still should. Replacing them takes a while,
/// and may be impossible just when it matters.
fn switches(detector: &DetectorDeployment, observed: &Observed) -> Vec<Annotation> {
    let wanted = (detector.spec.mode == Mode::Monitor).then(|| "true".to_owned());
    let stale = observed.pods.iter().filter(|pod| {
        let annotation = |name| pod.annotations().get(name);
        annotation(MODE).is_some_and(|mode| mode == "Enforce")
            && annotation(MONITOR) != wanted.as_ref()
    });
    stale
        .map(|pod| Annotation {
            pod: pod.name_any(),
            name: MONITOR,
            value: wanted.clone(),
        })
        .collect()
}

/// Updates the status's models, and returns how any rollout stands. While the model asked for is
/// missing, the old one stays.
fn choose_models(
    detector: &DetectorDeployment,
    observed: &Observed,
    config: &Config,
    status: &mut DetectorDeploymentStatus,
) -> Result<Option<Readiness>, Readiness> {
    let spec = &detector.spec;
    let before = status.clone();
    let known: Vec<_> = [&before.shadow, &before.model]
        .into_iter()
        .flatten()
        .collect();
    // What is in shadow is the job's latest model only while it is a candidate.
    let latest = &known[usize::from(before.shadow.is_some() && before.rollout.is_none())..];
    let shadow = spec
        .shadow
        .as_ref()
        .map(|source| resolve(source, &known, observed, config))
        .transpose();
    status.shadow = shadow.clone().unwrap_or_default();
    // A tag that was pushed again no longer holds the general model that it did.
    let is_lost = |model: &mut ServedModel| {
        model.image.as_ref() == Some(&config.image) && model.identity() != builtin().digest
    };
    status.previous_model.take_if(is_lost);
    status.model.take_if(is_lost);
    if spec.rollback && (status.model.is_some() || status.previous_model.is_some()) {
        return rollout::roll_back(status).map(|()| None);
    }
    let mut wanted =
        resolve(&spec.model, latest, observed, config).inspect_err(|_| status.rollout = None)?;
    wanted.storage = wanted.storage.or_else(|| spec.storage.clone());
    let evidence = Evidence {
        now: observed.now,
        reports: observed.reports.clone(),
        has_never_served: has_never_served(&before, observed),
    };
    let staged = rollout::advance(detector, wanted, &evidence, status);
    shadow.map(|_| staged)
}

/// Whether the model's own pods are failing, while pods of the model before it do the work or none does.
fn has_never_served(status: &DetectorDeploymentStatus, observed: &Observed) -> bool {
    let reason = status
        .health
        .condition("Stalled")
        .map(|stalled| stalled.reason.as_str());
    let cannot_load = [Reason::ModelNotLoaded, Reason::CorruptArtifact]
        .iter()
        .any(|cause| reason == Some(&cause.name()));
    let is_serving = |pod: &Arc<Pod>| {
        pod.annotations().get(MODEL) == Some(&status.serving)
            && diagnosis::container(pod).is_some_and(|container| container.ready)
    };
    cannot_load && status.rollout.is_none() && !observed.pods.iter().any(is_serving)
}

/// `known` are the models in the status that this source may have given, the latest first.
fn resolve(
    source: &ModelSource,
    known: &[&ServedModel],
    observed: &Observed,
    config: &Config,
) -> Result<ServedModel, Readiness> {
    let Some(name) = source.training_job_ref.as_ref().map(|job| &job.name) else {
        let model = source.fixed().unwrap_or_default();
        if model.url != BUILTIN {
            return Ok(model);
        }
        // A digest pins the general model of an earlier release.
        let digest = model.digest.unwrap_or_else(|| builtin().digest.clone());
        let earlier = known
            .iter()
            .find(|known| known.identity() == digest && digest != builtin().digest);
        let image = earlier.map_or_else(
            || (digest == builtin().digest).then(|| config.image.clone()),
            |earlier| earlier.image.clone(),
        );
        return Ok(ServedModel {
            digest: Some(digest),
            image,
            ..model
        });
    };
    let job = observed
        .training_jobs
        .iter()
        .find(|job| job.name_any() == *name);
    if let Some(good) = job.and_then(|job| job.status.as_ref()?.artifact.clone()) {
        return Ok(ServedModel::trained_by(name, good));
    }
    // Deleting a training job, or making it anew, must not take the detector down.
    if let Some(&last) = known
        .iter()
        .find(|last| last.training_job.as_ref() == Some(name))
    {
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
) -> Result<Option<(Changes, Readiness)>, Readiness> {
    // The API server checks an exclusion only when it is written, and a pod would refuse it.
    for (index, exclusion) in detector.spec.policy.exclusions.iter().enumerate() {
        exclusion.check().map_err(|mistake| {
            State::Stalled.because(
                Reason::InvalidSpec,
                format!("spec.policy.exclusions[{index}]: {mistake}"),
            )
        })?;
    }
    let mut models = status.model.iter().chain(&status.shadow);
    let inherited = models.find_map(|model| model.service_account_name.as_deref());
    let service_account = &pod::service_account(&detector.spec.pod, inherited, config)?;
    let Some(model) = &status.model else {
        return Ok(None);
    };
    let serving = Serving {
        model,
        shadow: status.shadow.as_ref(),
        is_staged: status.rollout.is_some(),
        service_account,
    };
    let deployment = children::deployment(detector, &serving, config);
    let readiness = of_deployment(detector, &deployment, model, observed);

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
            .extend(observed.autoscaler.as_deref().map(Deletion::new)),
    }
    Ok(Some((changes, readiness)))
}

fn unmet(wanted: Child, live: Option<&Arc<impl Serialize>>) -> Option<Child> {
    live.is_none_or(|live| !wanted.is_met_by(&**live))
        .then_some(wanted)
}

fn of_deployment(
    detector: &DetectorDeployment,
    wanted: &Child,
    model: &ServedModel,
    observed: &Observed,
) -> Readiness {
    let replicas = detector.spec.replicas;
    let model = model.identity();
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
        let cause = if detector.spec.rollback {
            ", as spec.rollback asks"
        } else {
            ""
        };
        return State::Ready.because(Reason::Available, format!("serving {model}{cause}"));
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

fn trouble(pod: &Pod) -> Option<Readiness> {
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
