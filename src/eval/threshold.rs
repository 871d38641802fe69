//! The threshold, from a budget of false positives on real requests that were held back.

use super::{Scored, binomial};
use crate::model::{Basis, Calibration, Threshold};

/// The default fraction of ordinary requests that may be flagged.
const BUDGET: f64 = 0.001;
/// For `ood`, of requests that are new to the model. Most of a site's traffic is not.
pub const OOD_BUDGET: f64 = 0.02;
/// The default budget may cost this share of the attacks that the floor catches. Beyond it, the
/// benign requests at the top are more likely attacks that nobody labelled.
const MOST_RECALL_LOST: f64 = 0.02;

/// How many logits a threshold keeps from the request that decided it. Many requests may share that
/// one's strongest piece, and another kind of CPU rounds its score differently.
const CLEARANCE: f32 = 0.05;

/// The floor for labelled data, whose labels say where the line is.
pub const EVEN_ODDS: Threshold = Threshold(0.0);
/// The floor where attacks were planted. They were half of all that the model saw, and are rare in
/// traffic. A site's log is also narrower than its next day, so it must not take a threshold lower.
pub const PLANTED_FLOOR: Threshold = Threshold(2.0);

/// `scored` has no generated benign rows, and no attack among its cases is given up. Without a floor, the budget is spent in full.
pub fn choose(
    scored: &[Scored],
    target: Option<f64>,
    floor: Option<Threshold>,
) -> (Threshold, Calibration) {
    let descending = |is_malicious| {
        // No threshold lets an unread request pass.
        let rows = scored
            .iter()
            .filter(|row| row.is_malicious == is_malicious && !row.is_unread && !row.is_case);
        let mut logits: Vec<f32> = rows.map(|row| row.logit).collect();
        logits.sort_unstable_by(|a, b| b.total_cmp(a));
        logits
    };
    let (benign, budget) = (descending(false), target.unwrap_or(BUDGET));
    let observed = (budget * benign.len() as f64) as usize;
    let allowed = match (floor, target, vouched_for(benign.len(), budget)) {
        (None, ..) | (_, Some(_), None) => observed,
        (.., Some(count)) => count,
        (_, None, None) => within_chance(benign.len(), budget),
    };
    let needed = benign
        .get(allowed)
        .map_or(f32::MIN, |logit| logit.next_up());

    let lowest = floor.map_or(f32::MIN, |floor| floor.0);
    let mut caught = descending(true);
    caught.retain(|&logit| logit >= lowest);
    let spared = (MOST_RECALL_LOST * caught.len() as f64) as usize;
    let ceiling = caught.iter().nth_back(spared).filter(|_| target.is_none());
    let cases = scored
        .iter()
        .filter(|row| row.is_case && row.is_malicious && row.logit >= lowest);
    let ceiling = cases
        .map(|row| row.logit)
        .chain(ceiling.copied())
        .fold(f32::INFINITY, f32::min);
    let (logit, basis) = if needed <= lowest {
        (lowest, Basis::Floor)
    } else if needed > ceiling {
        (lowest.max(ceiling - CLEARANCE), Basis::Recall)
    } else {
        (
            needed.midpoint(ceiling).min(needed + CLEARANCE),
            Basis::Budget,
        )
    };
    let flagged = benign.partition_point(|&benign| benign >= logit);
    let calibration = Calibration {
        budget,
        requests: benign.len() as u64,
        flagged: flagged as u64,
        upper_bound: binomial::upper_bound(flagged, benign.len()),
        basis,
    };
    (Threshold(logit), calibration)
}

/// The most flagged requests that still show the rate to be within the budget, if any number does.
fn vouched_for(requests: usize, budget: f64) -> Option<usize> {
    let chances = binomial::cumulative(requests, budget);
    chances
        .take_while(|&chance| chance <= binomial::RISK)
        .count()
        .checked_sub(1)
}

/// The most flagged requests that do not yet show the rate to be over the budget.
fn within_chance(requests: usize, budget: f64) -> usize {
    let chances = binomial::cumulative(requests, budget);
    chances
        .take_while(|&chance| chance < 1.0 - binomial::RISK)
        .count()
}

/// What decided a threshold and what it vouches for, in a few sentences.
pub fn explain(calibration: &Calibration) -> String {
    let &Calibration {
        budget,
        requests,
        flagged,
        upper_bound,
        basis,
    } = calibration;
    let percent = |rate: f64| format!("{}%", (rate * 1e5).round() / 1e3);
    let decided = match basis {
        Basis::Floor => "The safe floor decided the threshold".into(),
        Basis::Budget => format!("The budget of {} decided the threshold", percent(budget)),
        Basis::Recall => format!(
            "The threshold stops short of the budget of {}, which would let many attacks, or a checked one, pass",
            percent(budget)
        ),
    };
    let needed = (binomial::RISK.ln() / (-budget).ln_1p()).ceil();
    let advice = if (requests as f64) < needed && needed.is_finite() {
        format!(
            " To vouch for {} takes {needed} held-back requests.",
            percent(budget)
        )
    } else {
        String::new()
    };
    format!(
        "{decided}. It flags {flagged} of {requests} real held-back requests, so with 95% confidence at most {} of such traffic.{advice}",
        percent(upper_bound)
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// `odd` benign requests at logits from 5 up, the rest at -5, and 100 attacks at `attacks`.
    fn scored(benign: usize, odd: usize, attacks: f32) -> Vec<Scored> {
        let logits = (0..benign).map(|index| {
            if index < odd {
                5.0 + index as f32
            } else {
                -5.0
            }
        });
        logits
            .map(|logit| row(logit, false))
            .chain([row(attacks, true); 100])
            .collect()
    }

    fn by_default(scored: &[Scored]) -> (u64, Basis) {
        let (_, calibration) = choose(scored, None, Some(PLANTED_FLOOR));
        (calibration.flagged, calibration.basis)
    }

    #[test]
    fn a_narrow_log_cannot_lower_the_threshold_and_little_data_raises_it_only_on_evidence() {
        let (threshold, _) = choose(&scored(50_000, 0, 40.0), Some(0.5), Some(PLANTED_FLOOR));
        assert_eq!(threshold, PLANTED_FLOOR);
        assert_eq!(by_default(&scored(500, 2, 40.0)), (2, Basis::Floor));
        assert_eq!(by_default(&scored(500, 9, 40.0)), (2, Basis::Budget));
    }

    #[test]
    fn enough_requests_vouch_for_the_budget_also_where_probabilities_are_all_one() {
        let (threshold, calibration) = choose(&scored(10_000, 20, 40.0), None, Some(PLANTED_FLOOR));
        assert_eq!((calibration.flagged, calibration.basis), (4, Basis::Budget));
        assert!(calibration.upper_bound <= BUDGET && threshold.0 > 17.0);
    }

    #[test]
    fn an_unlabelled_attack_does_not_blind_the_model_unless_a_target_says_so() {
        let scored = scored(3000, 1, 4.0);
        assert_eq!(by_default(&scored), (1, Basis::Recall));
        assert_eq!(
            choose(&scored, Some(BUDGET), Some(PLANTED_FLOOR)).1.flagged,
            0
        );
    }

    fn row(logit: f32, is_malicious: bool) -> Scored {
        Scored {
            logit,
            is_malicious,
            is_unread: false,
            is_case: false,
        }
    }

    fn with(mut scored: Vec<Scored>, count: usize, row: Scored) -> (f32, Calibration) {
        scored.extend(std::iter::repeat_n(row, count));
        let (threshold, calibration) = choose(&scored, None, Some(PLANTED_FLOOR));
        (threshold.0, calibration)
    }

    #[test]
    fn unread_requests_and_ordinary_cases_are_not_counted_as_traffic() {
        let traffic = || scored(3000, 1, 40.0);
        let alone = with(traffic(), 0, row(0.0, false));
        for logit in [3.0, 30.0] {
            let unread = Scored {
                is_unread: true,
                ..row(logit, false)
            };
            let case = Scored {
                is_case: true,
                ..row(logit, false)
            };
            assert_eq!(with(traffic(), 10, unread), alone);
            assert_eq!(with(traffic(), 10, case), alone);
        }
    }

    #[test]
    fn the_budget_may_cost_a_few_attacks_but_no_checked_one() {
        let traffic = || scored(3000, 1, 40.0);
        let decided = |count, row| {
            let (threshold, calibration) = with(traffic(), count, row);
            (threshold.round(), calibration.basis)
        };
        let case = |logit| Scored {
            is_case: true,
            ..row(logit, true)
        };
        assert_eq!(decided(2, row(3.0, true)), (5.0, Basis::Budget));
        assert_eq!(decided(5, row(3.0, true)), (3.0, Basis::Recall));
        assert_eq!(decided(1, case(3.0)), (3.0, Basis::Recall));
        // What the floor already misses does not pull the threshold under it.
        assert_eq!(decided(50, row(-1.0, true)), (5.0, Basis::Budget));
        assert_eq!(decided(1, case(-1.0)), (5.0, Basis::Budget));
    }

    #[test]
    fn rounding_changes_no_verdict_of_the_requests_that_decided_the_threshold() {
        // Ordinary requests that share a piece, and then attacks that do, far apart and close.
        for attacks in [40.0, 5.02, 4.0] {
            let mut rows = scored(3000, 0, attacks);
            rows.extend([row(5.0, false); 300]);
            let (threshold, _) = choose(&rows, None, Some(PLANTED_FLOOR));
            assert!(threshold.flags(attacks - 0.005), "{attacks}");
            assert_eq!(threshold.flags(5.005), attacks < 5.0);
        }
    }

    #[test]
    fn a_request_right_at_the_threshold_is_flagged_and_little_data_is_said_to_be_little() {
        let (_, calibration) = with(scored(499, 0, 40.0), 1, row(PLANTED_FLOOR.0, false));
        assert_eq!(calibration.flagged, 1);
        assert!(
            explain(&calibration).ends_with("To vouch for 0.1% takes 2995 held-back requests.")
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_target_is_always_kept(rows in prop::collection::vec((-9..9_i8, any::<bool>()), 1..200), target in 0.0..=1.0, has_floor: bool) {
            let scored: Vec<_> = rows.iter().map(|&(logit, is_malicious)| row(logit.into(), is_malicious)).collect();
            let (threshold, _) = choose(&scored, Some(target), has_floor.then_some(EVEN_ODDS));
            prop_assert!(crate::eval::metrics(&scored, threshold).false_positive_rate <= target);
            prop_assert!(!has_floor || threshold >= EVEN_ODDS);
        }
    }
}
