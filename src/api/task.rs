//! The contract between the operator and a worker pod.
//!
//! ```text
//! operator ── Task, in an environment variable ──► worker
//!          ◄── RunProgress, on a port ───────────
//!          ◄── Outcome, as termination message ──
//! ```

use kube::ResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Gate, Reason, Source, Storage, status::MESSAGE_BYTES};
use crate::settings::{
    AugmentationSettings, ModelSettings, Screening, SplitSettings, TrainingSettings,
};

pub const TASK_VARIABLE: &str = "PARAPET_TASK";
pub const PROGRESS_PORT: u16 = 8082;
/// The worker knows why it failed, and another pod would fail alike.
pub const EXIT_FAILED: i32 = 3;
/// The worker was told to stop. This is also what a shell reports after SIGTERM.
pub const EXIT_INTERRUPTED: i32 = 143;

/// Everything that a run's outcome depends on.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Task {
    /// `namespace/name`, under which the store remembers the resource's latest result.
    pub owner: String,
    pub storage: Storage,
    pub work: Work,
}

/// A stage with its settings and input.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Work {
    Ingest(IngestWork),
    Augment(AugmentationWork),
    Train(TrainingWork),
}

/// The task of a Dataset.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct IngestWork {
    pub sources: Vec<Source>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<Source>,
    pub split: SplitSettings,
    pub screening: Screening,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) shards: Option<u32>,
}

impl IngestWork {
    pub fn shards(&self) -> u32 {
        self.shards.unwrap_or(1)
    }
}

/// The task of an `AugmentationJob`.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct AugmentationWork {
    pub data: ArtifactRef,
    pub settings: AugmentationSettings,
    pub shards: u32,
}

/// The task of a `TrainingJob`.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct TrainingWork {
    pub data: ArtifactRef,
    pub model: ModelSettings,
    pub training: TrainingSettings,
    pub gate: Option<Gate>,
    /// The digest in the annotation [`ACCEPT`](super::ACCEPT).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
}

/// The part of a run that one Job does.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize, clap::ValueEnum)]
pub enum Step {
    /// Ends the run if the store already holds its result. Needs no GPU.
    Lookup,
    /// Trains the generator that all shards use.
    Prepare,
    /// Generates or reads one shard in each pod.
    Generate,
    /// Joins the shards. Needs no GPU.
    Merge,
    /// Makes the stage's result in one process.
    Build,
    /// Decides whether a stored model may be served. Needs no GPU.
    Gate,
}

/// A published artifact.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct ArtifactRef {
    /// Where the artifact is.
    pub url: String,
    /// The digest of its manifest, which covers every file.
    pub digest: String,
}

/// What a step leaves behind. Without artifact and failure, the run goes on to its next step.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Outcome {
    /// What consumers should use. After a failed gate, this is the last good model.
    pub artifact: Option<ArtifactRef>,
    pub summary: Option<serde_json::Value>,
    /// The result came from the store, and was not computed again.
    pub reused: bool,
    pub failure: Option<Failure>,
}

/// Why a run failed.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// The cause in one word.
    #[schemars(with = "String")]
    pub reason: Reason,
    /// The cause in full.
    pub message: String,
}

/// How far a running worker has come.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunProgress {
    /// The phase and how much of it is done: `training 40%`.
    pub text: String,
    /// An estimate of the time that the phase still needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_left: Option<String>,
}

/// What is put before the variables of a source that has a Secret of its own.
pub fn source_variable_prefix(index: usize) -> String {
    format!("SOURCE_{index}_")
}

/// Where a worker finds the volume claim of a source.
pub fn claim_folder(claim: &str) -> String {
    format!("/claims/{claim}")
}

impl Task {
    pub(super) fn new(owner: &impl ResourceExt, storage: &Storage, work: Work) -> Self {
        let namespace = owner.namespace().unwrap_or_else(|| "default".into());
        Self {
            owner: format!("{namespace}/{}", owner.name_any()),
            storage: storage.clone(),
            work,
        }
    }

    /// The sources that the task reads, if it ingests, and after them those of its cases.
    pub fn sources(&self) -> Vec<Source> {
        match &self.work {
            Work::Ingest(work) => [&work.sources[..], &work.cases].concat(),
            Work::Augment(_) | Work::Train(_) => Vec::new(),
        }
    }
}

impl Work {
    /// The pods of [`Step::Generate`].
    pub fn shards(&self) -> u32 {
        match self {
            Self::Ingest(work) => work.shards(),
            Self::Augment(work) => work.shards,
            Self::Train(_) => 1,
        }
    }

    /// The Jobs of a run on a cluster, in order.
    pub fn steps(&self) -> &'static [Step] {
        match self {
            Self::Ingest(work) if work.shards() > 1 => &[Step::Generate, Step::Merge],
            Self::Ingest(_) => &[Step::Build],
            Self::Augment(work) if work.shards > 1 => {
                &[Step::Lookup, Step::Prepare, Step::Generate, Step::Merge]
            }
            Self::Augment(_) => &[Step::Lookup, Step::Build],
            Self::Train(_) => &[Step::Lookup, Step::Build, Step::Gate],
        }
    }
}

impl Step {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Failure {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
        Self { reason, message }
    }
}
