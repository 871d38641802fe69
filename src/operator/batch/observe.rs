//! Gathers what a batch resource's plan depends on.

use std::sync::Arc;

use k8s_openapi::{
    api::{
        batch::v1::Job,
        core::v1::{Event, Pod},
    },
    jiff::Timestamp,
};
use kube::{ResourceExt, core::object::HasStatus};

use crate::{
    api::{Batch, DataKind, HasHealth, Output, Reason, RunProgress, TrainingJob},
    operator::{
        Context,
        cache::{Cache, Kind, reads},
        child::is_owned,
        diagnosis, now, progress,
    },
};

/// The surroundings of a batch resource at one moment.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub now: Timestamp,
    /// The resource that it reads, if that exists.
    pub input: Option<Input>,
    pub jobs: Vec<Arc<Job>>,
    /// The pods of these Jobs, and those that deleted Jobs have left.
    pub pods: Vec<Arc<Pod>>,
    /// Events that tell why a Job has no pod.
    pub pod_refusals: Vec<Arc<Event>>,
    pub progress: Option<RunProgress>,
    /// When a reader last found the artifact corrupt.
    pub found_corrupt_at: Option<Timestamp>,
}

/// The state of the resource upstream.
#[derive(Clone, Debug, Default)]
pub struct Input {
    pub artifact: Option<Output>,
    /// The artifact is for the spec as it is now.
    pub is_ready: bool,
    /// The reason of its `Stalled` condition.
    pub stalled_by: Option<String>,
}

pub async fn observe<K: Batch + Kind>(resource: &K, context: &Context) -> Observed {
    let cache = &context.cache;
    let jobs = cache.jobs.state_filter(|job| is_owned(job, resource));
    let pods = cache.pods_of(resource);
    let pod_refusals = cache.pod_refusals.state_filter(|event| {
        jobs.iter()
            .any(|job| job.metadata.uid == event.involved_object.uid)
    });
    let workers = pods.iter().filter(|pod| {
        diagnosis::phase(pod) == "Running" && jobs.iter().any(|job| is_owned(&***pod, &**job))
    });
    let progress = match workers.min_by_key(|pod| &pod.metadata.name) {
        Some(worker) => progress::ask(worker, &context.http).await,
        None => None,
    };
    let input = resource.input().and_then(|input| match input.kind {
        DataKind::Dataset => cache.datasets.get(resource, &input.name).map(Input::from),
        DataKind::AugmentationJob => cache
            .augmentation_jobs
            .get(resource, &input.name)
            .map(Input::from),
    });
    let found_corrupt_at = found_corrupt_at(resource, cache);
    Observed {
        now: now(),
        input,
        jobs,
        pods,
        pod_refusals,
        progress,
        found_corrupt_at,
    }
}

impl<K: Batch> From<K> for Input {
    fn from(upstream: K) -> Self {
        let Some(status) = upstream.status() else {
            return Self::default();
        };
        Self {
            artifact: status.artifact.clone(),
            is_ready: status.health.is_ready_at(upstream.meta().generation),
            stalled_by: status
                .health
                .condition("Stalled")
                .map(|stalled| stalled.reason.clone()),
        }
    }
}

fn found_corrupt_at<K: Kind>(resource: &K, cache: &Cache) -> Option<Timestamp> {
    fn latest<Reader: HasStatus<Status: HasHealth>>(readers: &[Reader]) -> Option<Timestamp> {
        let stalls = readers
            .iter()
            .filter_map(|reader| reader.status()?.health().condition("Stalled"));
        let corrupt = stalls.filter(|stalled| stalled.reason == Reason::CorruptArtifact.name());
        corrupt.map(|stalled| stalled.last_transition_time.0).max()
    }
    let name = resource.name_any();
    if K::kind(&()) == <TrainingJob as kube::Resource>::kind(&()) {
        return latest(&cache.detectors.select(resource, |detector| {
            detector.training_jobs().any(|job| job == name)
        }));
    }
    let augmenters = cache
        .augmentation_jobs
        .select(resource, |reader| reads(reader, resource));
    let trainers = cache
        .training_jobs
        .select(resource, |reader| reads(reader, resource));
    latest(&augmenters).max(latest(&trainers))
}
