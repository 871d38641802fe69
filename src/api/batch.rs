//! What Dataset, `AugmentationJob` and `TrainingJob` have in common: each runs Jobs to an artifact.

use std::fmt::Debug;

use jiff::Timestamp;
use k8s_openapi::{NamespaceResourceScope, apimachinery::pkg::apis::meta::v1::Time};
use kube::{Resource, core::object::HasStatus};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    ArtifactRef, DataRef, Failure, HasHealth, Health, PodSettings, RunProgress, Step, Storage, Task,
};

/// A resource that turns its spec and at most one input into an artifact.
pub trait Batch:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + HasStatus<Status = BatchStatus<Self::Summary>>
    + Clone
{
    type Summary: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync;

    /// The stage's word in the names and labels of its Jobs.
    const STAGE: &'static str;

    fn job_settings(&self) -> &JobSettings;

    /// The resource whose artifact this one reads.
    fn input(&self) -> Option<DataRef>;

    /// What to run, or `None` while a needed input is missing.
    fn task(&self, input: Option<&Output>) -> Option<Task>;

    /// When a run that finished at this time is repeated.
    fn next_refresh(&self, _finished_at: Timestamp) -> Option<Timestamp> {
        None
    }

    /// What a person should know about a result, although it stands.
    fn warnings(_: &Self::Summary) -> &[String] {
        &[]
    }
}

/// How a resource's Jobs run. Changing any of it retrains nothing.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobSettings {
    /// Stops a run in progress and starts no other. Training resumes from its checkpoint.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// How long each Job may run before the run fails. By default there is no limit.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_deadline_seconds: Option<u32>,
    /// How often a pod that crashed is replaced; 3 by default. Evictions do not count, and an
    /// error that would only repeat is not retried.
    #[schemars(range(max = 100))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backoff_limit: Option<u32>,
    /// Deletes a Job and its pods this long after it ends. By default those of the latest run stay.
    #[schemars(range(min = 10))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_seconds_after_finished: Option<u32>,
    #[serde(flatten)]
    pub pod: PodSettings,
}

/// What the operator has observed.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BatchStatus<Summary> {
    #[serde(flatten)]
    pub health: Health,
    /// The latest good result, which the resources downstream use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact: Option<Output>,
    /// The figures of the latest result, also of a model that failed its gate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    /// How far the running worker has come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<RunProgress>,
    /// The latest run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
}

/// An artifact, with what a pod needs to read it.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Output {
    #[serde(flatten)]
    pub reference: ArtifactRef,
    /// The storage settings that the resources downstream inherit.
    pub storage: Storage,
    /// The service account that the resources downstream inherit.
    pub service_account_name: String,
}

/// The work on one combination of spec and input. It outlives its Jobs, so they may be deleted.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// A digest of the spec and input that the run is for.
    pub id: String,
    /// How many times the run has been repeated, by a refresh or after a failure.
    pub repeats: u32,
    /// How many times in a row it has failed.
    pub failures: u32,
    /// The current step: Lookup, Build, Gate, or for shards Prepare, Generate and Merge.
    #[schemars(with = "String")]
    pub step: Step,
    /// The Job of the current step.
    pub job: String,
    /// Whether the result came from the store and was not computed again.
    pub reused: bool,
    /// When the run ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
    /// Why the run failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

// Deriving this would ask for a default summary.
impl<Summary> Default for BatchStatus<Summary> {
    fn default() -> Self {
        Self {
            health: Health::default(),
            artifact: None,
            summary: None,
            progress: None,
            run: None,
        }
    }
}

impl<Summary> HasHealth for BatchStatus<Summary> {
    fn health(&self) -> &Health {
        &self.health
    }

    fn health_mut(&mut self) -> &mut Health {
        &mut self.health
    }
}
