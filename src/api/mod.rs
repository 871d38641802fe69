//! The four resources of `parapet.dev/v1alpha1`, and what the operator and its workers exchange.
//!
//! ```text
//! Dataset ──► AugmentationJob ──► TrainingJob ──► DetectorDeployment
//!    └──────────────────────────────▲
//! ```
//!
//! Comments on fields are the user's manual: they become `kubectl explain`.

#![expect(
    clippy::duplicated_attributes,
    reason = "printer columns may share a type"
)]

mod augmentation_job;
mod batch;
mod dataset;
mod definitions;
mod detector_deployment;
mod manifest;
mod pod;
mod reference;
mod rollout;
mod rules;
mod status;
mod storage;
mod task;
mod training_job;
mod validation;

pub use augmentation_job::{
    AugmentationJob, AugmentationJobSpec, AugmentationSummary, AugmentationWork,
};
pub use batch::{Batch, BatchStatus, JobSettings, Output, Run};
pub use dataset::{Dataset, DatasetSpec, DatasetSummary, IngestWork, Source, SourceLabel};
pub use definitions::{definitions, to_yaml};
pub use detector_deployment::{
    Autoscaling, DetectorDeployment, DetectorDeploymentSpec, DetectorDeploymentStatus, Events,
    ModelSource, ServedModel, Tls,
};
pub use manifest::Manifest;
pub use pod::{GPU, PodSettings};
pub use reference::reference;
pub use rollout::{APPROVE, Rollout, RolloutStatus, ShadowCounts, ShadowReport, Stage};
pub use status::{HasHealth, Health, Reason, State, Verdict};
pub use storage::{Connection, Reference, Storage};
pub use task::{
    ArtifactRef, EXIT_FAILED, EXIT_INTERRUPTED, Failure, Outcome, PROGRESS_PORT, RunProgress, Step,
    TASK_VARIABLE, Task, Work, claim_folder, source_variable_prefix,
};
pub use training_job::{
    ACCEPT, DataKind, DataRef, Gate, TrainingJob, TrainingJobSpec, TrainingSummary, TrainingWork,
};

/// A resource's kind and name: `Dataset shop`.
pub fn title<K: kube::Resource<DynamicType = ()>>(resource: &K) -> String {
    format!("{} {}", K::kind(&()), kube::ResourceExt::name_any(resource))
}

/// A duration as resources write it: `1h30m`.
fn duration(text: &str) -> Option<std::time::Duration> {
    text.parse::<kube::core::Duration>().ok().map(Into::into)
}
