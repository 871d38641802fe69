//! How long and how fast to train.

use super::plan::Plan;
use crate::settings::{Preset, TrainingSettings};

/// The paper's (section 4.1).
const BATCH: usize = 32;
/// Single pieces are cheaper than whole requests.
const BATCH_OF_PIECES: usize = 64;
/// The default epochs, times the root of the steps in one: four times the data takes twice as long.
const EFFORT: f32 = 300.0;
/// BERT's.
const DROPOUT: f32 = 0.1;
/// The share of the steps, as in `RoBERTa`'s fine-tuning.
const WARM_UP: f32 = 0.06;

#[derive(Clone, Copy)]
pub struct Recipe {
    pub batch: usize,
    pub dropout: f32,
    /// Whether to train as the paper does, without Parapet's additions.
    pub follows_paper: bool,
    /// Whether the epoch that did best in validation is kept, rather than the last.
    pub keeps_best: bool,
    rate: f32,
    epochs: Option<usize>,
    /// Limits on the number of epochs, where none is given.
    most_steps: usize,
    most_epochs: usize,
}

impl Recipe {
    /// `pretrained_width` is that of the widest pretrained encoder, if there is one.
    pub fn new(
        preset: Preset,
        pretrained_width: Option<usize>,
        settings: &TrainingSettings,
    ) -> Self {
        let (rate, most_steps, most_epochs) = match (preset, pretrained_width) {
            // WADBERT, section 4.1.
            (Preset::Paper, Some(_)) => (2e-5, usize::MAX, 10),
            // That rate only fine-tunes. This is the one that BERT itself was trained at.
            (Preset::Paper, None) => (1e-4, usize::MAX, 10),
            // Slowly enough to keep what the encoder knows: 5e-5 for BERT-base.
            (Preset::Small, Some(width)) => (0.04 / width as f32, 4_000, 10),
            (Preset::Small, None) => (2e-3, usize::MAX, 40),
        };
        Self {
            batch: settings.batch_size.map_or(BATCH, |size| size as usize),
            dropout: DROPOUT,
            rate: settings.learning_rate.map_or(rate, |rate| rate as f32),
            epochs: settings.epochs.map(|epochs| epochs as usize),
            follows_paper: preset == Preset::Paper,
            keeps_best: true,
            most_steps,
            most_epochs,
        }
    }

    /// The same recipe for a sampler with this plan, in all that the settings leave open.
    pub(super) fn for_pieces(self, plan: &Plan, settings: &TrainingSettings) -> Self {
        let rate = plan.rate.filter(|_| settings.learning_rate.is_none());
        Self {
            batch: settings
                .batch_size
                .map_or(BATCH_OF_PIECES, |size| size as usize),
            rate: rate.map_or(self.rate, |rate| rate.min(self.rate)),
            epochs: self.epochs.or(plan.epochs),
            // F1 on planted attacks says little about the rare false positive.
            keeps_best: plan.epochs.is_none(),
            ..self
        }
    }

    /// A short phase after the main one, which keeps its last epoch.
    pub(super) fn for_correction(self) -> Self {
        Self {
            epochs: Some(2),
            keeps_best: false,
            ..self
        }
    }

    /// The same recipe, with at most about this many steps unless the epochs were given.
    pub fn within(self, steps: usize) -> Self {
        Self {
            most_steps: self.most_steps.min(steps),
            ..self
        }
    }

    pub(super) fn epochs(&self, steps_in_epoch: usize) -> usize {
        let usual = (EFFORT / (steps_in_epoch as f32).sqrt()).ceil() as usize;
        let most = self
            .most_steps
            .div_ceil(steps_in_epoch)
            .min(self.most_epochs);
        self.epochs.unwrap_or(if self.follows_paper {
            most
        } else {
            usual.min(most)
        })
    }

    /// A linear warm-up, then a linear decay to zero.
    pub(super) fn rate_at(&self, step: usize, steps: usize) -> f32 {
        let done = (step as f32 + 0.5) / steps as f32;
        self.rate * (done / WARM_UP).min((1.0 - done) / (1.0 - WARM_UP))
    }
}
