//! The resource that trains a model and judges it.

use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ACCEPT, DataRef, Gate, TrainingSummary, TrainingWork};
use super::{Batch, BatchStatus, JobSettings, Output, Task, Work};
use crate::settings::{ModelSettings, TrainingSettings};

type TrainingJobStatus = BatchStatus<TrainingSummary>;

/// The data, the model and the quality that it must reach.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "parapet.dev",
    version = "v1alpha1",
    kind = "TrainingJob",
    namespaced,
    category = "parapet",
    status = "TrainingJobStatus",
    doc = "A detector model, trained on a Dataset or an AugmentationJob and held to a quality gate.",
    printcolumn(name = "F1", type_ = "number", json_path = ".status.summary.f1"),
    printcolumn(
        name = "FPR",
        type_ = "number",
        json_path = ".status.summary.falsePositiveRate"
    ),
    printcolumn(
        name = "Progress",
        type_ = "string",
        json_path = ".status.progress.text"
    ),
    printcolumn(
        name = "Left",
        type_ = "string",
        json_path = ".status.progress.timeLeft"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct TrainingJobSpec {
    /// The requests to train on.
    pub data_ref: DataRef,
    /// The model to train.
    #[serde(default)]
    pub model: ModelSettings,
    /// How to train it. What is left out follows the preset and the amount of data.
    #[serde(default)]
    pub training: TrainingSettings,
    /// Bounds that a model must meet on the Dataset's test part. They add to the usual gate, which
    /// refuses a model that gets a case wrong, is clearly over its false-positive budget, or is
    /// clearly worse than the last good one. `gate: {}` passes every model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    #[serde(flatten)]
    pub job: JobSettings,
}

impl Batch for TrainingJob {
    type Summary = TrainingSummary;

    const STAGE: &'static str = "train";

    fn job_settings(&self) -> &JobSettings {
        &self.spec.job
    }

    fn input(&self) -> Option<DataRef> {
        Some(self.spec.data_ref.clone())
    }

    fn task(&self, input: Option<&Output>) -> Option<Task> {
        let input = input?;
        let work = TrainingWork {
            data: input.reference.clone(),
            model: self.spec.model.clone(),
            training: self.spec.training.clone(),
            gate: self.spec.gate,
            accepted: self.annotations().get(ACCEPT).cloned(),
        };
        Some(Task::new(self, &input.storage, Work::Train(work)))
    }
}
