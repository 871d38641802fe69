//! The mistakes that a model was surest of, with a heat map of each one's parts (WADBERT, 4.7).

use anyhow::Result;
use maud::{Markup, html};

use crate::dataset::Record;
use crate::eval::Scored;
use crate::model::{Bundle, sigmoid};
use crate::redact::replace_secrets;
use crate::request::Parsed;

const SHOWN: usize = 10;
const SHOWN_PARTS: usize = 8;
const SHOWN_BYTES: usize = 240;

pub fn section(bundle: &Bundle, records: &[&Record], scored: &[Scored]) -> Result<Markup> {
    let rows = records.iter().zip(scored);
    let wrong = rows.filter(|(_, row)| row.is_malicious != row.is_flagged(bundle.threshold));
    let mut wrong: Vec<_> = wrong
        .map(|(&record, row)| (record, sigmoid(row.logit)))
        .collect();
    wrong.sort_by(|a, b| a.1.total_cmp(&b.1));
    let missed = wrong.iter().filter(|(record, _)| record.is_malicious());
    let flagged = wrong
        .iter()
        .rev()
        .filter(|(record, _)| !record.is_malicious());
    Ok(html! {
        h2 { "Worst mistakes" }
        p { "The darker a part, the larger its share of the score. Secrets are shown as stand-ins." }
        h3 { "Benign requests that were flagged" }
        (list(bundle, flagged)?)
        h3 { "Attacks that were missed" }
        (list(bundle, missed)?)
    })
}

fn list<'a>(
    bundle: &Bundle,
    mistakes: impl Iterator<Item = &'a (&'a Record, f32)>,
) -> Result<Markup> {
    let mistakes: Vec<_> = mistakes.take(SHOWN).collect();
    if mistakes.is_empty() {
        return Ok(html! { p { "None." } });
    }
    let shown = mistakes.iter().map(|(record, _)| {
        let mut request = record.request.clone();
        replace_secrets(&mut request);
        request.parse()
    });
    let shown: Vec<_> = shown.collect();
    let scores = super::score(bundle, &shown)?;
    Ok(html! { table.mistakes {
        tr { th { "Score" } th { "Request" } }
        @for (((record, probability), parsed), score) in mistakes.iter().zip(&shown).zip(&scores) {
            tr {
                td { (format!("{probability:.3}")) @if let Some(attack) = &record.attack { br; small { (attack) } } }
                td { (heat_map(parsed, &score.shares)) }
            }
        }
    } })
}

/// The URL, then the heaviest parameters.
fn heat_map(parsed: &Parsed, shares: &[f32]) -> Markup {
    let texts = parsed
        .parameters
        .iter()
        .map(|found| format!("{} {}={}", found.location, found.name, found.value));
    let mut parts: Vec<_> = std::iter::once(parsed.url.clone())
        .chain(texts)
        .zip(shares)
        .collect();
    parts[1..].sort_by(|a, b| b.1.total_cmp(a.1));
    html! {
        @for (text, share) in parts.iter().take(SHOWN_PARTS) {
            @let end = text.floor_char_boundary(SHOWN_BYTES);
            code style=(format!("--heat:{share:.2}")) title=(format!("weight {share:.3}")) {
                (text[..end].replace(char::is_control, "\u{fffd}")) @if end < text.len() { "…" }
            }
        }
        @if parts.len() > SHOWN_PARTS { small { "and " (parts.len() - SHOWN_PARTS) " more" } }
    }
}
