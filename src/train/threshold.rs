//! Choosing the score from which a request is flagged.

use crate::model::Metrics;

const EVEN: f32 = 0.5;

/// The lowest threshold that keeps to a false-positive rate. Without a rate, the one with the best
/// F1 if it is clearly better than an even chance.
/// `scored` holds each request's score and whether it is an attack.
pub fn choose(scored: &[(f32, bool)], false_positive_rate: Option<f64>) -> f32 {
    let best = best(scored, false_positive_rate);
    if false_positive_rate.is_some() || beats_an_even_chance(scored, best) {
        best
    } else {
        EVEN
    }
}

fn best(scored: &[(f32, bool)], false_positive_rate: Option<f64>) -> f32 {
    let mut scored = scored.to_vec();
    scored.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let attacks = scored.iter().filter(|(_, malicious)| *malicious).count() as u64;
    let mut counts = [[scored.len() as u64 - attacks, 0], [attacks, 0]];

    // Each gap between neighbouring scores, from the top, with what a threshold in it would give.
    let (mut gaps, mut above) = (Vec::new(), 1.0);
    for equals in scored.chunk_by(|a, b| a.0.total_cmp(&b.0).is_eq()) {
        gaps.push((equals[0].0, above, Metrics::from_counts(counts)));
        above = equals[0].0;
        for &(_, malicious) in equals {
            counts[usize::from(malicious)][0] -= 1;
            counts[usize::from(malicious)][1] += 1;
        }
    }
    gaps.push((0.0, above, Metrics::from_counts(counts)));

    let chosen = match false_positive_rate {
        Some(target) => gaps.iter().rfind(|gap| gap.2.false_positive_rate <= target),
        // Of equals the last wins, and the highest threshold flags the fewest.
        None => gaps.iter().rev().max_by(|a, b| a.2.f1.total_cmp(&b.2.f1)),
    };
    chosen.map_or(EVEN, |&(below, above, _)| within(below, above))
}

/// Whether a threshold mends more verdicts than it spoils, by over two standard errors. The very
/// best one often owes its place to a single odd request, and then does worse on new traffic.
fn beats_an_even_chance(scored: &[(f32, bool)], threshold: f32) -> bool {
    let changed = scored
        .iter()
        .filter(|&&(score, _)| (score >= threshold) != (score >= EVEN));
    let gains: Vec<f32> = changed
        .map(|&(score, malicious)| {
            if (score >= threshold) == malicious {
                1.0
            } else {
                -1.0
            }
        })
        .collect();
    gains.iter().sum::<f32>() > 2.0 * (gains.len() as f32).sqrt()
}

/// A threshold over `below` and at most `above`: an even chance if that fits, else their middle.
fn within(below: f32, above: f32) -> f32 {
    if below < EVEN && EVEN <= above {
        EVEN
    } else {
        below.midpoint(above).max(below.next_up())
    }
}

pub fn metrics_at(scored: &[(f32, bool)], threshold: f32) -> Metrics {
    Metrics::from_verdicts(
        scored
            .iter()
            .map(|&(score, malicious)| (malicious, score >= threshold)),
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_other_threshold_does_better(tenths in prop::collection::vec((0..=10_u8, any::<bool>()), 1..30), target in 0.0..1.0) {
            let scored: Vec<_> = tenths.iter().map(|&(tenths, malicious)| (f32::from(tenths) / 10.0, malicious)).collect();
            let best = metrics_at(&scored, best(&scored, None));
            let bounded = metrics_at(&scored, choose(&scored, Some(target)));
            prop_assert!(bounded.false_positive_rate <= target);
            for other in scored.iter().filter(|other| other.0 > 0.0).map(|other| metrics_at(&scored, other.0)) {
                prop_assert!(other.f1 <= best.f1 || scored.iter().any(|other| other.0 == 0.0));
                prop_assert!(other.false_positive_rate > target || other.recall <= bounded.recall);
            }
        }
    }

    #[test]
    fn one_odd_request_does_not_move_the_threshold_but_many_do() {
        let with_odd = |count| {
            choose(
                &[vec![(0.01, false), (0.99, true)], vec![(0.9, false); count]].concat(),
                None,
            )
        };
        assert_eq!(
            [0, 1].map(|count| with_odd(count).to_bits()),
            [EVEN.to_bits(); 2]
        );
        assert!((0.91..0.99).contains(&with_odd(10)));
    }
}
