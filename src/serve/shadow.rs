//! A candidate model that scores the same requests after they are answered.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use axum::routing::get;
use axum::{Json, Router};

use super::backlog::{Backlog, ENTRY_BYTES, Entry};
use super::evidence::Evidence;
use super::metrics::Outcomes;
use crate::api::{ShadowCounts, ShadowReport};
use crate::detect::{Detector, Verdict};
use crate::events::{Candidate, EventWriter};
use crate::request::Parsed;

/// A shadow that falls further behind skips requests, and so never slows the model.
const WAITING_BYTES: u32 = 16 << 20;
const BATCH: usize = 64;
/// Leaves the rest of a pod's grace period for storing events.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

const AGREED: &str = "agreed";
const ONLY_MODEL: &str = "only_model";
const ONLY_SHADOW: &str = "only_shadow";
const SKIPPED: &str = "skipped";

pub struct Shadow {
    waiting: Backlog<Judged>,
    outcomes: Outcomes,
}

/// A request that the model has judged.
pub struct Judged {
    pub parsed: Parsed,
    /// Where the model flagged it.
    pub guilty_part: Option<usize>,
    /// Where events are stored, and the request is traffic.
    pub evidence: Option<Evidence>,
}

impl Shadow {
    pub fn start(
        candidate: Detector,
        outcomes: Outcomes,
        events: Option<Arc<EventWriter>>,
    ) -> Self {
        for outcome in [AGREED, ONLY_MODEL, ONLY_SHADOW, SKIPPED] {
            outcomes.add(outcome, 0);
        }
        let (waiting, mut requests) = Backlog::new(WAITING_BYTES);
        let counted = outcomes.clone();
        std::thread::spawn(move || {
            let mut batch: Vec<Entry<Judged>> = Vec::new();
            while requests.blocking_recv_many(&mut batch, BATCH) > 0 {
                let parsed = batch.iter().map(|(judged, _)| judged.parsed.clone());
                let mut verdicts = candidate
                    .judge(parsed.collect())
                    .unwrap_or_default()
                    .into_iter();
                for (judged, _room) in batch.drain(..) {
                    let verdict = verdicts.next();
                    counted.add(judged.outcome(verdict.as_ref()), 1);
                    judged.store(verdict, events.as_deref());
                }
            }
        });
        Self { waiting, outcomes }
    }

    /// Gives the request back if the shadow is too far behind.
    pub fn compare(&self, judged: Judged) -> Option<Judged> {
        let parameters = judged
            .parsed
            .parameters
            .iter()
            .map(size_of_val)
            .sum::<usize>();
        let text = judged.parsed.texts().map(str::len).sum::<usize>();
        let bytes = parameters
            + text
            + judged
                .evidence
                .as_ref()
                .map_or(ENTRY_BYTES, Evidence::bytes);
        self.waiting
            .offer(judged, bytes)
            .inspect(|_| self.outcomes.add(SKIPPED, 1))
    }

    pub async fn finish(&self) {
        if tokio::time::timeout(DRAIN_TIMEOUT, self.waiting.drained())
            .await
            .is_err()
        {
            tracing::warn!("stopping before the shadow has caught up");
        }
    }
}

impl Judged {
    fn outcome(&self, candidate: Option<&Verdict>) -> &'static str {
        match (
            self.guilty_part.is_some(),
            candidate.map(|verdict| verdict.malicious),
        ) {
            (_, None) => SKIPPED,
            (true, Some(false)) => ONLY_MODEL,
            (false, Some(true)) => ONLY_SHADOW,
            _ => AGREED,
        }
    }

    /// Stores an event if the request was unread, or if either model flagged it.
    pub fn store(self, candidate: Option<Verdict>, events: Option<&EventWriter>) {
        let (Some(mut evidence), Some(events)) = (self.evidence, events) else {
            return;
        };
        let dissent = candidate.filter(|verdict| verdict.malicious != self.guilty_part.is_some());
        let guilty_part = self
            .guilty_part
            .or(dissent.as_ref().map(|verdict| verdict.guilty_part));
        evidence.facts.candidate = dissent.map(
            |Verdict {
                 model,
                 score,
                 malicious,
                 ..
             }| Candidate {
                model,
                score,
                malicious,
            },
        );
        if guilty_part.is_some() || evidence.facts.reason.is_some() {
            events.keep(evidence.raw_event(&self.parsed, guilty_part));
        }
    }
}

/// What the operator asks during a staged rollout.
pub fn routes(outcomes: Outcomes) -> Router {
    let process = format!("{:016x}", rand::random::<u64>());
    let report = move || {
        let [agreed, newly_passed, newly_blocked] =
            [AGREED, ONLY_MODEL, ONLY_SHADOW].map(|outcome| outcomes.get(outcome));
        let counts = ShadowCounts {
            requests: agreed + newly_passed + newly_blocked,
            newly_blocked,
            newly_passed,
        };
        ready(Json(ShadowReport {
            process: process.clone(),
            counts,
        }))
    };
    Router::new().route("/progress", get(report))
}
