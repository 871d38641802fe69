//! From a sample of traffic to the records that are stored or learned from.

use anyhow::Result;
use foldhash::HashMap;

use super::gather::Gathered;
use super::quality::{QualityCheck, QualityReport};
use super::suspects::SuspectFilter;
use super::{Label, Record, Source, Split, split};
use crate::progress::Progress;
use crate::settings::{Screening, SplitSettings};

/// Requests that are examined at once.
const PORTION: usize = 1024;
/// No client has more rows in the training part than this, or than the one that ranks here. Where a
/// log names fewer clients, they are likely a load balancer's addresses.
const MOST_FOR_A_CLIENT: usize = 2000;
const RANK_OF_A_BUSY_CLIENT: usize = 20;

pub struct Screened {
    /// Each has its part.
    pub records: Vec<Record>,
    pub quality: QualityReport,
    /// The requests that they were drawn from.
    pub read: u64,
}

/// Sets suspected attacks aside and splits the rest. Logs what it warns of.
pub fn screen(
    gathered: Gathered,
    sources: &[Source],
    screening: Screening,
    settings: &SplitSettings,
    progress: &Progress,
) -> Result<Screened> {
    let read = gathered.sample.read;
    let rows = gathered.sample.into_rows();
    progress.begin("screening", rows.len() as u64);
    let is_unchecked = |source: u32| {
        sources[source as usize].label == Some(Label::Benign) && !screening.keep_suspects
    };
    let (mut filter, mut doubts) = (SuspectFilter::new()?, Vec::new());
    for portion in rows.chunks(PORTION) {
        let unchecked = portion.iter().filter(|(row, _)| is_unchecked(row.order.0));
        doubts.extend(filter.examine(&unchecked.map(|(row, _)| &row.record).collect::<Vec<_>>())?);
        progress.advance(portion.len() as u64);
        progress.check()?;
    }

    let (mut check, mut doubts) = (QualityCheck::default(), doubts.into_iter());
    let (mut records, mut rare, mut tickets) = (Vec::new(), Vec::new(), Vec::new());
    for (row, is_rare) in rows {
        let doubt = is_unchecked(row.order.0)
            .then(|| doubts.next())
            .flatten()
            .flatten();
        if doubt.is_some_and(|doubt| filter.is_suspect(&doubt)) {
            check.set_aside(row.record.request, row.place);
            continue;
        }
        check.add(&row.record, row.order.0 as usize);
        if is_rare {
            // The threshold is set on the uniform sample alone.
            rare.push(Record {
                split: Some(Split::Train),
                ..row.record
            });
        } else {
            tickets.push(row.ticket);
            records.push(row.record);
        }
    }
    split(&mut records, settings);
    limit_clients(&mut records, &tickets);
    records.extend(rare);

    let mut quality = check.finish();
    for warning in &quality.warnings {
        tracing::warn!("{warning}");
    }
    quality.warnings.extend(gathered.warnings);
    Ok(Screened {
        records,
        quality,
        read,
    })
}

/// Keeps a crawler or a monitor from making up the training part.
fn limit_clients(records: &mut Vec<Record>, tickets: &[u64]) {
    let client = |record: &Record| {
        record
            .seen
            .client
            .filter(|_| record.is_traffic() && record.split == Some(Split::Train))
    };
    let mut by_client = HashMap::<u16, Vec<u64>>::default();
    for (record, &ticket) in records.iter().zip(tickets) {
        client(record).inspect(|&client| by_client.entry(client).or_default().push(ticket));
    }
    let mut counts: Vec<_> = by_client.values().map(Vec::len).collect();
    counts.sort_unstable();
    let Some(most) = counts
        .iter()
        .nth_back(RANK_OF_A_BUSY_CLIENT - 1)
        .map(|&busy| busy.max(MOST_FOR_A_CLIENT))
    else {
        return;
    };
    for tickets in by_client.values_mut() {
        tickets.sort_unstable();
    }
    let mut tickets = tickets.iter();
    records.retain(|record| {
        let ticket = tickets.next();
        client(record)
            .and_then(|client| by_client[&client].get(most))
            .is_none_or(|ceiling| ticket < Some(ceiling))
    });
}
