//! Exact one-sided bounds on a rate, after Clopper and Pearson.

/// The chance that a bound is wrong.
pub const RISK: f64 = 0.05;

/// The probability of at most 0, 1, 2 and so on of `trials`, each of which has this rate.
pub fn cumulative(trials: usize, rate: f64) -> impl Iterator<Item = f64> {
    let rate = rate.clamp(f64::MIN_POSITIVE, 1.0_f64.next_down());
    let log_odds = (rate / (1.0 - rate)).ln();
    // In logarithms, since the first terms underflow with many trials.
    let first = trials as f64 * (-rate).ln_1p();
    (0..=trials).scan((first, 0.0), move |(log_term, sum), count| {
        *sum += f64::exp(*log_term);
        *log_term += log_odds + ((trials - count) as f64 / (count + 1) as f64).ln();
        Some(*sum)
    })
}

/// The highest rate that could well have given as few as `count` in `trials`.
pub fn upper_bound(count: usize, trials: usize) -> f64 {
    let (mut low, mut high) = (0.0_f64, 1.0);
    for _ in 0..40 {
        let middle = low.midpoint(high);
        let is_plausible = cumulative(trials, middle)
            .nth(count)
            .is_none_or(|chance| chance > RISK);
        *(if is_plausible { &mut low } else { &mut high }) = middle;
    }
    high
}

/// The chance of at least `count` in `trials`, each of which has this rate.
pub fn at_least(count: usize, trials: usize, rate: f64) -> f64 {
    let below = count
        .checked_sub(1)
        .and_then(|most| cumulative(trials, rate).nth(most));
    1.0 - below.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first is the rule of three, and the others are from tables of the beta distribution.
    #[test]
    fn the_bounds_are_the_published_ones() {
        for (count, trials, bound) in [
            (0, 3000, 0.000_998),
            (1, 100, 0.046_560),
            (5, 20, 0.455_582),
        ] {
            assert!(
                (upper_bound(count, trials) - bound).abs() < 1e-6,
                "{count} of {trials}"
            );
        }
    }
}
