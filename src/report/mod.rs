//! The report of a training run: one HTML file that needs no script and nothing from the network.
//!
//! `maud` escapes every value that is put in a page, so request text stays text.

mod chart;
mod curves;
mod figures;
mod mistakes;

use anyhow::Result;
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::figures::Rows;
use crate::eval::threshold;
use crate::model::Bundle;
use crate::train::Trained;

/// The report's name beside a bundle.
pub const FILE: &str = "report.html";

const TITLE: &str = "Parapet training report";

/// What a report is about.
pub struct Provenance {
    /// The names of the data, without credentials.
    pub data: Vec<String>,
    /// The bundle's digest.
    pub model: String,
}

/// Whether [`render`] wrote this page.
pub fn is_report(page: &[u8]) -> bool {
    memchr::memmem::find(page, format!("<title>{TITLE}</title>").as_bytes()).is_some()
}

pub fn render(trained: &Trained, provenance: &Provenance) -> Result<String> {
    let Trained {
        bundle,
        held_back,
        scored,
        cases,
    } = trained;
    let part = if bundle.metrics.test.is_some() {
        "test"
    } else {
        "validation"
    };
    let records = Vec::from_iter(held_back);
    let rows = Rows::of(&records, scored);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            title { (TITLE) }
            style { (PreEscaped(include_str!("report.css"))) }
            h1 { "Training report" }
            table.lineage {
                tr { th { "Model" } td { (provenance.model) } }
                tr { th { "Data" } td { @for name in &provenance.data { div { (name) } } } }
                tr { th { "Trained" } td { (Timestamp::now().strftime("%F %R UTC")) } }
            }
            (rows.headline(bundle.threshold))
            p {
                "These requests are the " (part) " part, which the model did not learn from. "
                @if part == "validation" { "They also set the threshold, so new traffic may do a little worse. " }
                @if cases.rows > 0 { "It judges " (cases.true_positives + cases.true_negatives) " of " (cases.rows) " cases rightly." }
            }
            h2 { "Thresholds" }
            p {
                @if let Some(calibration) = &bundle.metrics.calibration { (threshold::explain(calibration)) " " }
                "A detector takes another from " code { "policy.threshold" } " or " code { "--threshold" } "."
            }
            (rows.thresholds(bundle.threshold))
            (rows.attack_types(bundle.threshold))
            (mistakes::section(bundle, &records, scored)?)
            div.columns { (curves::learning(bundle)) (curves::thresholds(scored, bundle.threshold)) }
            (lineage(bundle)?)
        }
    };
    Ok(page.into_string())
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
