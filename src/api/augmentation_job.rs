//! The resource that makes new training requests.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::AugmentationWork;
use super::{Batch, BatchStatus, DataKind, DataRef, JobSettings, Output, Reference, Task, Work};
use crate::settings::AugmentationSettings;

type AugmentationJobStatus = BatchStatus<AugmentationSummary>;

/// The Dataset to augment, and how.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "parapet.dev",
    version = "v1alpha1",
    kind = "AugmentationJob",
    namespaced,
    category = "parapet",
    status = "AugmentationJobStatus",
    doc = "A Dataset with new requests, generated from its training part, added to that part.",
    printcolumn(
        name = "Generated",
        type_ = "integer",
        json_path = ".status.summary.generated"
    ),
    printcolumn(name = "BLEU", type_ = "number", json_path = ".status.summary.bleu"),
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
pub struct AugmentationJobSpec {
    /// The Dataset to augment.
    pub dataset_ref: Reference,
    #[serde(flatten)]
    pub settings: AugmentationSettings,
    /// How many pods generate at once; 1 by default. The result is the same for any number.
    #[schemars(range(min = 1, max = 100))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shards: Option<u32>,
    #[serde(flatten)]
    pub job: JobSettings,
}

/// What was generated.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct AugmentationSummary {
    /// All requests, original and new.
    pub rows: usize,
    /// The new requests.
    pub generated: usize,
    /// Those of the new requests that were made by grafting.
    pub grafted: usize,
    /// How close GIAAD's requests are to their originals, from 0 to 1.
    pub bleu: f64,
}

impl Batch for AugmentationJob {
    type Summary = AugmentationSummary;

    const STAGE: &'static str = "augment";

    fn job_settings(&self) -> &JobSettings {
        &self.spec.job
    }

    fn input(&self) -> Option<DataRef> {
        Some(DataRef {
            kind: DataKind::Dataset,
            name: self.spec.dataset_ref.name.clone(),
        })
    }

    fn task(&self, input: Option<&Output>) -> Option<Task> {
        let input = input?;
        let work = AugmentationWork {
            data: input.reference.clone(),
            settings: self.spec.settings.clone(),
            shards: self.spec.shards.unwrap_or(1),
        };
        Some(Task::new(self, &input.storage, Work::Augment(work)))
    }
}
