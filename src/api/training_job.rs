//! The resource that trains a model and judges it.

use std::fmt;

use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ArtifactRef, Batch, BatchStatus, JobSettings, Output, Task, Work, rules};
use crate::settings::{ModelSettings, TrainingSettings};

/// An annotation with the digest of a model that is to pass, whatever the gate says of it.
pub const ACCEPT: &str = "parapet.dev/accept";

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

/// A resource in the same namespace whose artifact holds requests.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct DataRef {
    /// The resource's kind.
    #[serde(default)]
    pub kind: DataKind,
    /// The resource's name.
    #[schemars(length(max = 253), transform = &rules::OBJECT_NAME)]
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum DataKind {
    #[default]
    Dataset,
    AugmentationJob,
}

/// Bounds on a model's figures.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    /// The lowest F1 that passes, as a fraction.
    #[schemars(transform = &rules::FRACTION)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_f1: Option<f64>,
    /// The largest fraction of benign requests that may be flagged.
    #[schemars(transform = &rules::FRACTION)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_false_positive_rate: Option<f64>,
}

/// A model's figures on the Dataset's test part, or on its validation part if it has no test part.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TrainingSummary {
    /// The requests that the figures are from.
    pub rows: u64,
    /// The harmonic mean of precision and recall.
    pub f1: f64,
    /// The fraction of flagged requests that are attacks.
    pub precision: f64,
    /// The fraction of attacks that are flagged.
    pub recall: f64,
    /// The fraction of benign requests that are flagged.
    pub false_positive_rate: f64,
    /// The score from which a request is flagged.
    pub threshold: f64,
    /// Whether some of the attacks behind these figures were generated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub synthetic: bool,
    /// Where the run's HTML report is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
}

/// The task of a `TrainingJob`.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct TrainingWork {
    pub data: ArtifactRef,
    pub model: ModelSettings,
    pub training: TrainingSettings,
    pub gate: Option<Gate>,
    /// The digest in the annotation [`ACCEPT`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
}

impl Gate {
    /// Whether it is `gate: {}`.
    pub fn passes_all(self) -> bool {
        self == Self::default()
    }

    /// The bounds that a model with these figures misses.
    pub fn shortfalls(self, figures: &TrainingSummary) -> impl Iterator<Item = String> + use<> {
        let (f1, rate) = (figures.f1, figures.false_positive_rate);
        let low = self.min_f1.filter(|&least| f1 < least);
        let high = self.max_false_positive_rate.filter(|&most| rate > most);
        let missed = [
            low.map(|least| format!("F1 {f1:.4} is below {least:.4}")),
            high.map(|most| format!("the false positive rate {rate:.4} is above {most:.4}")),
        ];
        missed.into_iter().flatten()
    }
}

impl DataKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Dataset => "Dataset",
            Self::AugmentationJob => "AugmentationJob",
        }
    }
}

impl fmt::Display for DataRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind.name(), self.name)
    }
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
