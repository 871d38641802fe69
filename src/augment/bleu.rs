//! Corpus BLEU (Papineni et al., 2002), with one reference for each candidate.

use foldhash::HashMap;

/// BLEU-4, as the paper reports it.
const ORDERS: usize = 4;

/// From each candidate's words and its reference's. Zero if there are none.
pub fn bleu(pairs: impl Iterator<Item = [Vec<String>; 2]>) -> f64 {
    let (mut matched, mut total, mut lengths) = ([0; ORDERS], [0; ORDERS], [0; 2]);
    for [candidate, reference] in pairs {
        lengths = [lengths[0] + candidate.len(), lengths[1] + reference.len()];
        for order in 0..ORDERS {
            let mut unused = HashMap::<&[String], usize>::default();
            for gram in reference.windows(order + 1) {
                *unused.entry(gram).or_default() += 1;
            }
            for gram in candidate.windows(order + 1) {
                total[order] += 1_usize;
                if let Some(count @ 1..) = unused.get_mut(gram) {
                    *count -= 1;
                    matched[order] += 1_usize;
                }
            }
        }
    }
    if matched.contains(&0) {
        return 0.0;
    }
    let precision: f64 = matched
        .iter()
        .zip(total)
        .map(|(&matched, total)| (matched as f64 / total as f64).ln())
        .sum();
    let brevity = (1.0 - lengths[1] as f64 / lengths[0] as f64).min(0.0);
    (precision / ORDERS as f64 + brevity).exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(candidate: &str, reference: &str) -> f64 {
        bleu(
            [[candidate, reference].map(|text| text.split(' ').map(String::from).collect())]
                .into_iter(),
        )
    }

    #[test]
    fn matches_a_worked_example() {
        let expected = (4.0 / 5.0 * 3.0 / 4.0 * 2.0 / 3.0 * 1.0 / 2.0_f64).powf(0.25);
        assert!((score("a b c d x", "a b c d e") - expected).abs() < 1e-12);
        assert!((score("a b c d", "a b c d e") - (-0.25_f64).exp()).abs() < 1e-12);
    }
}
