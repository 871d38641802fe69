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
mod gate;
mod manifest;
mod pod;
mod reference;
mod rollout;
mod rules;
mod source;
mod status;
mod storage;
mod task;
mod training_job;
mod validation;

pub use augmentation_job::{AugmentationJob, AugmentationJobSpec, AugmentationSummary};
pub use batch::{Batch, BatchStatus, JobSettings, Output, Run};
pub use dataset::{Dataset, DatasetSpec, DatasetSummary};
pub use definitions::{definitions, to_yaml};
pub use detector_deployment::{
    Autoscaling, DetectorDeployment, DetectorDeploymentSpec, DetectorDeploymentStatus, Events,
    ModelSource, ServedModel, Tls,
};
pub use gate::{ACCEPT, Gate, TrainingSummary};
pub use manifest::Manifest;
pub use pod::PodSettings;
pub use reference::reference;
pub use rollout::{APPROVE, Rollout, RolloutStatus, ShadowCounts, ShadowReport, Stage};
pub use rules::GPU;
pub use source::{DataKind, DataRef, Source, SourceLabel};
pub use status::{HasHealth, Health, Readiness, Reason, State};
pub use storage::{Connection, Reference, Storage};
pub use task::{
    ArtifactRef, AugmentationWork, EXIT_FAILED, EXIT_INTERRUPTED, Failure, IngestWork, Outcome,
    PROGRESS_PORT, RunProgress, Step, TASK_VARIABLE, Task, TrainingWork, Work, claim_folder,
    source_variable_prefix,
};
pub use training_job::{TrainingJob, TrainingJobSpec};

/// A resource's kind and name: `Dataset shop`.
pub fn title<K: kube::Resource<DynamicType = ()>>(resource: &K) -> String {
    format!("{} {}", K::kind(&()), kube::ResourceExt::name_any(resource))
}

/// A duration as resources write it: `1h30m`.
fn duration(text: &str) -> Option<std::time::Duration> {
    text.parse::<kube::core::Duration>().ok().map(Into::into)
}
