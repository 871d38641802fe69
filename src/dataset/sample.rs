//! A bounded sample of any amount of traffic, which keeps rare routes and fields.
//!
//! Each row draws a ticket, and the lowest tickets are kept (bottom-k sampling): of each label, and
//! besides those a few of each route and field. So samples of separate files merge into the sample
//! of all, in any order. Below the bound, every row is kept.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Record, Seen};
use crate::request::{TwinKey, digest, starred};
use crate::settings::Screening;

/// A tenth of them vouches for the default false-positive budget three times over.
const DEFAULT_SIZE: usize = 100_000;
/// Several log lines, or a usual request with its headers. It bounds the memory of a sample.
const BYTES_FOR_A_ROW: usize = 1000;
/// For routes and for fields each. Of more, a random share is kept.
const MOST_STRATA: usize = 4096;
/// Enough values for a field to be marked as one that holds code.
const FOR_A_STRATUM: usize = 5;
/// Keeps the rows of all strata together within a few times the uniform sample.
const LARGEST_RARE_ROW: usize = 8 << 10;

#[derive(Clone, Deserialize, Serialize)]
pub struct Row {
    pub ticket: u64,
    /// The numbers of its source, of its file in that, and of itself in that.
    pub order: (u32, u32, u64),
    /// Its file and line.
    pub place: String,
    pub seen: Seen,
    pub record: Record,
}

/// Rows by ticket. The order settles a tie.
type Lowest = BTreeMap<(u64, (u32, u32, u64)), Arc<Row>>;

#[derive(Default)]
struct Uniform {
    rows: Lowest,
    bytes: usize,
}

pub struct Sample {
    size: usize,
    /// For benign rows and for attacks: every row with a lower ticket is kept, and no other.
    pub ceilings: [u64; 2],
    uniform: [Uniform; 2],
    /// By route, and by field.
    strata: [BTreeMap<u64, Lowest>; 2],
    /// Generated rows, cases and rows with a part. They come from an earlier sample.
    settled: Vec<Arc<Row>>,
    /// All the rows that it was drawn from.
    pub read: u64,
}

/// A row's ticket. `salt` tells its file from others, and says nothing of any secret in it.
pub fn ticket(salt: u64, number: u64) -> u64 {
    TwinKey::of_number(number).shuffled(salt)
}

impl Sample {
    pub fn size_for(screening: Screening) -> usize {
        screening
            .sample_size
            .map_or(DEFAULT_SIZE, |size| size as usize)
    }

    /// Only benign rows with a ticket under `ceiling` can be in the uniform part.
    pub fn new(screening: Screening, ceiling: u64) -> Self {
        Self {
            size: Self::size_for(screening),
            ceilings: [ceiling, u64::MAX],
            uniform: Default::default(),
            strata: Default::default(),
            settled: Vec::new(),
            read: 0,
        }
    }

    /// `place` is asked for only if the row is kept.
    pub fn offer(
        &mut self,
        ticket: u64,
        order: (u32, u32, u64),
        record: Record,
        place: impl FnOnce() -> String,
    ) {
        let (label, key) = (usize::from(record.is_malicious()), (ticket, order));
        let is_settled = record.origin.is_some() || record.split.is_some() || record.case.is_some();
        let mut strata = strata(&record);
        strata.retain(|&(tier, stratum)| self.has_room(tier, stratum, ticket));
        if !is_settled && ticket >= self.ceilings[label] && strata.is_empty() {
            return;
        }
        let row = Arc::new(Row {
            ticket,
            order,
            place: place(),
            seen: record.seen,
            record,
        });
        if is_settled {
            return self.settled.push(row);
        }
        for (tier, stratum) in strata {
            let rows = self.strata[tier].entry(stratum).or_default();
            rows.insert(key, row.clone());
            if rows.len() > FOR_A_STRATUM {
                rows.pop_last();
            }
            if self.strata[tier].len() > MOST_STRATA {
                self.strata[tier].pop_last();
            }
        }
        if ticket < self.ceilings[label] {
            self.uniform[label].bytes += row.record.request.size();
            self.uniform[label].rows.insert(key, row);
            self.lower_ceiling(label, u64::MAX);
        }
    }

    fn has_room(&self, tier: usize, stratum: u64, ticket: u64) -> bool {
        let strata = &self.strata[tier];
        match strata.get(&stratum) {
            Some(rows) => {
                rows.len() < FOR_A_STRATUM
                    || rows
                        .last_key_value()
                        .is_some_and(|(last, _)| ticket <= last.0)
            }
            None => {
                strata.len() < MOST_STRATA
                    || strata
                        .last_key_value()
                        .is_some_and(|(&last, _)| stratum < last)
            }
        }
    }

    /// Lowers it to `most`, and further until the rows below it are within the bounds.
    pub fn lower_ceiling(&mut self, label: usize, most: u64) {
        let (Uniform { rows, bytes }, ceiling) =
            (&mut self.uniform[label], &mut self.ceilings[label]);
        *ceiling = most.min(*ceiling);
        while let Some(&(last, _)) = rows.keys().next_back()
            && (last >= *ceiling || rows.len() > self.size || *bytes > self.size * BYTES_FOR_A_ROW)
        {
            *ceiling = last.min(*ceiling);
            *bytes -= rows
                .pop_last()
                .map_or(0, |(_, row)| row.record.request.size());
        }
    }

    /// In the order of the input, each with whether it is kept only for its rare route or field.
    pub fn into_rows(self) -> Vec<(Row, bool)> {
        let uniform = self
            .uniform
            .into_iter()
            .flat_map(|uniform| uniform.rows.into_values());
        let mut rows: Vec<_> = uniform
            .chain(self.settled)
            .map(|row| (row, false))
            .collect();
        let mut seen: BTreeSet<_> = rows.iter().map(|(row, _)| row.order).collect();
        let rare = self
            .strata
            .into_iter()
            .flat_map(BTreeMap::into_values)
            .flat_map(Lowest::into_values);
        rows.extend(
            rare.filter(|row| seen.insert(row.order))
                .map(|row| (row, true)),
        );
        rows.sort_by_key(|(row, _)| row.order);
        rows.into_iter()
            .map(|(row, is_rare)| (Arc::unwrap_or_clone(row), is_rare))
            .collect()
    }
}

/// The route, and each field on it, in their tiers. The last segment of a path is often a title, so
/// it plays no part for a field. What the site refused has none, or scanners would fill them all.
fn strata(record: &Record) -> Vec<(usize, u64)> {
    /// So that one request with invented names cannot fill the strata.
    const MOST_FIELDS: usize = 32;
    let request = &record.request;
    let is_refused = record
        .status
        .is_some_and(|status| status >= 400 && status != 403);
    if record.is_malicious() || is_refused || request.size() > LARGEST_RARE_ROW {
        return Vec::new();
    }
    let route = |path: &str| {
        digest(
            path.split('/')
                .map(starred)
                .chain([request.method.as_str()]),
        )
    };
    let path = request.path();
    let parent = route(path.rsplit_once('/').map_or(path, |(parent, _)| parent));
    let in_body = request.body_field_names().take(MOST_FIELDS);
    let names = request
        .query()
        .take(MOST_FIELDS)
        .map(|(name, _)| name)
        .chain(in_body)
        .chain([""]);
    let names = names.filter(|name| !name.bytes().any(|byte| byte.is_ascii_digit()));
    names
        .map(|name| (1, parent ^ digest([name])))
        .chain([(0, route(path))])
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::dataset::Label;
    use crate::request::Request;

    fn sample() -> Sample {
        Sample::new(
            Screening {
                sample_size: Some(100),
                ..Screening::default()
            },
            u64::MAX,
        )
    }

    fn offer(sample: &mut Sample, number: u64, url: &str) {
        let record = Record::labelled(Request::new("GET", url), Label::Benign);
        sample.offer(ticket(0, number), (0, 0, number), record, String::new);
    }

    #[test]
    fn a_rare_route_and_a_rare_field_are_kept_beside_a_uniform_sample() {
        let mut sample = sample();
        for number in 0..50_000 {
            let url = match number {
                777 => "/admin/export".into(),
                40_000 => "/item/1?debug=on".into(),
                _ => format!("/item/{number}?ref=mail"),
            };
            offer(&mut sample, number, &url);
        }
        let (rare, uniform): (Vec<_>, Vec<_>) = sample
            .into_rows()
            .into_iter()
            .partition(|(_, is_rare)| *is_rare);
        assert_eq!(
            rare.iter().map(|(row, _)| row.order.2).collect::<Vec<_>>(),
            [777, 40_000]
        );
        let early = uniform
            .iter()
            .filter(|(row, _)| row.order.2 < 25_000)
            .count();
        assert!(
            uniform.len() == 100 && (35..=65).contains(&early),
            "{early}"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn samples_of_any_parts_merge_into_the_sample_of_the_whole(rows in prop::collection::vec(("/[a-f]{1,2}\\?[x-z]=", 0..4000_usize, 0..3_usize), 0..600)) {
            let (mut whole, mut parts, mut merged) = (sample(), [(); 3].map(|()| sample()), sample());
            for (number, (url, padding, part)) in (0..).zip(rows) {
                let url = url + &"a".repeat(padding);
                offer(&mut whole, number, &url);
                offer(&mut parts[part], number, &url);
            }
            for part in parts {
                merged.lower_ceiling(0, part.ceilings[0]);
                part.into_rows().into_iter().for_each(|(row, _)| merged.offer(row.ticket, row.order, row.record, String::new));
            }
            let essence = |sample: Sample| Vec::from_iter(sample.into_rows().into_iter().map(|(row, is_rare)| (row.order, is_rare)));
            prop_assert_eq!(essence(merged), essence(whole));
        }
    }
}
