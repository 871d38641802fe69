//! A model's figures, and the bounds that a `TrainingJob` may set on them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules;

/// An annotation with the digest of a model that is to pass, whatever the gate says of it.
pub const ACCEPT: &str = "parapet.dev/accept";

/// Bounds on a model's figures.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    /// The lowest F1 that passes, as a fraction.
    #[schemars(transform = &rules::FRACTION)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_f1: Option<f64>,
    /// The largest fraction of benign requests that may be flagged.
    #[schemars(transform = &rules::FRACTION)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_false_positive_rate: Option<f64>,
}

/// A model's figures on the Dataset's test part, or on its validation part if it has no test part.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TrainingSummary {
    /// The requests that the figures are from.
    pub rows: u64,
    /// The harmonic mean of precision and recall.
    pub f1: f64,
    /// The fraction of flagged requests that are attacks.
    pub precision: f64,
    /// The fraction of attacks that are flagged.
    pub recall: f64,
    /// The fraction of benign requests that are flagged.
    pub false_positive_rate: f64,
    /// The score from which a request is flagged.
    pub threshold: f64,
    /// Whether some of the attacks behind these figures were generated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub synthetic: bool,
    /// Where the run's HTML report is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
}

impl Gate {
    /// Whether it is `gate: {}`.
    pub fn passes_all(self) -> bool {
        self == Self::default()
    }

    /// The bounds that a model with these figures misses.
    pub fn shortfalls(self, figures: &TrainingSummary) -> impl Iterator<Item = String> + use<> {
        let (f1, rate) = (figures.f1, figures.false_positive_rate);
        let low = self.min_f1.filter(|&least| f1 < least);
        let high = self.max_false_positive_rate.filter(|&most| rate > most);
        let missed = [
            low.map(|least| format!("F1 {f1:.4} is below {least:.4}")),
            high.map(|most| format!("the false positive rate {rate:.4} is above {most:.4}")),
        ];
        missed.into_iter().flatten()
    }
}
