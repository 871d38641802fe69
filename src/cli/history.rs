//! `parapet history`: the models of each training job.

use std::fmt::Write;

use anyhow::{Result, ensure};
use serde_json::json;

use super::run::DEFAULT_STORE;
use super::terminal::{self, printable};
use crate::pipeline::history::{self, Decision};
use crate::pipeline::prune;
use crate::store::StorePath;

/// The changed rows that are shown of a refused model. `--json` has more.
const SHOWN_CHANGES: usize = 10;

#[derive(clap::Args)]
pub struct History {
    /// The folder given to `parapet run`, or a Dataset's `storage.url`.
    #[arg(long, value_name = "DIR", default_value = DEFAULT_STORE)]
    store: String,
    /// Print one JSON object for each decision.
    #[arg(long)]
    json: bool,
}

impl History {
    pub async fn run(self) -> Result<()> {
        let root = StorePath::open(&self.store)?;
        let histories = history::read(&root).await?;
        if histories.is_empty() {
            ensure!(
                prune::is_store(&root).await?,
                "{root} holds no artifacts of Parapet's; check --store"
            );
            eprintln!("No training job has reached its gate in {root}.");
        }
        for (owner, history) in histories {
            if !self.json {
                terminal::print(&format!("TrainingJob {owner}\n"))?;
            }
            let is_last_good = |decision: &Decision| {
                decision.passed && Some(&decision.model.digest) == history.last_good.as_ref()
            };
            let current = history.decisions.iter().rposition(is_last_good);
            for (index, decision) in history.decisions.iter().enumerate() {
                let is_current = current == Some(index);
                if self.json {
                    let mut line = json!(decision);
                    (line["resource"], line["current"]) = (json!(owner), json!(is_current));
                    terminal::print(&format!("{line}\n"))?;
                } else {
                    terminal::print(&describe(decision, is_current)?)?;
                }
            }
        }
        Ok(())
    }
}

fn describe(decision: &Decision, is_current: bool) -> Result<String> {
    let Decision { model, figures, .. } = decision;
    let time = decision
        .time
        .map_or_default(|time| time.strftime("%F %R UTC").to_string());
    let outcome = match (decision.passed, is_current) {
        (true, true) => "passed, and is the last good model",
        (true, false) => "passed",
        (false, _) => "refused",
    };
    let mut text = format!(
        "  {time}  {outcome}\n    model  {}\n    at     {}\n",
        model.digest, model.url
    );
    if let Some(data) = &decision.data {
        writeln!(text, "    data   {}", data.url)?;
    }
    writeln!(
        text,
        "    on {} held-back rows: F1 {:.4}, recall {:.2}%, false positives {:.2}%",
        figures.rows,
        figures.f1,
        100.0 * figures.recall,
        100.0 * figures.false_positive_rate
    )?;
    for reason in &decision.reasons {
        writeln!(text, "    {}", printable(reason))?;
    }
    let mistakes = decision
        .changes
        .iter()
        .filter(|change| change.is_wrong && !decision.passed);
    for change in mistakes.take(SHOWN_CHANGES) {
        write!(text, "    {}", super::compare::line(change))?;
    }
    Ok(text)
}
