//! `parapet compare`: what the gate would see.

use std::fmt::Write;

use anyhow::Result;
use serde::Serialize;

use super::blocking;
use super::data::{Cases, Data};
use super::model::Model;
use super::terminal::{self, printable};
use crate::dataset::{self, CaseLabels, Labels};
use crate::eval::compare::{Change, Comparison, Kind, Tally};
use crate::progress::Progress;
use crate::settings::Screening;

/// The changed rows that are shown of each kind. `--json` has more.
const SHOWN_CHANGES: usize = 20;

#[derive(clap::Args)]
pub struct Compare {
    #[command(flatten)]
    model: Model,
    /// The model that it would replace.
    #[arg(long, value_name = "DIR")]
    against: String,
    #[command(flatten)]
    data: Data,
    #[command(flatten)]
    cases: Cases,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    model: String,
    against: String,
    /// Over the given rows, without the built-in attacks.
    #[serde(flatten)]
    total: Tally,
    kinds: Vec<OfKind>,
    /// Why the gate would refuse the model.
    objections: Vec<String>,
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct OfKind {
    #[serde(flatten)]
    kind: Kind,
    #[serde(flatten)]
    tally: Tally,
}

impl Compare {
    pub async fn run(self) -> Result<()> {
        let candidate = self.model.load(None).await?;
        let baseline = Model {
            url: self.against,
            digest: None,
            ..self.model
        }
        .load(None)
        .await?;
        let sources = self.data.sources()?;
        let watched = Progress::default();
        let progress = watched.clone();
        let work = blocking(move || {
            let cases = self.cases.read(Screening::default())?;
            let mut comparison = Comparison::new(candidate.bundle(), baseline.bundle())?;
            progress.begin("comparing", 0);
            comparison.add(&Vec::from_iter(&cases), &[], &progress)?;
            let case_labels = CaseLabels::of(&cases);
            dataset::in_portions(&sources, Labels::Optional, |records, places| {
                let rows = records
                    .iter()
                    .zip(places)
                    .filter(|(record, _)| record.label.is_none() || !case_labels.overrule(record));
                let (records, places): (Vec<_>, Vec<_>) = rows.unzip();
                comparison.add(&records, &places, &progress)
            })?;
            Ok(Summary {
                model: candidate.digest().into(),
                against: baseline.digest().into(),
                total: comparison.total(|kind| !matches!(kind, Kind::BuiltIn(_))),
                objections: [comparison.faults(), comparison.losses()].concat(),
                kinds: comparison
                    .tallies
                    .into_iter()
                    .map(|(kind, tally)| OfKind { kind, tally })
                    .collect(),
                changes: comparison.changes,
            })
        });
        let summary = terminal::showing(&watched, work).await?;
        terminal::print(&if self.json {
            serde_json::to_string(&summary)? + "\n"
        } else {
            describe(&summary)?
        })
    }
}

fn describe(summary: &Summary) -> Result<String> {
    let mut text = format!(
        "Model    {}\nagainst  {}\n\n",
        summary.model, summary.against
    );
    writeln!(
        text,
        "{:<40}{:>9}{:>9}{:>9}{:>15}{:>14}",
        "", "Rows", "Flagged", "Before", "Newly flagged", "Newly passed"
    )?;
    for OfKind { kind, tally } in &summary.kinds {
        let Tally {
            rows,
            flagged,
            newly_flagged,
            newly_passed,
            ..
        } = *tally;
        let before = flagged + newly_passed - newly_flagged;
        writeln!(
            text,
            "{:<40}{rows:>9}{flagged:>9}{before:>9}{newly_flagged:>15}{newly_passed:>14}",
            printable(&kind.to_string())
        )?;
    }
    // Of the built-in attacks, only the textbook ones matter one by one.
    for OfKind { kind, .. } in summary
        .kinds
        .iter()
        .filter(|of| of.kind.is_textbook() || !matches!(of.kind, Kind::BuiltIn(_)))
    {
        let mut changes: Vec<_> = summary
            .changes
            .iter()
            .filter(|change| change.kind == *kind)
            .collect();
        changes.sort_by_key(|change| !change.is_wrong);
        if !changes.is_empty() {
            writeln!(text, "\nAmong the {}:", printable(&kind.to_string()))?;
        }
        text.extend(
            changes
                .iter()
                .take(SHOWN_CHANGES)
                .map(|change| line(change)),
        );
        if changes.len() > SHOWN_CHANGES {
            text += "  and more, which --json lists\n";
        }
    }
    text += if summary.objections.is_empty() {
        "\nThe gate would pass it.\n"
    } else {
        "\nThe gate would refuse it:\n"
    };
    text.extend(
        summary
            .objections
            .iter()
            .map(|objection| format!("  {}\n", printable(objection))),
    );
    Ok(text)
}

pub fn line(change: &Change) -> String {
    let verdict = if change.is_flagged {
        "flagged"
    } else {
        "passed"
    };
    let place = change
        .place
        .as_ref()
        .map_or_default(|place| format!("  [{place}]"));
    format!(
        "  {verdict:<8}{:.3} was {:.3}  {}\n",
        change.score,
        change.score_before,
        printable(&format!("{change}{place}"))
    )
}
