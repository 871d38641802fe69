//! Decides whether a model may be served.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::api::{ArtifactRef, Gate, TrainingSummary};

/// A smaller change in F1 or in the false positive rate is never held against a model.
const TOLERANCE: f64 = 0.02;
/// Nor is one within this many standard errors, which matters on a small test part.
const STANDARD_ERRORS: f64 = 3.0;

/// What the store remembers of a training job.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    pub last_good: ArtifactRef,
    figures: TrainingSummary,
    /// The digests of all models that have passed, so that going back to one always works.
    passed: BTreeSet<String>,
}

impl History {
    pub fn after_passing(
        before: Option<Self>,
        model: ArtifactRef,
        figures: TrainingSummary,
    ) -> Self {
        let mut passed = before.map_or_default(|before| before.passed);
        passed.insert(model.digest.clone());
        Self {
            last_good: model,
            figures,
            passed,
        }
    }
}

/// Why the model with this digest must not be served, if there is a reason.
pub fn objection(
    digest: &str,
    figures: &TrainingSummary,
    gate: Option<Gate>,
    history: Option<&History>,
) -> Option<String> {
    if let Some(gate) = gate {
        return Some(format!(
            "the model failed spec.gate: {}",
            shortfall(figures, gate)?
        ));
    }
    let history = history.filter(|history| !history.passed.contains(digest))?;
    let shortfall = shortfall(figures, near(&history.figures, figures.rows))?;
    Some(format!(
        "the model is clearly worse than the last good one: {shortfall}; to accept it, set spec.gate"
    ))
}

/// The gate that lets through all but what is clearly worse than `good`.
fn near(good: &TrainingSummary, rows: u64) -> Gate {
    let rows = rows.min(good.rows).max(1) as f64;
    let margin = |rate: f64| TOLERANCE.max(STANDARD_ERRORS * (rate * (1.0 - rate) / rows).sqrt());
    Gate {
        min_f1: Some(good.f1 - margin(good.f1)),
        max_false_positive_rate: Some(good.false_positive_rate + margin(good.false_positive_rate)),
    }
}

fn shortfall(figures: &TrainingSummary, gate: Gate) -> Option<String> {
    let (f1, rate) = (figures.f1, figures.false_positive_rate);
    let low = gate.min_f1.filter(|&least| f1 < least);
    let high = gate.max_false_positive_rate.filter(|&most| rate > most);
    let missed = [
        low.map(|least| format!("F1 {f1:.4} is below {least:.4}")),
        high.map(|most| format!("the false positive rate {rate:.4} is above {most:.4}")),
    ];
    missed
        .into_iter()
        .flatten()
        .reduce(|first, second| format!("{first} and {second}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figures(f1: f64, false_positive_rate: f64, rows: u64) -> TrainingSummary {
        TrainingSummary {
            rows,
            f1,
            false_positive_rate,
            ..TrainingSummary::default()
        }
    }

    fn passing(before: Option<History>, digest: &str, figures: TrainingSummary) -> History {
        let model = ArtifactRef {
            url: String::new(),
            digest: digest.into(),
        };
        History::after_passing(before, model, figures)
    }

    #[test]
    fn a_given_gate_names_each_missed_bound_and_ignores_the_past() {
        let gate = Some(Gate {
            min_f1: Some(0.97),
            max_false_positive_rate: Some(0.01),
        });
        let history = passing(None, "old", figures(1.0, 0.0, 5000));
        let judge = |f1, rate| objection("old", &figures(f1, rate, 5000), gate, Some(&history));
        assert_eq!(judge(0.97, 0.01), None);
        assert_eq!(
            judge(0.9, 0.05).unwrap(),
            "the model failed spec.gate: F1 0.9000 is below 0.9700 and the false positive rate \
             0.0500 is above 0.0100"
        );
    }

    #[test]
    fn without_a_gate_only_a_clearly_worse_model_is_refused() {
        assert_eq!(
            objection("first", &figures(0.1, 0.9, 5000), None, None),
            None
        );
        let history = passing(None, "old", figures(0.95, 0.01, 5000));
        let passes = |f1, rate, rows| {
            objection("new", &figures(f1, rate, rows), None, Some(&history)).is_none()
        };
        assert!(passes(0.94, 0.02, 5000));
        assert!(!passes(0.91, 0.01, 5000));
        assert!(!passes(0.95, 0.04, 5000));
        assert!(passes(0.91, 0.01, 50), "two requests in fifty are chance");
    }

    #[test]
    fn a_model_that_passed_once_passes_after_a_better_one() {
        let weak = figures(0.8, 0.1, 5000);
        let history = passing(None, "weak", weak.clone());
        let history = passing(Some(history), "strong", figures(0.99, 0.0, 5000));
        assert_eq!(objection("weak", &weak, None, Some(&history)), None);
    }
}
