//! What speaks against serving a candidate in place of another model.
//!
//! Each loss must be both large enough to matter and too large for chance. The test is the sign
//! test on the rows where the two models differ.

use super::binomial::{self, at_least};
use super::compare::{Comparison, Kind, Tally};
use crate::model::Basis;

/// A dozen tests are made of each refresh, and a sound one must pass them all.
const SIGNIFICANCE: f64 = 0.001;
/// The share of one class that may be lost. Another seed moves it by a few points.
const CLASS_LOSS: f64 = 0.1;
/// The same, of all the data's attacks together.
const TOTAL_LOSS: f64 = 0.02;
const EXAMPLES: usize = 2;

impl Comparison<'_> {
    /// What is wrong with the candidate by itself.
    pub fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        let cases = self.total(|kind| *kind == Kind::Case);
        if cases.wrong > 0 {
            faults.push(format!(
                "the model gets {} of {} cases wrong{}",
                cases.wrong,
                cases.rows,
                self.examples(|kind| *kind == Kind::Case)
            ));
        }
        let (metrics, ordinary) = (&self.candidate.metrics, self.distinct_ordinary);
        let is_from_budget = metrics
            .calibration
            .is_some_and(|calibration| calibration.basis == Basis::Budget);
        if is_from_budget && self.is_over(metrics.promised_rate()) {
            faults.push(format!(
                "the model flags {} of {} ordinary requests, clearly more than the {:.2}% that its budget allows{}",
                ordinary.flagged, ordinary.rows, 100.0 * metrics.promised_rate(), self.examples(|kind| *kind == Kind::Ordinary)
            ));
        }
        faults
    }

    /// Where the candidate is clearly worse than the baseline.
    pub fn losses(&self) -> Vec<String> {
        let mut losses = Vec::new();
        let mut lose =
            |name: &dyn std::fmt::Display, tally: Tally, wanted: &dyn Fn(&Kind) -> bool| {
                losses.push(format!(
                    "it newly passes {} of {} {name}{}",
                    tally.newly_passed,
                    tally.rows,
                    self.examples(wanted)
                ));
            };
        let mut classes: Vec<_> = self.tallies.iter().collect();
        classes.sort_by_key(|(kind, _)| !kind.is_textbook());
        for (kind, &tally) in classes {
            let is_lost = match kind {
                _ if kind.is_textbook() => tally.surely_lost > 0,
                Kind::BuiltIn(_) | Kind::Attack(Some(_)) => tally.has_lost(CLASS_LOSS),
                _ => false,
            };
            if is_lost {
                lose(kind, tally, &|other| other == kind);
            }
        }
        let is_attack = |kind: &Kind| matches!(kind, Kind::Attack(_));
        if self.total(is_attack).has_lost(TOTAL_LOSS) {
            lose(&"attacks", self.total(is_attack), &is_attack);
        }
        let ordinary = self.distinct_ordinary;
        let budget = self
            .candidate
            .metrics
            .calibration
            .map_or(0.0, |calibration| calibration.budget);
        if is_beyond_chance(ordinary.newly_flagged, ordinary.newly_passed) && self.is_over(budget) {
            losses.push(format!(
                "it newly flags {} of {} ordinary requests{}",
                ordinary.newly_flagged,
                ordinary.rows,
                self.examples(|kind| *kind == Kind::Ordinary)
            ));
        }
        losses
    }

    /// Whether the candidate makes no more mistakes of either sort than the baseline.
    pub fn is_no_worse(&self) -> bool {
        let attacks = self.total(|kind| matches!(kind, Kind::Attack(_)));
        let built_in = self.total(|kind| matches!(kind, Kind::BuiltIn(_)));
        let ordinary = self.distinct_ordinary;
        [attacks, built_in]
            .iter()
            .all(|tally| tally.newly_passed <= tally.newly_flagged)
            && ordinary.newly_flagged <= ordinary.newly_passed
    }

    /// Whether the lower confidence bound of the false-positive rate is above this one.
    fn is_over(&self, rate: f64) -> bool {
        at_least(
            self.distinct_ordinary.flagged,
            self.distinct_ordinary.rows,
            rate,
        ) < binomial::RISK
    }

    fn examples(&self, wanted: impl Fn(&Kind) -> bool) -> String {
        let mistakes = self
            .changes
            .iter()
            .filter(|change| change.is_wrong && wanted(&change.kind));
        let examples: Vec<_> = mistakes.take(EXAMPLES).map(ToString::to_string).collect();
        if examples.is_empty() {
            String::new()
        } else {
            format!(", such as {}", examples.join(" and "))
        }
    }
}

impl Tally {
    fn has_lost(self, share: f64) -> bool {
        self.newly_passed.saturating_sub(self.newly_flagged) as f64 > share * self.rows as f64
            && is_beyond_chance(self.newly_passed, self.newly_flagged)
    }
}

fn is_beyond_chance(worse: usize, better: usize) -> bool {
    at_least(worse, worse + better, 0.5) < SIGNIFICANCE
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dataset::{Label, Record};
    use crate::eval::probes::TEXTBOOK_CLASS;
    use crate::model::{Bundle, Calibration, builtin};
    use crate::nn::Device;
    use crate::progress::Progress;
    use crate::request::Request;

    /// The general model, with its threshold moved by some logits.
    fn shifted(logits: f32, basis: Basis) -> Bundle {
        let mut bundle = Bundle::from_files(&builtin().files, &Device::Cpu).unwrap();
        bundle.threshold.0 += logits;
        bundle.metrics.calibration = Some(Calibration {
            budget: 0.001,
            requests: 5000,
            flagged: 0,
            upper_bound: 0.001,
            basis,
        });
        bundle
    }

    /// What is said of a candidate whose counts are these, whatever the models.
    fn objections(basis: Basis, ordinary: Tally, attacks: Tally) -> String {
        let bundle = shifted(0.0, basis);
        let mut comparison = Comparison::empty(&bundle, &bundle);
        comparison.distinct_ordinary = ordinary;
        comparison.tallies.insert(Kind::Attack(None), attacks);
        [comparison.faults(), comparison.losses()]
            .concat()
            .join("; ")
    }

    fn tally(rows: usize, flagged: usize, newly_flagged: usize, newly_passed: usize) -> Tally {
        Tally {
            rows,
            flagged,
            newly_flagged,
            newly_passed,
            ..Tally::default()
        }
    }

    #[test]
    fn false_positives_may_move_by_chance_but_not_double_or_leave_the_budget() {
        let judge = |basis, ordinary| objections(basis, ordinary, Tally::default());
        assert_eq!(judge(Basis::Budget, tally(5000, 8, 5, 1)), "");
        assert!(judge(Basis::Budget, tally(5000, 12, 0, 0)).contains("flags 12 of 5000"));
        assert_eq!(judge(Basis::Recall, tally(5000, 55, 12, 7)), "");
        assert!(judge(Basis::Recall, tally(5000, 100, 50, 0)).contains("newly flags 50 of 5000"));
        assert_eq!(
            judge(Basis::Floor, tally(50_000, 30, 25, 0)),
            "",
            "within the budget"
        );
    }

    #[test]
    fn a_loss_of_attacks_counts_if_it_is_both_large_and_beyond_chance() {
        let judge = |attacks| objections(Basis::Floor, Tally::default(), attacks);
        assert_eq!(judge(tally(50, 42, 0, 7)), "");
        assert_eq!(judge(tally(5000, 4900, 0, 90)), "");
        assert!(judge(tally(5000, 4800, 10, 150)).contains("newly passes 150 of 5000 attacks"));
    }

    #[test]
    fn a_model_that_has_gone_blind_is_refused_on_the_built_in_attacks_alone() {
        let (good, similar, blind) = (
            shifted(0.0, Basis::Floor),
            shifted(0.3, Basis::Floor),
            shifted(30.0, Basis::Floor),
        );
        assert_eq!(Comparison::new(&similar, &good).unwrap().losses(), [""; 0]);
        let comparison = Comparison::new(&blind, &good).unwrap();
        let losses = comparison.losses();
        assert!(
            losses[0].contains("GET /.env") && losses.len() > 10,
            "{losses:?}"
        );
        assert!(!comparison.is_no_worse() && Comparison::new(&good, &blind).unwrap().is_no_worse());
    }

    #[test]
    fn one_wrong_case_is_a_fault_and_is_named_without_its_values() {
        let bundle = shifted(0.0, Basis::Floor);
        let mut comparison = Comparison::empty(&bundle, &bundle);
        let request = Request::new("GET", "/find?q=1'+union+select+hunter2,2+from+users--");
        let case = Record {
            case: Some(Box::default()),
            ..Record::labelled(request, Label::Benign)
        };
        comparison.add(&[&case], &[], &Progress::default()).unwrap();
        assert_eq!(
            comparison.faults(),
            ["the model gets 1 of 1 cases wrong, such as GET /find (q)"]
        );
    }

    fn with_tally(bundle: &Bundle, kind: Kind, tally: Tally) -> Comparison<'_> {
        let mut comparison = Comparison::empty(bundle, bundle);
        comparison.tallies.insert(kind, tally);
        comparison
    }

    #[test]
    fn a_class_may_lose_a_tenth_and_the_textbook_attacks_none_that_was_sure() {
        let bundle = shifted(0.0, Basis::Floor);
        let losses = |kind, tally| with_tally(&bundle, kind, tally).losses().join("; ");
        for class in [
            Kind::Attack(Some("xss".into())),
            Kind::BuiltIn("xss".into()),
        ] {
            let named = format!("of 1000 {class}");
            let is_lost = |tally| losses(class.clone(), tally).contains(&named);
            assert!(is_lost(tally(1000, 850, 0, 150)));
            assert!(!is_lost(tally(1000, 920, 0, 80)));
            assert!(
                !is_lost(tally(1000, 800, 70, 150)),
                "gains make up for losses"
            );
        }
        let textbook = || Kind::BuiltIn(TEXTBOOK_CLASS.into());
        let narrowly = tally(20, 19, 0, 1);
        assert_eq!(losses(textbook(), narrowly), "");
        assert!(
            losses(
                textbook(),
                Tally {
                    surely_lost: 1,
                    ..narrowly
                }
            )
            .contains("1 of 20")
        );
    }

    #[test]
    fn a_model_is_no_worse_only_if_it_adds_no_mistakes_of_any_kind() {
        let bundle = shifted(0.0, Basis::Floor);
        for kind in [Kind::Attack(None), Kind::BuiltIn("xss".into())] {
            assert!(with_tally(&bundle, kind.clone(), tally(10, 9, 1, 1)).is_no_worse());
            assert!(!with_tally(&bundle, kind, tally(10, 9, 0, 1)).is_no_worse());
        }
        let mut noisier = Comparison::empty(&bundle, &bundle);
        noisier.distinct_ordinary = tally(10, 1, 1, 0);
        assert!(!noisier.is_no_worse());
    }

    #[test]
    fn examples_are_mistakes_and_not_improvements() {
        let (bundle, blind) = (shifted(0.0, Basis::Floor), shifted(30.0, Basis::Floor));
        let mut comparison = Comparison::empty(&bundle, &blind);
        let attack = Record::labelled(
            Request::new("GET", "/find?q=1'+union+select+1,2--"),
            Label::Malicious,
        );
        comparison
            .add(&[&attack], &[], &Progress::default())
            .unwrap();
        assert!(!comparison.changes.is_empty());
        assert_eq!(comparison.examples(|_| true), "");
    }
}
