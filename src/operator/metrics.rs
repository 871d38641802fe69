//! The operator's probes and Prometheus metrics.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use futures::FutureExt;
use prometheus_client::{
    encoding::text,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::{Context, plan::Managed};
use crate::api::{AugmentationJob, Dataset, DetectorDeployment, HasHealth, TrainingJob};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    pub leader: Gauge,
    reconciles: Family<Labels, Counter>,
    durations: Histogram,
    writes: Family<Labels, Counter>,
    resources: Family<Labels, Gauge>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("parapet_operator"),
            leader: Gauge::default(),
            reconciles: Family::default(),
            durations: Histogram::new(exponential_buckets(0.001, 4.0, 8)),
            writes: Family::default(),
            resources: Family::default(),
        };
        let Self {
            registry,
            leader,
            reconciles,
            durations,
            writes,
            resources,
        } = &mut metrics;
        registry.register("leader", "1 on the replica that reconciles", leader.clone());
        registry.register(
            "reconciles",
            "Reconciles by kind and result",
            reconciles.clone(),
        );
        registry.register(
            "reconcile_duration_seconds",
            "Time per reconcile",
            durations.clone(),
        );
        registry.register(
            "writes",
            "Write requests by kind, but for the Lease",
            writes.clone(),
        );
        registry.register(
            "resources",
            "Resources by kind and state",
            resources.clone(),
        );
        metrics
    }
}

impl Metrics {
    pub fn is_leader(&self) -> bool {
        self.leader.get() == 1
    }

    pub fn reconciled(&self, kind: &str, succeeded: bool, duration: Duration) {
        let result = if succeeded { "success" } else { "error" };
        self.reconciles
            .get_or_create(&vec![("kind", kind.into()), ("result", result.into())])
            .inc();
        self.durations.observe(duration.as_secs_f64());
    }

    pub fn wrote(&self, kind: &str) {
        self.writes
            .get_or_create(&vec![("kind", kind.into())])
            .inc();
    }
}

pub fn router(context: Arc<Context>) -> Router {
    Router::new()
        .route("/healthz", get(StatusCode::OK))
        .route("/readyz", get(of_deployment))
        .route("/metrics", get(scrape))
        .with_state(context)
}

/// A standby is ready too, or a rolling update could never replace the leader.
async fn of_deployment(State(context): State<Arc<Context>>) -> StatusCode {
    let synced = context.cache.synced().now_or_never();
    synced.map_or(StatusCode::SERVICE_UNAVAILABLE, |()| StatusCode::OK)
}

async fn scrape(State(context): State<Arc<Context>>) -> impl IntoResponse {
    count::<Dataset>(&context);
    count::<AugmentationJob>(&context);
    count::<TrainingJob>(&context);
    count::<DetectorDeployment>(&context);
    let mut body = String::new();
    text::encode(&mut body, &context.metrics.registry).expect("a string takes any text");
    ([(CONTENT_TYPE, OPEN_METRICS)], body)
}

fn count<K: Managed>(context: &Context) {
    let resources = K::resources(&context.cache).store.state();
    for state in ["Ready", "Reconciling", "Stalled"] {
        let in_state = resources.iter().filter(|resource| match &resource.0 {
            Ok(resource) => resource
                .status()
                .is_some_and(|status| status.health().is(state)),
            Err(_) => state == "Stalled",
        });
        let labels = vec![("kind", K::kind(&()).into()), ("state", state.into())];
        context
            .metrics
            .resources
            .get_or_create(&labels)
            .set(in_state.count() as i64);
    }
}
