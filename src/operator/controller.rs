//! Takes resources off a queue and reconciles them, alike for all four kinds.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures::{FutureExt, StreamExt, TryFutureExt};
use kube::{
    core::DeserializeGuard,
    runtime::{Config, applier, controller::Action, reflector::ObjectRef},
};
use tracing::Instrument;

use super::plan::{Managed, Plan};
use super::{
    Context, batch,
    cache::{Cache, Resources},
    child::{self},
    detector, report,
};
use crate::api::{AugmentationJob, Dataset, DetectorDeployment, TrainingJob};

/// Reconciles of one kind at a time: enough to hide the API server's latency.
const CONCURRENCY: u16 = 8;
/// A conflict passes at once. An API server that is down is spared the retries of every resource.
const AFTER_ERRORS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(1))
    .with_max_delay(Duration::from_mins(1))
    .with_jitter()
    .without_max_times();
/// What blocks a refused child, such as a stranger with its name, is not watched.
const AFTER_REFUSAL: Duration = Duration::from_secs(10);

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
    // By resource, for as long as its reconciles fail.
    let backoffs = &Mutex::new(HashMap::<ObjectRef<_>, ExponentialBackoff>::new());
    let backoffs = move || backoffs.lock().unwrap_or_else(PoisonError::into_inner);
    let reconciles = applier(
        |resource, context| {
            let key = ObjectRef::from_obj(&*resource);
            let span = tracing::info_span!("reconcile", kind = %K::kind(&()), namespace = key.namespace, name = key.name);
            let reconcile = measured_reconcile(resource, context).instrument(span);
            reconcile
                .inspect_ok(move |_| _ = backoffs().remove(&key))
                .boxed()
        },
        |resource, error, _| {
            let key = ObjectRef::from_obj(&*resource);
            tracing::warn!(resource = %key, %error, "reconcile failed; retrying");
            let delay = backoffs()
                .entry(key)
                .or_insert_with(|| AFTER_ERRORS.build())
                .next();
            delay.map_or_else(Action::await_change, Action::requeue)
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
        plan.readiness = refusal;
        plan.recheck = Some(AFTER_REFUSAL);
    }
    report::status(resource, plan.status, &plan.readiness, context).await?;
    Ok(plan.recheck)
}
