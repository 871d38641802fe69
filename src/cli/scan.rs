//! `parapet scan`: a verdict for each request, as the requests are read.

use std::io::{self, IsTerminal};

use anyhow::Result;
use console::{Term, style, truncate_str};
use rayon::prelude::*;

use super::blocking;
use super::data::Data;
use super::model::Model;
use super::terminal::{self, printable};
use crate::dataset::{self, Labels, Source};
use crate::detect::{Detector, Selection, Verdict};
use crate::redact::{masked_name, masked_path, replace_secrets};
use crate::request::{Location, Request};
use crate::settings::Policy;
use crate::text::tail;

const SOURCE_WIDTH: usize = 24;

#[derive(clap::Args)]
pub struct Scan {
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    data: Data,
    /// Print each verdict as a line of JSON. Otherwise a terminal gets a table of the flagged
    /// requests, and a pipe gets a line of tab-separated fields for every request.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    policy: Policy,
}

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Json,
    Fields,
    Table,
}

impl Scan {
    pub async fn run(self) -> Result<()> {
        let detector = self.model.load(self.policy.threshold).await?;
        let sources = self.data.sources()?;
        let output = match self.json {
            true => Output::Json,
            false if io::stdout().is_terminal() => Output::Table,
            false => Output::Fields,
        };
        let tally = blocking(move || judge_all(&sources, &detector, &self.policy, output)).await?;
        match output {
            Output::Table => terminal::print(&tally.summary()),
            _ => Ok(()),
        }
    }
}

fn judge_all(
    sources: &[Source],
    detector: &Detector,
    policy: &Policy,
    output: Output,
) -> Result<Tally> {
    let mut tally = Tally::default();
    dataset::in_portions(sources, Labels::Optional, |records, places| {
        let requests: Vec<_> = records.into_iter().map(|record| record.request).collect();
        let (selection, parsed) = Selection::of(&requests, policy);
        let verdicts = selection.complete(detector.judge(parsed)?, detector);
        let lines =
            (requests, &places, &verdicts)
                .into_par_iter()
                .map(|(request, place, verdict)| {
                    Ok(match output {
                        Output::Json => serde_json::to_string(verdict)? + "\n",
                        Output::Fields => fields(&request, place, verdict),
                        Output::Table if verdict.malicious || is_unread(verdict) => {
                            table_entry(request, place, verdict)
                        }
                        Output::Table => String::new(),
                    })
                });
        let text = lines.collect::<Result<Vec<_>>>()?.concat();
        if output == Output::Table && tally.flagged + tally.unread == 0 && !text.is_empty() {
            terminal::print(
                &style(format!("SCORE  {:SOURCE_WIDTH$}  REQUEST\n", "SOURCE"))
                    .bold()
                    .to_string(),
            )?;
        }
        for verdict in &verdicts {
            tally.rows += 1;
            tally.flagged += u64::from(verdict.malicious);
            tally.unread += u64::from(is_unread(verdict));
        }
        terminal::print(&text)
    })?;
    Ok(tally)
}

fn is_unread(verdict: &Verdict) -> bool {
    verdict.reason.is_some() && !verdict.is_excluded()
}

/// Verdict, score, source, method, path, and the guilty parameter or what was left unread.
fn fields(request: &Request, place: &str, verdict: &Verdict) -> String {
    let guilty = verdict.parameters.first().filter(|_| verdict.malicious);
    let guilty = guilty.map(|guilty| match guilty.location {
        Location::Path => "path".into(),
        location => format!("{location} {}", guilty.name),
    });
    let skipped = verdict
        .skipped
        .iter()
        .map(|file| file.bytes)
        .reduce(|a, b| a + b);
    let skipped = skipped.map(|bytes| format!("{bytes} bytes of files were skipped"));
    let fields = [
        if verdict.malicious {
            "malicious"
        } else {
            "benign"
        },
        &format!("{:.4}", verdict.score),
        place,
        &masked_name(&request.method),
        &masked_path(request.path()),
        guilty
            .as_ref()
            .or(verdict.reason.as_ref())
            .or(skipped.as_ref())
            .map_or("-", String::as_str),
    ];
    fields.map(printable).join("\t") + "\n"
}

/// The request, and below it the guilty parameter with its value.
fn table_entry(mut request: Request, place: &str, verdict: &Verdict) -> String {
    replace_secrets(&mut request);
    let indent = "0.000  ".len() + SOURCE_WIDTH + 2;
    let room = usize::from(Term::stdout().size().1)
        .saturating_sub(indent + 2)
        .max(20);
    let fitted = |text: &str| truncate_str(&printable(text), room, "…").into_owned();

    let parsed = request.parse();
    let detail = match verdict.parameters.first().filter(|_| verdict.malicious) {
        Some(guilty) if guilty.location == Location::Path => {
            format!("path {}", parsed.url.split_once(' ').unwrap_or_default().1)
        }
        Some(guilty) => {
            // An array or a link gives several values under one name.
            let found = parsed.parameters.iter().filter(|found| {
                found.location == guilty.location && masked_name(&found.name) == guilty.name
            });
            format!(
                "{} {} = {}",
                guilty.location,
                guilty.name,
                found
                    .map(|found| found.value.as_str())
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        None => verdict.reason.clone().unwrap_or_default(),
    };
    let place = printable(place.rsplit('/').next().unwrap_or(place));
    let place = tail(&place, SOURCE_WIDTH);
    format!(
        "{:.3}  {}  {}\n{:indent$}{}\n",
        verdict.score,
        style(format!("{place:SOURCE_WIDTH$}")).dim(),
        fitted(&format!("{} {}", request.method, request.path())),
        "",
        style(format!("▶ {}", fitted(&detail))).red(),
    )
}

#[derive(Default)]
struct Tally {
    rows: u64,
    flagged: u64,
    unread: u64,
}

impl Tally {
    fn summary(&self) -> String {
        let Self {
            rows,
            flagged,
            unread,
        } = *self;
        let share = 100.0 * flagged as f64 / rows.max(1) as f64;
        let unread = if unread > 0 {
            format!("; {unread} not wholly read")
        } else {
            String::new()
        };
        format!("{flagged} of {rows} requests flagged ({share:.2}%){unread}\n")
    }
}
