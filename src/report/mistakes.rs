//! The mistakes that a model was surest of, with a heat map of each one's parts (WADBERT, 4.7).

use anyhow::Result;
use maud::{Markup, html};

use crate::dataset::Record;
use crate::eval::Scored;
use crate::model::{Bundle, Prepared, sigmoid};
use crate::redact::replace_secrets;
use crate::request::Parsed;

/// Of each kind of mistake: those that are shown at once, and in all.
const SHOWN_AT_ONCE: usize = 10;
const SHOWN: usize = 100;
/// What lies beyond these is folded away, not left out.
const PARTS_AT_ONCE: usize = 6;
const BYTES_AT_ONCE: usize = 600;

pub fn section(bundle: &Bundle, records: &[&Record], scored: &[Scored]) -> Result<Markup> {
    let rows = records.iter().zip(scored);
    let wrong = rows.filter(|(_, row)| row.is_malicious != row.is_flagged(bundle.threshold));
    let mut wrong: Vec<_> = wrong
        .map(|(&record, row)| (record, sigmoid(row.logit)))
        .collect();
    wrong.sort_by(|a, b| a.1.total_cmp(&b.1));
    let missed = |is_generated| {
        wrong.iter().filter(move |(record, _)| {
            record.is_malicious() && record.origin.is_some() == is_generated
        })
    };
    let flagged = wrong
        .iter()
        .rev()
        .filter(|(record, _)| !record.is_malicious());
    let has = |is_generated| {
        records
            .iter()
            .any(|record| record.is_malicious() && record.origin.is_some() == is_generated)
    };
    Ok(html! {
        h2 { "Mistakes" }
        p { "The darker a part, the larger its share of the score. Secrets are shown as stand-ins." }
        (list("Ordinary requests that were flagged", bundle, &flagged.collect::<Vec<_>>())?)
        @if has(false) { (list("Real attacks that were missed", bundle, &missed(false).collect::<Vec<_>>())?) }
        @if has(true) { (list("Generated attacks that were missed", bundle, &missed(true).collect::<Vec<_>>())?) }
    })
}

fn list(title: &str, bundle: &Bundle, mistakes: &[&(&Record, f32)]) -> Result<Markup> {
    let rows = mistakes.iter().take(SHOWN).map(|(record, probability)| {
        let mut request = record.request.clone();
        replace_secrets(&mut request);
        let shown = Prepared::new(request.parse(), &bundle.model.reader);
        let score = bundle.model.score(&[&shown.reading], None)?.remove(0);
        Ok(html! { tr {
            td { (format!("{probability:.3}")) @if let Some(attack) = &record.attack { br; small { (attack) } } }
            td { (heat_map(&shown.parsed, &score.shares)) }
        } })
    });
    let rows = rows.collect::<Result<Vec<_>>>()?;
    let (first, rest) = rows.split_at(rows.len().min(SHOWN_AT_ONCE));
    let table = |rows: &[Markup]| html! { table.mistakes { @for row in rows { (row) } } };
    Ok(html! {
        h3 { (title) ": " @if rows.is_empty() { "none" } @else { (mistakes.len()) } }
        @if !first.is_empty() { (table(first)) }
        @if !rest.is_empty() { details { summary { "The next " (rest.len()) } (table(rest)) } }
        @if mistakes.len() > SHOWN { p { "These are the worst " (SHOWN) ". " code { "parapet scan" } " lists all that a model flags." } }
    })
}

/// The URL, then the parameters from the heaviest on.
fn heat_map(parsed: &Parsed, shares: &[f32]) -> Markup {
    let texts = parsed
        .parameters
        .iter()
        .map(|found| format!("{} {}={}", found.location, found.name, found.value));
    let shares = shares.iter().copied().chain(std::iter::repeat(0.0));
    let mut parts: Vec<_> = std::iter::once(parsed.url.clone())
        .chain(texts)
        .zip(shares)
        .collect();
    parts[1..].sort_by(|a, b| b.1.total_cmp(&a.1));
    let (first, rest) = parts.split_at(parts.len().min(PARTS_AT_ONCE));
    let part = |(text, share): &(String, f32)| {
        html! {
            code.long[text.len() > BYTES_AT_ONCE] style=(format!("--heat:{share:.2}")) title=(format!("weight {share:.3}")) {
                (text.replace(char::is_control, "\u{fffd}"))
            }
        }
    };
    html! {
        @if let Some(reason) = parsed.unread { p { "Not read: " (reason) } }
        @for heavy in first { (part(heavy)) }
        @if !rest.is_empty() { details { summary { (rest.len()) " more parameters" } @for light in rest { (part(light)) } } }
    }
}
