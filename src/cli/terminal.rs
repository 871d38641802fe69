//! What a person sees: results, progress bars and logs.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::{filter::LevelFilter, fmt::format::FmtSpan};

use crate::progress::{Progress, Snapshot};

const REDRAW: Duration = Duration::from_millis(100);
/// How often a log, which cannot be redrawn, gets a line of progress.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Logs to standard error: as text on a terminal, otherwise as JSON lines. `RUST_LOG` filters.
pub fn start_logging() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn,parapet=info".into());
    // With debugging on, each span says how long it took.
    let is_debugging = filter.max_level_hint() >= Some(LevelFilter::DEBUG);
    let spans = if is_debugging {
        FmtSpan::CLOSE
    } else {
        FmtSpan::NONE
    };
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_span_events(spans)
        .log_internal_errors(false)
        .with_writer(io::stderr);
    if io::stderr().is_terminal() {
        logger.without_time().init();
    } else {
        logger
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .init();
    }
}

/// Tells of the error that ends the program. A pod's log gets it as JSON, like its other lines.
pub fn report(error: &anyhow::Error) {
    let message = printable(&format!("{error:#}"));
    if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
        && !io::stderr().is_terminal()
        && std::process::id() == 1
    {
        tracing::error!("{message}");
    } else {
        eprintln!("error: {message}");
    }
}

/// Says where a server listens: in words on a terminal, otherwise as one line of JSON.
pub fn greet(words: &str, facts: &serde_json::Value) {
    // Serving does not depend on anyone reading this.
    let _ = if io::stdout().is_terminal() {
        print(words)
    } else {
        print(&format!("{facts}\n"))
    };
}

/// The reader of standard output has left, as `head` does. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub struct OutputClosed;

/// Writes to standard output, and unlike `print!` does not panic when that is closed.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(OutputClosed.into()),
        written => written.context("writing to standard output"),
    }
}

/// The text on one line, with whatever could steer a terminal written as an escape.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Awaits `work` while showing `progress`: a bar on a terminal, otherwise a log line now and then.
pub async fn showing<T>(progress: &Progress, work: impl Future<Output = T>) -> T {
    let bar = ProgressBar::no_length();
    let mut logged = Instant::now();
    let mut redraw = tokio::time::interval(REDRAW);
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            outcome = &mut work => {
                bar.finish_and_clear();
                return outcome;
            }
            _ = redraw.tick() => {}
        }
        let snapshot = progress.snapshot();
        if !bar.is_hidden() {
            draw(&bar, snapshot);
        } else if logged.elapsed() >= LOG_INTERVAL {
            logged = Instant::now();
            let Snapshot {
                phase,
                done,
                total,
                seconds_left,
            } = snapshot;
            tracing::info!(phase, done, total, seconds_left, "progress");
        }
    }
}

fn draw(bar: &ProgressBar, snapshot: Snapshot) {
    let template = match snapshot.total {
        0 => "{spinner} {prefix} {human_pos}",
        _ => "{spinner} {prefix} {bar:30.cyan/blue} {percent}% {msg}",
    };
    let left = snapshot
        .seconds_left
        .map(Duration::from_secs)
        .map(HumanDuration);
    bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
    bar.set_length(snapshot.total);
    bar.set_position(snapshot.done);
    bar.set_prefix(snapshot.phase);
    bar.set_message(left.map_or_default(|left| format!("{left} left")));
    bar.tick();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_text_cannot_steer_a_terminal() {
        assert_eq!(printable("é\n\u{1b}[2J\u{202E}'"), r"é\n\u{1b}[2J\u{202e}'");
    }
}
