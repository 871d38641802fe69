//! The reconciler of `DetectorDeployment`.
//!
//! ```text
//! TrainingJob or URL ──► rollout ──► model ──► Service, Deployment, disruption budget, autoscaler
//! ```

mod children;
mod planner;
mod pod;
mod rollout;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1::Deployment,
    autoscaling::v2::HorizontalPodAutoscaler,
    core::v1::{Pod, Service},
    policy::v1::PodDisruptionBudget,
};
use kube::{ResourceExt, runtime::reflector::Store};

use super::{
    Context,
    cache::{Kind, beside},
    child::is_owned,
    diagnosis, now,
    plan::Plan,
    progress,
};
use crate::api::{DetectorDeployment, DetectorDeploymentStatus, ShadowReport, Stage, TrainingJob};

/// The surroundings of a detector at one moment.
#[derive(Default)]
struct Observed {
    now: Timestamp,
    /// Of each pod that compares a candidate with the model: its report, if it was asked and gave one.
    reports: BTreeMap<String, Option<ShadowReport>>,
    /// Those that the model and the shadow refer to, as far as they exist.
    training_jobs: Vec<TrainingJob>,
    service: Option<Arc<Service>>,
    deployment: Option<Arc<Deployment>>,
    budget: Option<Arc<PodDisruptionBudget>>,
    autoscaler: Option<Arc<HorizontalPodAutoscaler>>,
    pods: Vec<Arc<Pod>>,
}

/// Decides the next move of a detector.
pub async fn plan(
    detector: &DetectorDeployment,
    context: &Context,
) -> Plan<DetectorDeploymentStatus> {
    let cache = &context.cache;
    let training_jobs = detector.training_jobs();
    let (now, pods) = (now(), cache.pods_of(detector));
    let observed = Observed {
        reports: reports(detector, &pods, now, context).await,
        now,
        training_jobs: training_jobs
            .filter_map(|job| cache.training_jobs.get(detector, job))
            .collect(),
        service: own(detector, &cache.services),
        deployment: own(detector, &cache.deployments),
        budget: own(detector, &cache.budgets),
        autoscaler: own(detector, &cache.autoscalers),
        pods,
    };
    planner::plan(detector, &observed, &context.config)
}

async fn reports(
    detector: &DetectorDeployment,
    pods: &[Arc<Pod>],
    now: Timestamp,
    context: &Context,
) -> BTreeMap<String, Option<ShadowReport>> {
    let Some((status, rollout)) = detector
        .status
        .as_ref()
        .and_then(|status| Some((status, status.rollout.as_ref()?)))
    else {
        return BTreeMap::new();
    };
    // Writing the counts wakes the reconciler, which must not then write new ones at once.
    let since_count = rollout
        .counted_at
        .as_ref()
        .and_then(|at| Duration::try_from(now.duration_since(at.0)).ok());
    let is_due =
        rollout.stage == Stage::Shadowing && since_count.is_none_or(|since| since >= rollout::POLL);
    let comparing = pods.iter().filter(|pod| {
        let annotation = |name| pod.annotations().get(name);
        annotation(children::MODEL) == Some(&status.serving)
            && annotation(children::SHADOW) == Some(&rollout.candidate)
    });
    let asking = comparing.map(async |pod| {
        let is_asked = is_due && diagnosis::phase(pod) == "Running";
        (
            pod.name_any(),
            if is_asked {
                progress::ask(pod, &context.http).await
            } else {
                None
            },
        )
    });
    futures::future::join_all(asking.collect::<Vec<_>>())
        .await
        .into_iter()
        .collect()
}

fn own<K: Kind>(detector: &DetectorDeployment, store: &Store<K>) -> Option<Arc<K>> {
    let namesake = store.get(&beside(detector, &children::name(detector)));
    namesake.filter(|child| is_owned(&**child, detector))
}
