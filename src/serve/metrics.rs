//! The detector's Prometheus metrics. No label comes from a request.

use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::Result;
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::{Metric, Registry};

use super::decision::Finding;
use crate::detect::Detector;
use crate::settings::Mode;

const SCORE_BUCKETS: [f64; 9] = [0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Detect,
    Inference,
    Envoy,
    EnvoyGrpc,
    Traefik,
    Caddy,
    Nginx,
    Mirror,
}

/// In the order of [`Route`].
const ROUTES: [&str; 8] = [
    "detect",
    "inference",
    "envoy",
    "envoy_grpc",
    "traefik",
    "caddy",
    "nginx",
    "mirror",
];

/// Counters by the label `outcome`.
#[derive(Clone)]
pub struct Outcomes(Family<[(&'static str, &'static str); 1], Counter>);

impl Outcomes {
    pub fn add(&self, outcome: &'static str, count: usize) {
        self.0
            .get_or_create(&[("outcome", outcome)])
            .inc_by(count as u64);
    }

    pub fn get(&self, outcome: &'static str) -> u64 {
        self.0.get_or_create(&[("outcome", outcome)]).get()
    }
}

pub struct Metrics {
    registry: Registry,
    /// By route, then by finding.
    requests: [[Counter; Finding::ALL.len()]; ROUTES.len()],
    durations: Histogram,
    cache_hits: Counter,
    cache_misses: Counter,
    cache_bytes: Gauge,
    pub blocked: Counter,
    pub scores: Histogram,
    pub shadow: Outcomes,
    pub samples: Outcomes,
    pub events: Outcomes,
}

impl Metrics {
    pub fn new(detector: &Detector, mode: Mode) -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("parapet");
        let all = &mut registry;
        let model = [
            ("digest", detector.digest().to_owned()),
            ("mode", format!("{mode:?}")),
        ];
        all.register("model", "The model in service", Info::new(model));
        let promised = ConstGauge::new(detector.bundle().metrics.promised_rate());
        all.register(
            "promised_flagged_ratio",
            "The most of ordinary requests that training expected the model to flag",
            promised,
        );
        let requests = add(
            all,
            "requests",
            "Requests by route and verdict",
            Family::<_, Counter>::default(),
        );
        let counter = |route, finding: Finding| {
            requests.get_or_create_owned(&[("route", route), ("verdict", finding.name())])
        };
        let seconds = Histogram::new(exponential_buckets(0.000_125, 2.0, 15));
        let help = "Flagged and unread requests, as events";
        let events = Outcomes(add(all, "events", help, Family::default()));
        // An alert sees no increase in a series that begins with its first drop.
        for outcome in ["stored", "counted", "dropped"] {
            events.add(outcome, 0);
        }
        Self {
            requests: ROUTES.map(|route| Finding::ALL.map(|finding| counter(route, finding))),
            blocked: add(
                all,
                "blocked",
                "Requests that a proxy was told to block",
                Counter::default(),
            ),
            scores: add(
                all,
                "score",
                "The model's scores",
                Histogram::new(SCORE_BUCKETS),
            ),
            durations: add(
                all,
                "request_duration_seconds",
                "From the end of a body to the answer",
                seconds,
            ),
            cache_hits: add(
                all,
                "cache_hits",
                "Texts whose encoding was cached",
                Counter::default(),
            ),
            cache_misses: add(
                all,
                "cache_misses",
                "Texts that had to be encoded",
                Counter::default(),
            ),
            cache_bytes: add(
                all,
                "cache_bytes",
                "The size of the cache",
                Gauge::default(),
            ),
            shadow: Outcomes(add(
                all,
                "shadow_requests",
                "How the shadow model compares",
                Family::default(),
            )),
            samples: Outcomes(add(all, "samples", "Sampled requests", Family::default())),
            events,
            registry,
        }
    }

    pub fn count(&self, route: Route, finding: Finding) {
        self.requests[route as usize][finding as usize].inc();
    }

    pub fn time(&self, start: Instant) {
        self.durations.observe(start.elapsed().as_secs_f64());
    }

    pub fn encode(&self, detector: &Detector) -> Result<String> {
        let cache = detector.cache_counts();
        self.cache_hits
            .inner()
            .fetch_max(cache.hits, Ordering::Relaxed);
        self.cache_misses
            .inner()
            .fetch_max(cache.misses, Ordering::Relaxed);
        self.cache_bytes.set(cache.bytes as i64);
        let mut encoded = String::new();
        text::encode(&mut encoded, &self.registry)?;
        Ok(encoded)
    }
}
