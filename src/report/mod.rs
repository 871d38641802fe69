//! The report of a training run: one HTML file that needs no script and nothing from the network.
//!
//! `maud` escapes every value that is put in a page, so request text stays text.

mod chart;
mod mistakes;

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::chart::{Axis, Chart, Line};
use crate::eval::{self, Evaluation, Scored, threshold};
use crate::model::{Bundle, Metrics, Score, Threshold};
use crate::request::Parsed;
use crate::train::Trained;

/// The report's name beside a bundle.
pub const FILE: &str = "report.html";

/// Curves are drawn at thresholds this far apart in log-odds, on both sides of one half.
const ODDS_STEP: f32 = 0.25;
const ODDS_STEPS: i32 = 48;

const TITLE: &str = "Parapet training report";

/// Whether [`render`] wrote this page.
pub fn is_report(page: &[u8]) -> bool {
    memchr::memmem::find(page, format!("<title>{TITLE}</title>").as_bytes()).is_some()
}

pub fn render(trained: &Trained) -> Result<String> {
    let Trained {
        bundle,
        held_back,
        scored,
    } = trained;
    let name = if bundle.metrics.test.is_some() {
        "test"
    } else {
        "validation"
    };
    let records = Vec::from_iter(held_back);
    let evaluation = Evaluation::new(&records, scored, bundle.threshold);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            title { (TITLE) }
            style { (PreEscaped(include_str!("report.css"))) }
            h1 { "Training report" }
            p {
                "Figures are on the " (records.len()) " requests of the " (name) " part, at the threshold " (format!("{:.4}", bundle.threshold.probability())) ". "
                @if let Some(calibration) = &bundle.metrics.calibration { (threshold::explain(calibration)) " " }
                @if bundle.metrics.synthetic { strong { "They are synthetic: some of the attacks were generated." } }
            }
            (headline(&evaluation.metrics))
            div.columns { (confusion(&evaluation.metrics)) (attack_types(&evaluation)) }
            div.columns { (learning_curves(bundle)) (threshold_curves(scored, bundle.threshold)) }
            (mistakes::section(bundle, &records, scored)?)
            (lineage(bundle)?)
        }
    };
    Ok(page.into_string())
}

fn score(bundle: &Bundle, requests: &[Parsed]) -> Result<Vec<Score>> {
    let readings: Vec<_> = requests
        .iter()
        .map(|request| bundle.model.read(request))
        .collect();
    bundle
        .model
        .score(&readings.iter().collect::<Vec<_>>(), None)
}

fn percent(fraction: f64) -> String {
    format!("{:.2}%", 100.0 * fraction)
}

fn headline(metrics: &Metrics) -> Markup {
    let figures = [
        ("F1", metrics.f1),
        ("Precision", metrics.precision),
        ("Recall", metrics.recall),
        ("False positives", metrics.false_positive_rate),
    ];
    html! { dl.figures { @for (name, value) in figures { div { dt { (name) } dd { (percent(value)) } } } } }
}

fn confusion(metrics: &Metrics) -> Markup {
    html! { section {
        h2 { "Confusion matrix" }
        table.numbers {
            tr { th {} th { "Passed" } th { "Flagged" } }
            tr { th { "Benign" } td.right { (metrics.true_negatives) } td.wrong { (metrics.false_positives) } }
            tr { th { "Malicious" } td.wrong { (metrics.false_negatives) } td.right { (metrics.true_positives) } }
        }
    } }
}

fn attack_types(evaluation: &Evaluation) -> Markup {
    html! { section {
        h2 { "By attack type" }
        @if evaluation.attacks.is_empty() {
            p { "The data names no attack types." }
        } @else {
            table.numbers {
                tr { th {} th { "Requests" } th { "Caught" } th { "Recall" } }
                @for (name, kind) in &evaluation.attacks {
                    tr { th { (name) } td { (kind.rows) } td { (kind.caught) } td { (percent(kind.recall)) } }
                }
            }
        }
    } }
}

fn learning_curves(bundle: &Bundle) -> Markup {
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

fn threshold_curves(scored: &[Scored], threshold: Threshold) -> Markup {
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

fn lineage(bundle: &Bundle) -> Result<Markup> {
    let lineage = &bundle.lineage;
    Ok(html! {
        h2 { "Lineage" }
        table.lineage {
            tr { th { "Parapet" } td { (lineage.parapet_version) } }
            tr { th { "Training requests" } td { (lineage.training_rows) } }
            tr { th { "Model" } td { (serde_json::to_string(&lineage.model)?) } }
            tr { th { "Training" } td { (serde_json::to_string(&lineage.training)?) } }
            @for (role, digest) in &lineage.inputs { tr { th { "Input: " (role) } td { (digest) } } }
        }
    })
}
