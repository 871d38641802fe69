//! A model's figures in words that an operator can decide on, with real and generated rows apart.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::dataset::Record;
use crate::eval::{Scored, upper_bound};
use crate::model::Threshold;

/// Beside the model's own.
const OTHER_THRESHOLDS: [f32; 7] = [0.5, 0.7, 0.9, 0.95, 0.99, 0.999, 0.9999];

/// The held-back rows. Generated benign ones are not among them.
#[derive(Default)]
pub struct Rows<'a> {
    ordinary: Vec<Scored>,
    /// Real ones, then generated ones.
    attacks: [Vec<Scored>; 2],
    by_type: BTreeMap<&'a str, [Vec<Scored>; 2]>,
}

const ORIGINS: [&str; 2] = ["Real attacks caught", "Generated attacks caught"];

impl<'a> Rows<'a> {
    pub fn of(records: &[&'a Record], scored: &[Scored]) -> Self {
        let mut rows = Self::default();
        for (record, &row) in records.iter().zip(scored) {
            let origin = usize::from(record.origin.is_some());
            if record.is_malicious() {
                rows.attacks[origin].push(row);
                if let Some(name) = &record.attack {
                    rows.by_type.entry(name).or_default()[origin].push(row);
                }
            } else if record.is_traffic() {
                rows.ordinary.push(row);
            }
        }
        rows
    }

    pub fn headline(&self, threshold: Threshold) -> Markup {
        let (count, rows) = (flagged(&self.ordinary, threshold), self.ordinary.len());
        let bound = in_ten_thousand(upper_bound(count, rows));
        html! {
            p.lead {
                @if count == 0 { "None of " (rows) " ordinary requests would be blocked." }
                @else { "About " (in_ten_thousand(count as f64 / rows as f64)) " in 10,000 ordinary requests would be blocked." }
            }
            p { (count) " of " (rows) " real ones are flagged. With 95% confidence, that is at most " (bound) " in 10,000 of such traffic." }
            dl.figures { @for (name, attacks) in self.origins() { div { dt { (name) } dd { (share(attacks, threshold)) } } } }
            @if !self.attacks[1].is_empty() {
                p { "Generated attacks are synthetic, and like those that the model was trained on. Expect fewer real ones to be caught." }
            }
        }
    }

    pub fn thresholds(&self, chosen: Threshold) -> Markup {
        let mut thresholds: Vec<_> = OTHER_THRESHOLDS
            .map(Threshold::from_probability)
            .into_iter()
            .chain([chosen])
            .collect();
        thresholds.sort_by(|a, b| a.0.total_cmp(&b.0));
        thresholds.dedup_by(|a, b| (a.0 - b.0).abs() < 1e-4);
        html! { table.numbers.thresholds {
            tr { th { "Threshold" } th { "Ordinary requests blocked" } th { "In 10,000" } @for (name, _) in self.origins() { th { (name) } } }
            @for threshold in thresholds {
                @let count = flagged(&self.ordinary, threshold);
                @let is_chosen = (threshold.0 - chosen.0).abs() < 1e-4;
                tr.chosen[is_chosen] {
                    th { (format!("{:.4}", threshold.probability())) @if is_chosen { ", this model's" } }
                    td { (count) } td { (in_ten_thousand(count as f64 / self.ordinary.len().max(1) as f64)) }
                    @for (_, attacks) in self.origins() { td { (share(attacks, threshold)) } }
                }
            }
        } }
    }

    pub fn attack_types(&self, threshold: Threshold) -> Markup {
        let origins = || (0..2).filter(|&origin| !self.attacks[origin].is_empty());
        html! { @if !self.by_type.is_empty() {
            h2 { "By attack type" }
            table.numbers {
                tr { th {} @for origin in origins() { th { (ORIGINS[origin]) } } }
                @for (name, attacks) in &self.by_type {
                    tr { th { (name) } @for origin in origins() { td { (share(&attacks[origin], threshold)) } } }
                }
            }
        } }
    }

    fn origins(&self) -> impl Iterator<Item = (&'static str, &Vec<Scored>)> {
        ORIGINS
            .into_iter()
            .zip(&self.attacks)
            .filter(|(_, attacks)| !attacks.is_empty())
    }
}

fn flagged(rows: &[Scored], threshold: Threshold) -> usize {
    rows.iter().filter(|row| row.is_flagged(threshold)).count()
}

fn share(rows: &[Scored], threshold: Threshold) -> Markup {
    let count = flagged(rows, threshold);
    html! { @if !rows.is_empty() { (format!("{:.1}% ", 100.0 * count as f64 / rows.len() as f64)) small { (count) " of " (rows.len()) } } }
}

fn in_ten_thousand(rate: f64) -> String {
    let count = 1e4 * rate;
    format!("{count:.*}", usize::from(count > 0.0 && count < 1.0))
}
