//! From parsed requests to verdicts.
//!
//! ```text
//! prepare ─► detect ─┬─ light ───────────────────────────────┬─► Judge: cache, model, threshold ─► Verdict
//!                    └─ a Queue of batches for each weight ──┘
//! ```

mod enforcement;
mod place;
mod policy;
mod queue;
#[cfg(test)]
mod tests;
mod verdict;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow};
pub use policy::Selection;
pub use queue::Overloaded;
use queue::Queue;
pub use verdict::{ParameterWeight, Verdict};

use crate::model::{Bundle, Cache, CacheCounts, Prepared, WINDOW};
use crate::nn;
use crate::request::{Parsed, Request};

const CACHE_BYTES: usize = 48 << 20;
/// The most multiply-adds, very roughly, for which a caller's thread is held: about 2 ms.
const LIGHT_WORK: usize = 3 << 25;
/// The most work of a call in each queue. A call waits only behind others of its weight.
const QUEUES: [usize; 3] = [24 << 10, 128 << 10, usize::MAX];

/// A model in service. Cheap to clone.
#[derive(Clone)]
pub struct Detector {
    judge: Arc<Judge>,
    queues: [Queue; QUEUES.len()],
    /// For requests that decompress to far more than their clients sent.
    costly: Queue,
}

struct Judge {
    bundle: Bundle,
    digest: String,
    cache: Cache,
    /// The most work in a light call.
    light: usize,
    /// Whether the model has failed since it last passed its trial.
    has_failed: AtomicBool,
}

impl Detector {
    /// Uses the bundle's threshold. A model that cannot score the longest pieces never takes traffic.
    pub fn new(bundle: Bundle, digest: &str) -> Result<Self> {
        let on_cpu = bundle.model.weights.device().is_cpu();
        let light = if on_cpu {
            LIGHT_WORK / (8 * bundle.model.config.width().pow(2))
        } else {
            0
        };
        let judge = Arc::new(Judge {
            bundle,
            digest: digest.into(),
            cache: Cache::new(CACHE_BYTES),
            light,
            has_failed: AtomicBool::new(false),
        });
        judge.try_out().context("the bundle cannot serve")?;
        let costly = Queue::start(judge.clone())?;
        // A GPU does one batch at a time in any case.
        let another = || {
            if on_cpu {
                Queue::start(judge.clone())
            } else {
                Ok(costly.clone())
            }
        };
        Ok(Self {
            queues: [another()?, another()?, another()?],
            costly,
            judge,
        })
    }

    pub fn bundle(&self) -> &Bundle {
        &self.judge.bundle
    }

    pub fn digest(&self) -> &str {
        &self.judge.digest
    }

    pub fn cache_counts(&self) -> CacheCounts {
        self.judge.cache.counts()
    }

    /// Whether it can still judge. After a failure this blocks while the model is tried again.
    pub fn is_healthy(&self) -> bool {
        let has_failed = self.judge.has_failed.load(Ordering::Relaxed);
        self.queues
            .iter()
            .chain([&self.costly])
            .all(Queue::is_running)
            && (!has_failed || self.judge.try_out().is_ok())
    }

    /// Takes time in proportion to the request, but far less than judging it.
    pub fn prepare(&self, request: Parsed) -> Prepared {
        Prepared::new(request, &self.judge.bundle.model.reader)
    }

    /// Blocks until every request has its verdict.
    pub fn judge(&self, requests: Vec<Parsed>) -> Result<Vec<Verdict>> {
        let prepared: Vec<_> = requests
            .into_iter()
            .map(|parsed| self.prepare(parsed))
            .collect();
        self.judge.judge(&prepared.iter().collect::<Vec<_>>())
    }

    /// Light work is done at once, which is cheaper than a change of thread. Other work waits its
    /// turn, or fails with [`Overloaded`] if too much of its weight is waiting.
    pub async fn detect(&self, requests: Vec<Arc<Prepared>>) -> Result<Vec<Verdict>> {
        let work = requests.iter().map(|request| request.work).sum();
        if work <= self.judge.light {
            return self
                .judge
                .judge(&requests.iter().map(Arc::as_ref).collect::<Vec<_>>());
        }
        let queue = QUEUES.iter().take_while(|&&most| work > most).count();
        self.queues[queue].submit(requests, work).await
    }

    /// Like [`Detector::detect`], but waits only behind other requests that came this way.
    pub async fn detect_apart(&self, request: Arc<Prepared>) -> Result<Vec<Verdict>> {
        let work = request.work;
        self.costly.submit(vec![request], work).await
    }
}

impl Judge {
    fn judge(&self, requests: &[&Prepared]) -> Result<Vec<Verdict>> {
        self.judge_with(requests, Some(&self.cache))
    }

    fn judge_with(&self, requests: &[&Prepared], cache: Option<&Cache>) -> Result<Vec<Verdict>> {
        let Bundle {
            model, threshold, ..
        } = &self.bundle;
        let judge = || {
            let readings: Vec<_> = requests.iter().map(|request| &request.reading).collect();
            let scores = model.score(&readings, cache)?;
            let verdicts = requests.iter().zip(scores).map(|(request, score)| {
                Verdict::new(&request.parsed, &score, *threshold, self.digest.clone())
            });
            Ok(verdicts.collect())
        };
        let is_light = requests.iter().map(|request| request.work).sum::<usize>() <= self.light;
        // Scoring changes nothing but the cache, which takes only finished features.
        let judged = catch_unwind(AssertUnwindSafe(|| {
            if is_light {
                judge()
            } else {
                nn::on_all_cores(judge)
            }
        }));
        let judged = judged.unwrap_or_else(|_| Err(anyhow!("the model panicked")));
        judged.inspect_err(|_| self.has_failed.store(true, Ordering::Relaxed))
    }

    /// Judges the pieces with the most tokens in each channel, and a request without parameters.
    fn try_out(&self) -> Result<()> {
        let dense = ["!~", "\u{10fffd}"].map(|text| text.repeat(WINDOW));
        let urls = dense
            .iter()
            .map(|text| format!("/{text}?{text}"))
            .chain(["/".into()]);
        let requests = urls
            .map(|url| Prepared::new(Request::new("GET", url).parse(), &self.bundle.model.reader));
        let requests: Vec<_> = requests.collect();
        self.judge_with(&requests.iter().collect::<Vec<_>>(), None)?;
        self.has_failed.store(false, Ordering::Relaxed);
        Ok(())
    }
}
