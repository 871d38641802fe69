//! Staged rollout: a new model shadows live traffic before it decides anything.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules;

/// An annotation with the digest, or else the URL, of a model that is to be promoted at once.
pub const APPROVE: &str = "parapet.dev/approve";

/// What a new model must show in shadow to be promoted.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollout {
    /// The fewest requests that it must have scored.
    #[schemars(range(min = 1))]
    pub min_requests: u32,
    /// The shortest time in shadow, such as `30m` or `24h`.
    #[schemars(length(max = 16), transform = &rules::INTERVAL)]
    pub min_duration: String,
    /// The largest fraction of requests that only the new model may flag.
    #[schemars(transform = &rules::FRACTION)]
    pub max_newly_blocked: f64,
    /// The largest fraction of requests that only the old model may flag.
    #[schemars(transform = &rules::FRACTION)]
    pub max_newly_passed: f64,
}

impl Default for Rollout {
    fn default() -> Self {
        Self {
            // Enough for the share below to be ten requests.
            min_requests: 10_000,
            min_duration: "1h".into(),
            // The default false-positive budget.
            max_newly_blocked: 0.001,
            // Corrections are meant to let requests pass, and the gate has looked for lost attacks.
            max_newly_passed: 0.01,
        }
    }
}

impl Rollout {
    pub fn min_duration(&self) -> Duration {
        super::duration(&self.min_duration).unwrap_or(Duration::MAX)
    }
}

/// How far the model in `status.shadow` has come.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutStatus {
    /// The digest or URL of the new model, which the annotation `parapet.dev/approve` may name.
    pub candidate: String,
    /// Shadowing, or Held for a person to decide.
    #[schemars(with = "String")]
    pub stage: Stage,
    /// When the first pod had it in shadow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    #[serde(flatten)]
    pub counts: ShadowCounts,
    /// When the counts last grew.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counted_at: Option<Time>,
    /// What each pod last reported. Only what it has counted since is added.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub pods: BTreeMap<String, ShadowReport>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub enum Stage {
    #[default]
    Shadowing,
    Held,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ShadowCounts {
    /// The requests that both models have scored.
    pub requests: u64,
    /// Those that only the new model flagged.
    pub newly_blocked: u64,
    /// Those that only the old model flagged.
    pub newly_passed: u64,
}

/// What a detector has counted since it started.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct ShadowReport {
    /// Differs after a restart, when the counts begin again.
    pub process: String,
    #[serde(flatten)]
    pub counts: ShadowCounts,
}
