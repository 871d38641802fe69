//! What an epoch of pieces is made of, for each kind of data.

use crate::eval::threshold::{EVEN_ODDS, PLANTED_FLOOR};
use crate::model::Threshold;

/// The most examples in an epoch. Shorter epochs mine more often, at the cost of scoring.
pub const MOST_ROWS: usize = 24_000;

/// How an epoch is made up.
pub struct Plan {
    /// Of the site's benign pieces, labelled attacks, planted twins and planted attacks.
    pub shares: [f32; 4],
    pub fewest_rows: usize,
    /// Whether the rare words of labelled attacks are scrambled too. Among a few attacks, the
    /// keywords are rare words.
    pub scrambles_attacks: bool,
    /// The lowest threshold that the model may get.
    pub floor: Threshold,
    /// Nothing where they follow from the preset and the amount of data.
    pub epochs: Option<usize>,
    pub rate: Option<f32>,
}

/// Slowly and briefly, so that the model keeps what a narrow log never shows.
pub const FINE_TUNING: Plan = Plan {
    shares: [0.3, 0.05, 0.33, 0.32],
    fewest_rows: 4_096,
    scrambles_attacks: false,
    floor: PLANTED_FLOOR,
    epochs: Some(6),
    rate: Some(5e-4),
};

pub const FROM_NOTHING: Plan = Plan {
    shares: [0.18, 0.05, 0.45, 0.32],
    fewest_rows: MOST_ROWS,
    scrambles_attacks: false,
    floor: PLANTED_FLOOR,
    epochs: Some(40),
    rate: None,
};

pub const LABELLED_SET: Plan = Plan {
    shares: [0.5, 0.3, 0.1, 0.15],
    fewest_rows: 1_024,
    scrambles_attacks: true,
    floor: EVEN_ODDS,
    epochs: None,
    rate: None,
};
