//! The reconciler of Dataset, `AugmentationJob` and `TrainingJob`.
//!
//! ```text
//! spec + input ──► run ──► a Job for each step ──► outcome ──► status.artifact ──► downstream
//! ```

mod job;
mod observe;
mod outcome;
mod planner;
#[cfg(test)]
mod tests;

use super::{Context, cache::Kind, plan::Plan};
use crate::api::{Batch, BatchStatus};

/// Decides the next move of a batch resource.
pub async fn plan<K: Batch + Kind>(
    resource: &K,
    context: &Context,
) -> Plan<BatchStatus<K::Summary>> {
    planner::plan(
        resource,
        &observe::observe(resource, context).await,
        &context.config,
    )
}
