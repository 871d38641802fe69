//! What the reconcilers of the four kinds have in common.

use std::time::Duration;

use kube::core::object::HasStatus;
use serde::Serialize;

use super::Context;
use super::cache::{Cache, Kind, Resources};
use super::child::Changes;
use crate::api::{HasHealth, Readiness};

/// One of our four kinds.
pub trait Managed:
    Kind + Serialize + HasStatus<Status: HasHealth + Clone + Default + PartialEq + Send>
{
    fn resources(cache: &Cache) -> &Resources<Self>;

    /// Observes the resource's surroundings and decides what to do.
    fn plan(&self, context: &Context) -> impl Future<Output = Plan<Self::Status>> + Send;
}

/// What one reconcile has decided.
#[derive(Debug)]
pub struct Plan<Status> {
    pub changes: Changes,
    /// The status to write, but for the conditions, which follow from the verdict.
    pub status: Status,
    pub readiness: Readiness,
    /// When to look again if nothing changes.
    pub recheck: Option<Duration>,
}
