//! Takes resources off a queue and reconciles them, alike for all four kinds.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{FutureExt, StreamExt};
use kube::{
    core::{DeserializeGuard, object::HasStatus},
    runtime::{Config, applier, controller::Action},
};
use serde::Serialize;

use super::{
    Context, batch,
    cache::{Cache, Kind, Resources},
    child::{self, Changes},
    detector, report,
};
use crate::api::{AugmentationJob, Dataset, DetectorDeployment, HasHealth, TrainingJob, Verdict};

/// Reconciles of one kind at a time: enough to hide the API server's latency.
const CONCURRENCY: u16 = 8;
const AFTER_ERROR: Duration = Duration::from_secs(3);
/// What blocks a refused child, such as a stranger with its name, is not watched.
const AFTER_REFUSAL: Duration = Duration::from_secs(10);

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
    pub verdict: Verdict,
    /// When to look again if nothing changes.
    pub recheck: Option<Duration>,
}

impl Managed for Dataset {
    fn resources(cache: &Cache) -> &Resources<Self> {
        &cache.datasets
    }

    async fn plan(&self, context: &Context) -> Plan<Self::Status> {
        batch::plan(self, context).await
    }
}

impl Managed for AugmentationJob {
    fn resources(cache: &Cache) -> &Resources<Self> {
        &cache.augmentation_jobs
    }

    async fn plan(&self, context: &Context) -> Plan<Self::Status> {
        batch::plan(self, context).await
    }
}

impl Managed for TrainingJob {
    fn resources(cache: &Cache) -> &Resources<Self> {
        &cache.training_jobs
    }

    async fn plan(&self, context: &Context) -> Plan<Self::Status> {
        batch::plan(self, context).await
    }
}

impl Managed for DetectorDeployment {
    fn resources(cache: &Cache) -> &Resources<Self> {
        &cache.detectors
    }

    async fn plan(&self, context: &Context) -> Plan<Self::Status> {
        detector::plan(self, context).await
    }
}

/// Reconciles resources of one kind for as long as the operator runs.
pub async fn run<K: Managed>(context: Arc<Context>) {
    let resources = K::resources(&context.cache);
    let queue = resources.take_queue().expect("a kind has one controller");
    let reconciles = applier(
        |resource, context| measured_reconcile(resource, context).boxed(),
        |_, error, _| {
            tracing::warn!(kind = %K::kind(&()), %error, "reconcile failed; retrying");
            Action::requeue(AFTER_ERROR)
        },
        Arc::clone(&context),
        resources.store.clone(),
        queue.map(Ok::<_, !>),
        Config::default().concurrency(CONCURRENCY),
    );
    reconciles.for_each(|_| async {}).await;
}

async fn measured_reconcile<K: Managed>(
    resource: Arc<DeserializeGuard<K>>,
    context: Arc<Context>,
) -> kube::Result<Action> {
    if !context.metrics.is_leader() {
        return Ok(Action::await_change());
    }
    let start = Instant::now();
    let result = match &resource.0 {
        Ok(resource) => reconcile(resource, &context).await,
        Err(invalid) => report::undecodable::<K>(invalid, &context)
            .await
            .map(|()| None),
    };
    context
        .metrics
        .reconciled(&K::kind(&()), result.is_ok(), start.elapsed());
    Ok(result?.map_or_else(Action::await_change, Action::requeue))
}

async fn reconcile<K: Managed>(resource: &K, context: &Context) -> kube::Result<Option<Duration>> {
    // A foreground deletion waits for the children to go; they must not be made again.
    if resource.meta().deletion_timestamp.is_some() {
        return Ok(None);
    }
    let mut plan = resource.plan(context).await;
    if let Some(refusal) = child::carry_out(resource, &plan.changes, context).await? {
        plan.verdict = refusal;
        plan.recheck = Some(AFTER_REFUSAL);
    }
    report::status(resource, plan.status, &plan.verdict, context).await?;
    Ok(plan.recheck)
}
