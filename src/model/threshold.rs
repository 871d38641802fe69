//! The score from which a request is flagged.

use serde::{Deserialize, Serialize};

/// Beyond this on either side, an `f32` probability is 0 or 1.
const FARTHEST_LOGIT: f32 = 128.0;

/// A logit, since probabilities all round to 1 from 17 on.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, PartialOrd, Serialize)]
pub struct Threshold(pub f32);

pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

impl Threshold {
    /// Flags just the scores that are at least this probability.
    pub fn from_probability(probability: f32) -> Self {
        let (mut passed, mut flagged) = (-FARTHEST_LOGIT, FARTHEST_LOGIT);
        if sigmoid(passed) >= probability {
            return Self(f32::MIN);
        }
        if sigmoid(flagged) < probability {
            return Self(f32::MAX);
        }
        // Bisection, since the inverse function would round differently.
        while passed.next_up() < flagged {
            let middle = passed.midpoint(flagged);
            *(if sigmoid(middle) >= probability {
                &mut flagged
            } else {
                &mut passed
            }) = middle;
        }
        Self(flagged)
    }

    pub fn probability(self) -> f32 {
        sigmoid(self.0)
    }

    pub fn flags(self, logit: f32) -> bool {
        logit >= self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_flags_the_same_scores_as_its_probability() {
        for probability in [0.0, 1e-9, 0.3, 0.5, 0.9999, 1.0, 1.0_f32.next_up()] {
            let threshold = Threshold::from_probability(probability);
            let near =
                [threshold.0.next_down(), threshold.0].map(|logit| logit.clamp(-200.0, 200.0));
            for logit in [-200.0, -1.0, 0.0, 9.0, 200.0].into_iter().chain(near) {
                assert_eq!(
                    threshold.flags(logit),
                    sigmoid(logit) >= probability,
                    "{probability} {logit}"
                );
            }
        }
    }
}
