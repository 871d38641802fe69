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
use rayon::prelude::*;
pub use verdict::{ParameterWeight, Verdict};

use crate::model::{Bundle, Cache, CacheCounts, Prepared, Reader, Score, WINDOW};
use crate::nn;
use crate::request::{Parsed, Request};
use crate::settings::Pooling;

const CACHE_BYTES: usize = 48 << 20;
/// The most multiply-adds, very roughly, for which a caller's thread is held: about 2 ms.
const LIGHT_WORK: usize = 3 << 25;
/// Looking a piece up costs about this much less than encoding it.
const CACHED_DISCOUNT: usize = 100;
/// Requests that are worth handing to another core.
const WORTH_A_THREAD: usize = 32;
/// The most work of a call in each queue. A call waits only behind others of its weight.
const QUEUES: [usize; 3] = [24 << 10, 128 << 10, usize::MAX];

/// A model in service. Cheap to clone.
#[derive(Clone)]
pub struct Detector {
    scorer: Arc<Scorer>,
    queues: [Queue; QUEUES.len()],
    /// For requests that decompress to far more than their clients sent.
    costly: Queue,
}

struct Scorer {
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
        let scorer = Arc::new(Scorer {
            bundle,
            digest: digest.into(),
            cache: Cache::new(CACHE_BYTES),
            light,
            has_failed: AtomicBool::new(false),
        });
        scorer.try_out().context("the bundle cannot serve")?;
        let costly = Queue::start(scorer.clone())?;
        // A GPU does one batch at a time in any case.
        let another = || {
            if on_cpu {
                Queue::start(scorer.clone())
            } else {
                Ok(costly.clone())
            }
        };
        Ok(Self {
            queues: [another()?, another()?, another()?],
            costly,
            scorer,
        })
    }

    pub fn bundle(&self) -> &Bundle {
        &self.scorer.bundle
    }

    pub fn digest(&self) -> &str {
        &self.scorer.digest
    }

    pub fn cache_counts(&self) -> CacheCounts {
        self.scorer.cache.counts()
    }

    /// Whether it can still judge. After a failure this blocks while the model is tried again.
    pub fn is_healthy(&self) -> bool {
        let has_failed = self.scorer.has_failed.load(Ordering::Relaxed);
        self.queues
            .iter()
            .chain([&self.costly])
            .all(Queue::is_running)
            && (!has_failed || self.scorer.try_out().is_ok())
    }

    /// Takes time in proportion to the request, but far less than judging it.
    pub fn prepare(&self, request: Parsed) -> Prepared {
        Prepared::new(request, &self.scorer.bundle.model.reader)
    }

    /// Blocks until every request has its verdict.
    pub fn judge(&self, requests: Vec<Parsed>) -> Result<Vec<Verdict>> {
        let prepared: Vec<_> = requests
            .into_par_iter()
            .with_min_len(WORTH_A_THREAD)
            .map(|parsed| self.prepare(parsed))
            .collect();
        let scores = self.scorer.score(&Vec::from_iter(&prepared))?;
        let pairs = (&prepared, &scores)
            .into_par_iter()
            .with_min_len(WORTH_A_THREAD);
        Ok(pairs
            .map(|(request, score)| self.full_verdict(request, score))
            .collect())
    }

    /// Light work is done at once, which is cheaper than a change of thread. Other work waits its
    /// turn, or fails with [`Overloaded`] if too much of its weight is waiting.
    pub async fn detect(&self, requests: Vec<Arc<Prepared>>) -> Result<Vec<Verdict>> {
        let scores = self.score(&requests).await?;
        let pairs = requests.iter().zip(&scores);
        Ok(pairs
            .map(|(request, score)| self.full_verdict(request, score))
            .collect())
    }

    /// Like [`Detector::detect`], but names no parameter except a guilty one. A request that
    /// `is_costly` waits only behind others that are.
    pub async fn check(&self, request: &Arc<Prepared>, is_costly: bool) -> Result<Verdict> {
        let scores = if is_costly {
            self.costly
                .submit(vec![request.clone()], request.work)
                .await?
        } else {
            self.score(std::slice::from_ref(request)).await?
        };
        Ok(self.verdict(request, scores.first().context("the model gave no score")?))
    }

    async fn score(&self, requests: &[Arc<Prepared>]) -> Result<Vec<Score>> {
        let borrowed: Vec<_> = requests.iter().map(Arc::as_ref).collect();
        let work = self.scorer.work(&borrowed);
        if work <= self.scorer.light {
            return self
                .scorer
                .score_with(&borrowed, Some(&self.scorer.cache), true);
        }
        let queue = QUEUES.iter().take_while(|&&most| work > most).count();
        self.queues[queue].submit(requests.into(), work).await
    }

    fn full_verdict(&self, request: &Prepared, score: &Score) -> Verdict {
        self.verdict(request, score)
            .with_every_parameter(&request.parsed, score)
    }

    fn verdict(&self, request: &Prepared, score: &Score) -> Verdict {
        Verdict::new(
            &request.parsed,
            score,
            self.scorer.bundle.threshold,
            self.scorer.digest.clone(),
        )
    }
}

impl Scorer {
    /// What the model has to do. The cache is asked only where that may make it light.
    fn work(&self, requests: &[&Prepared]) -> usize {
        let all = requests.iter().map(|request| request.work).sum();
        // Pooling works on cached pieces too.
        if all <= self.light || self.bundle.model.config.pooling() == Pooling::Mean {
            return all;
        }
        requests
            .iter()
            .map(|request| request.uncached_work(&self.cache) + request.work / CACHED_DISCOUNT)
            .sum()
    }

    fn score(&self, requests: &[&Prepared]) -> Result<Vec<Score>> {
        let is_light = requests.iter().map(|request| request.work).sum::<usize>() <= self.light;
        self.score_with(requests, Some(&self.cache), is_light)
    }

    #[tracing::instrument(level = "debug", name = "batch", skip_all, fields(requests = requests.len()))]
    fn score_with(
        &self,
        requests: &[&Prepared],
        cache: Option<&Cache>,
        is_light: bool,
    ) -> Result<Vec<Score>> {
        let readings: Vec<_> = requests.iter().map(|request| &request.reading).collect();
        let score = || self.bundle.model.score(&readings, cache);
        // Scoring changes nothing but the cache, which takes only finished features.
        let scored = catch_unwind(AssertUnwindSafe(|| {
            if is_light {
                score()
            } else {
                nn::on_all_cores(score)
            }
        }));
        let scored = scored.unwrap_or_else(|_| Err(anyhow!("the model panicked")));
        scored.inspect_err(|_| self.has_failed.store(true, Ordering::Relaxed))
    }

    /// Judges the pieces with the most tokens in each channel, and a request without parameters.
    fn try_out(&self) -> Result<()> {
        let dense = ["!~", "\u{10fffd}"].map(|text| text.repeat(WINDOW));
        let urls = dense
            .iter()
            .map(|text| format!("/{text}?{text}"))
            .chain(["/".into()]);
        let reader = Reader {
            prefilter: None,
            ..self.bundle.model.reader.clone()
        };
        let requests: Vec<_> = urls
            .map(|url| Prepared::new(Request::new("GET", url).parse(), &reader))
            .collect();
        self.score_with(&Vec::from_iter(&requests), None, self.light > 0)?;
        self.has_failed.store(false, Ordering::Relaxed);
        Ok(())
    }
}
