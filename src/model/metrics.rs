//! How well verdicts match labels.

use serde::{Deserialize, Serialize};

/// Rates are fractions, and zero where nothing was there to count.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Metrics {
    pub rows: u64,
    pub accuracy: f64,
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
    pub mcc: f64,
    pub false_positive_rate: f64,
    pub true_positives: u64,
    pub false_positives: u64,
    pub false_negatives: u64,
    pub true_negatives: u64,
}

impl Metrics {
    /// By three standard errors of a correlation, but by no more than a few rows can show.
    pub fn is_better_than_chance(&self) -> bool {
        self.mcc >= (3.0 / (self.rows as f64).sqrt()).min(0.5)
    }

    /// From whether each request is malicious, and whether it was flagged.
    pub fn from_verdicts(verdicts: impl IntoIterator<Item = (bool, bool)>) -> Self {
        let mut counts = [[0; 2]; 2];
        for (malicious, flagged) in verdicts {
            counts[usize::from(malicious)][usize::from(flagged)] += 1;
        }
        Self::from_counts(counts)
    }

    /// From the counts of benign and of malicious requests, each as passed and flagged.
    pub fn from_counts(counts: [[u64; 2]; 2]) -> Self {
        let [
            [true_negatives, false_positives],
            [false_negatives, true_positives],
        ] = counts;
        let [[passed, false_alarms], [missed, caught]] =
            counts.map(|counts| counts.map(|count| count as f64));
        let ratio = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
        let margins = (caught + false_alarms)
            * (caught + missed)
            * (passed + false_alarms)
            * (passed + missed);
        Self {
            rows: counts.as_flattened().iter().sum(),
            accuracy: ratio(caught + passed, caught + passed + false_alarms + missed),
            precision: ratio(caught, caught + false_alarms),
            recall: ratio(caught, caught + missed),
            f1: ratio(2.0 * caught, 2.0 * caught + false_alarms + missed),
            mcc: ratio(caught * passed - false_alarms * missed, margins.sqrt()),
            false_positive_rate: ratio(false_alarms, false_alarms + passed),
            true_positives,
            false_positives,
            false_negatives,
            true_negatives,
        }
    }
}
