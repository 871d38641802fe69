//! `parapet eval`: a model's figures on labelled requests.

use anyhow::Result;

use super::data::Data;
use super::model::Model;
use super::{blocking, terminal};
use crate::eval::Evaluation;
use crate::model::Metrics;
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct Eval {
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    data: Data,
    /// Print one JSON object, with rates as fractions.
    #[arg(long)]
    json: bool,
    /// The score from which a request is flagged, in place of the model's own.
    #[arg(long, value_parser = crate::settings::fraction)]
    threshold: Option<f64>,
}

impl Eval {
    pub async fn run(self) -> Result<()> {
        let detector = self.model.load(self.threshold).await?;
        let sources = self.data.sources()?;
        let watched = Progress::default();
        let progress = watched.clone();
        let work = blocking(move || Evaluation::of(detector.bundle(), &sources, &progress));
        let evaluation = terminal::showing(&watched, work).await?;
        if self.json {
            return terminal::print(&(serde_json::to_string(&evaluation)? + "\n"));
        }
        terminal::print(&describe(&evaluation.metrics))?;
        if evaluation.unread > 0 {
            terminal::print(&format!(
                "{} requests were not wholly read, and count as flagged.\n",
                evaluation.unread
            ))?;
        }
        if !evaluation.attacks.is_empty() {
            terminal::print("Recall by attack type:\n")?;
        }
        evaluation.attacks.iter().try_for_each(|(name, kind)| {
            terminal::print(&row(
                &terminal::printable(name),
                kind.recall,
                Some((kind.caught, kind.rows)),
            ))
        })
    }
}

pub fn describe(metrics: &Metrics) -> String {
    let Metrics {
        true_positives: caught,
        false_positives: mistaken,
        ..
    } = *metrics;
    [
        format!("  {:<22}{:>8}\n", "Requests", metrics.rows),
        row("F1", metrics.f1, None),
        row(
            "Precision",
            metrics.precision,
            Some((caught, caught + mistaken)),
        ),
        row(
            "Recall",
            metrics.recall,
            Some((caught, caught + metrics.false_negatives)),
        ),
        row(
            "False positives",
            metrics.false_positive_rate,
            Some((mistaken, mistaken + metrics.true_negatives)),
        ),
        row("Accuracy", metrics.accuracy, None),
        format!("  {:<22}{:>8.4}\n", "MCC", metrics.mcc),
    ]
    .concat()
}

fn row(name: &str, fraction: f64, counts: Option<(u64, u64)>) -> String {
    let counts = counts.map_or_default(|(part, whole)| format!("  {part} of {whole}"));
    format!("  {name:<22}{:>7.2}%{counts}\n", 100.0 * fraction)
}
