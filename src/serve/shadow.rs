//! A candidate model that scores the same requests after they are answered.

use tokio::sync::mpsc;

use super::metrics::Outcomes;
use super::upload::LIGHT_BYTES;
use crate::detect::{Detector, Verdict};
use crate::request::Parsed;

/// A shadow that falls further behind skips requests, and so never slows the model.
const WAITING: usize = 2048;
const BATCH: usize = 64;

pub struct Shadow {
    /// Each request, and whether the model flagged it.
    waiting: mpsc::Sender<(Parsed, bool)>,
    outcomes: Outcomes,
}

impl Shadow {
    pub fn start(candidate: Detector, outcomes: Outcomes) -> Self {
        for outcome in ["agreed", "only_model", "only_shadow", "skipped"] {
            outcomes.add(outcome, 0);
        }
        let (waiting, mut requests) = mpsc::channel(WAITING);
        let counted = outcomes.clone();
        std::thread::spawn(move || {
            let mut batch = Vec::new();
            while requests.blocking_recv_many(&mut batch, BATCH) > 0 {
                let (parsed, flagged): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
                let verdicts = candidate.judge(parsed).unwrap_or_default();
                counted.add("skipped", flagged.len() - verdicts.len());
                for (verdict, by_model) in verdicts.iter().zip(flagged) {
                    let outcome = match (by_model, verdict.malicious) {
                        (true, false) => "only_model",
                        (false, true) => "only_shadow",
                        _ => "agreed",
                    };
                    counted.add(outcome, 1);
                }
            }
        });
        Self { waiting, outcomes }
    }

    pub fn compare(&self, requests: Vec<Parsed>, verdicts: &[Verdict]) {
        for (parsed, verdict) in requests.into_iter().zip(verdicts) {
            let sizes = parsed
                .parameters
                .iter()
                .map(|found| size_of_val(found) + found.name.len() + found.value.len());
            let is_light = parsed.url.len() + sizes.sum::<usize>() <= LIGHT_BYTES;
            if !is_light || self.waiting.try_send((parsed, verdict.malicious)).is_err() {
                self.outcomes.add("skipped", 1);
            }
        }
    }
}
