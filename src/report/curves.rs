//! How training went, and what another threshold would do.

use maud::{Markup, html};

use super::chart::{Axis, Chart, Line};
use crate::eval::{self, Scored};
use crate::model::{Bundle, Metrics, Threshold};

/// Curves are drawn at thresholds this far apart in log-odds, on both sides of one half.
const ODDS_STEP: f32 = 0.25;
const ODDS_STEPS: i32 = 48;

pub fn learning(bundle: &Bundle) -> Markup {
    let epochs = || (1..).map(f64::from).zip(&bundle.lineage.epochs);
    let loss: Vec<_> = epochs()
        .map(|(number, epoch)| (number, epoch.loss.into()))
        .collect();
    let f1: Vec<_> = epochs()
        .filter_map(|(number, epoch)| Some((number, epoch.validation_f1?.into())))
        .collect();
    let chart = |title, name, points: Vec<_>| Chart {
        title,
        x: Axis::counting("Epoch", bundle.lineage.epochs.len()),
        y: Axis::around(name, points.iter().map(|&(_, y)| y)),
        lines: vec![Line { name, points }],
        chosen: Vec::new(),
    };
    html! {
        (chart("Training loss", "Loss", loss))
        @if !f1.is_empty() { (chart("Validation F1", "F1", f1)) }
    }
}

pub fn thresholds(scored: &[Scored], threshold: Threshold) -> Markup {
    let at = |threshold: Threshold| {
        (
            f64::from(threshold.probability()),
            eval::metrics(scored, threshold),
        )
    };
    let thresholds = (-ODDS_STEPS..=ODDS_STEPS).map(|step| Threshold(step as f32 * ODDS_STEP));
    let sweep: Vec<_> = thresholds.map(at).collect();
    let (threshold, chosen) = at(threshold);
    let line = |name, rate: fn(&Metrics) -> f64| Line {
        name,
        points: sweep
            .iter()
            .map(|(x, metrics)| (*x, rate(metrics)))
            .collect(),
    };
    let flagging = sweep
        .iter()
        .filter(|(_, metrics)| metrics.true_positives > 0);
    let precision_recall = Chart {
        title: "Precision and recall",
        x: Axis::fraction("Recall"),
        y: Axis::fraction("Precision"),
        lines: vec![Line {
            name: "Precision",
            points: flagging
                .map(|(_, metrics)| (metrics.recall, metrics.precision))
                .collect(),
        }],
        chosen: vec![(chosen.recall, chosen.precision)],
    };
    let errors = vec![
        line("Attacks missed", |metrics| 1.0 - metrics.recall),
        line("Benign flagged", |metrics| metrics.false_positive_rate),
    ];
    let chosen = vec![
        (threshold, 1.0 - chosen.recall),
        (threshold, chosen.false_positive_rate),
    ];
    // The ends of the sweep would flatten everything between them.
    let middle = errors
        .iter()
        .flat_map(|line| &line.points)
        .filter(|(x, _)| (0.02..=0.98).contains(x));
    let trade_off = Chart {
        title: "The threshold's trade-off",
        x: Axis::fraction("Threshold"),
        y: Axis::around("Share", middle.chain(&chosen).map(|&(_, y)| y).chain([0.0])),
        lines: errors,
        chosen,
    };
    html! { (precision_recall) (trade_off) }
}
