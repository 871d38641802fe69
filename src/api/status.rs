//! The conditions that all four resources report, in the form that kstatus reads.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What an Event's note may hold, and more than a person wants in `kubectl get`.
pub(super) const MESSAGE_BYTES: usize = 1000;

/// Whether a resource is where its spec wants it.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Health {
    /// The generation of the spec that this status describes; -1 until the operator has seen it.
    pub observed_generation: i64,
    /// `Ready`, and while it is false either `Reconciling` (under way) or `Stalled` (needs you).
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// The status of any of the four resources.
pub trait HasHealth {
    fn health(&self) -> &Health;
    fn health_mut(&mut self) -> &mut Health;
}

/// How a resource stands, in the four ways that Flux and Argo CD tell apart.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum State {
    Ready,
    Reconciling,
    Stalled,
    Suspended,
}

/// The `reason` of a condition.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Reason {
    Succeeded,
    Available,
    Shadowing,
    Suspended,

    Pending,
    Queued,
    Running,
    RollingOut,
    ReferenceNotFound,
    WaitingForInput,
    PodRefused,
    Unschedulable,
    NoGpuFree,
    ImageNotFound,
    SecretNotFound,
    StorageUnavailable,

    AccessDenied,
    NotFound,
    CorruptArtifact,
    InvalidData,
    InvalidSpec,
    GateFailed,
    RolloutHeld,
    GpuUnavailable,
    OutOfMemory,
    DeadlineExceeded,
    WorkerFailed,
    ModelNotLoaded,
    ServiceAccountNotAllowed,
    NameTaken,
}

/// One reconcile's conclusion, from which all conditions follow.
#[derive(Clone, Debug, PartialEq)]
pub struct Readiness {
    pub state: State,
    pub reason: Reason,
    pub message: String,
}

impl Reason {
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    /// Whether this is a way of being stuck that ends by itself once its cause is gone.
    pub fn is_trouble(self) -> bool {
        matches!(
            self,
            Self::ReferenceNotFound
                | Self::PodRefused
                | Self::Unschedulable
                | Self::NoGpuFree
                | Self::ImageNotFound
                | Self::SecretNotFound
                | Self::StorageUnavailable
                | Self::OutOfMemory
        )
    }

    /// Whether the cause lies outside the spec, so that the same run may succeed later.
    pub fn may_pass(self) -> bool {
        use Reason::{AccessDenied, CorruptArtifact, NotFound, StorageUnavailable};
        matches!(
            self,
            StorageUnavailable | AccessDenied | NotFound | CorruptArtifact
        )
    }
}

impl State {
    pub fn because(self, reason: Reason, message: impl Into<String>) -> Readiness {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
        Readiness {
            state: self,
            reason,
            message,
        }
    }
}

impl Default for Health {
    fn default() -> Self {
        Self {
            observed_generation: -1,
            conditions: Vec::new(),
        }
    }
}

impl Health {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.type_ == kind)
    }

    /// Whether the condition of this type is true.
    pub fn is(&self, kind: &str) -> bool {
        self.condition(kind)
            .is_some_and(|condition| condition.status == "True")
    }

    /// Whether `Ready` is true, and speaks of the spec as it is now.
    pub fn is_ready_at(&self, generation: Option<i64>) -> bool {
        Some(self.observed_generation) == generation && self.is("Ready")
    }

    /// Replaces the conditions. One whose status stays keeps its time, so that rest needs no write.
    pub fn record(&mut self, readiness: &Readiness, generation: i64, now: Timestamp) {
        let statuses: &[_] = match readiness.state {
            State::Ready => &[("Ready", "True")],
            State::Reconciling => &[("Ready", "False"), ("Reconciling", "True")],
            State::Stalled => &[("Ready", "False"), ("Stalled", "True")],
            State::Suspended => &[("Ready", "False")],
        };
        let conditions = statuses.iter().map(|&(kind, status)| {
            let unchanged = self
                .condition(kind)
                .filter(|before| before.status == status);
            Condition {
                type_: kind.into(),
                status: status.into(),
                reason: readiness.reason.name(),
                message: readiness.message.clone(),
                observed_generation: Some(generation),
                last_transition_time: unchanged
                    .map_or(Time(now), |before| before.last_transition_time.clone()),
            }
        });
        self.conditions = conditions.collect();
        self.observed_generation = generation;
    }
}
