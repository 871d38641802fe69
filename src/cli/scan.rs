//! `parapet scan`: a verdict for each request, as the requests are read.

use std::io::{self, IsTerminal};
use std::sync::mpsc;

use anyhow::{Context, Result};
use console::{Term, style, truncate_str};

use super::blocking;
use super::data::Data;
use super::model::Model;
use super::terminal::{self, printable};
use crate::dataset::{self, Labels};
use crate::detect::{Detector, Selection, Verdict};
use crate::redact::{masked_name, masked_path, replace_secrets};
use crate::request::{Location, Request};
use crate::settings::Policy;

/// The most requests judged at once. Fewer are when no more have arrived, so a live log is followed.
const BATCH: usize = 512;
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

/// A request, and its file and line.
type Row = (Request, String);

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
        let (sender, rows) = mpsc::sync_channel(BATCH);
        let reading = tokio::task::spawn_blocking(move || {
            sources.iter().try_for_each(|source| {
                let send = |record: dataset::Record, at: dataset::Position| {
                    sender
                        .send((record.request, at.to_string()))
                        .context("the scan has ended")
                };
                source.for_each(Labels::Optional, send).map(drop)
            })
        });
        let tally = blocking(move || judge_all(&rows, &detector, &self.policy, output)).await?;
        reading.await??;
        match output {
            Output::Table => terminal::print(&tally.summary()),
            _ => Ok(()),
        }
    }
}

fn judge_all(
    rows: &mpsc::Receiver<Row>,
    detector: &Detector,
    policy: &Policy,
    output: Output,
) -> Result<Tally> {
    let mut tally = Tally::default();
    for first in rows {
        let (requests, places): (Vec<_>, Vec<_>) = std::iter::once(first)
            .chain(rows.try_iter().take(BATCH))
            .unzip();
        let (selection, parsed) = Selection::of(&requests, policy);
        let verdicts = selection.complete(detector.judge(parsed)?, detector);
        let mut text = String::new();
        for ((request, place), verdict) in requests.into_iter().zip(&places).zip(&verdicts) {
            let is_unread = verdict.reason.is_some() && !verdict.is_excluded();
            match output {
                Output::Json => text += &(serde_json::to_string(verdict)? + "\n"),
                Output::Fields => text += &fields(&request, place, verdict),
                Output::Table if verdict.malicious || is_unread => {
                    if tally.flagged + tally.unread == 0 {
                        text += &style(format!("SCORE  {:SOURCE_WIDTH$}  REQUEST\n", "SOURCE"))
                            .bold()
                            .to_string();
                    }
                    text += &table_entry(request, place, verdict);
                }
                Output::Table => {}
            }
            tally.rows += 1;
            tally.flagged += u64::from(verdict.malicious);
            tally.unread += u64::from(is_unread);
        }
        terminal::print(&text)?;
    }
    Ok(tally)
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
    let place = &place[place.ceil_char_boundary(place.len().saturating_sub(SOURCE_WIDTH))..];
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
