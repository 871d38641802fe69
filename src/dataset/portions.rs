//! Records a portion at a time, read on one thread while another works on them.

use std::sync::mpsc;

use anyhow::{Context, Result};
use tokio::runtime::Handle;

use super::source::check_found;
use super::{Labels, Position, Record, Source};

/// Enough for every core to have work. A portion is smaller when no more has arrived, so that a
/// live log is followed.
const ROWS: usize = 1024;
/// Ends a portion of large requests early, which bounds its memory.
const BYTES: usize = 8 << 20;
/// Bounds the memory of what waits, where rows are large.
const WAITING_BYTES: u32 = 32 << 20;

/// Hands `visit` the records in order, and the file and line of each. Blocks like [`Source::for_each`].
pub fn in_portions(
    sources: &[Source],
    labels: Labels,
    mut visit: impl FnMut(Vec<Record>, Vec<String>) -> Result<()>,
) -> Result<()> {
    let (sender, rows) = mpsc::sync_channel(ROWS);
    let (runtime, owned) = (Handle::current(), sources.to_vec());
    let reading = runtime.spawn_blocking(move || {
        let room = std::sync::Arc::new(tokio::sync::Semaphore::new(WAITING_BYTES as usize));
        let send = |record: Record, at: Position| {
            let bytes = record.request.size().min(WAITING_BYTES as usize) as u32;
            let room = futures::executor::block_on(room.clone().acquire_many_owned(bytes))?;
            sender
                .send((record, at.to_string(), room))
                .ok()
                .context("the work has ended")
        };
        owned
            .iter()
            .try_for_each(|source| source.for_each(labels, send).map(drop))
    });
    let mut found = 0;
    for first in &rows {
        let mut bytes = 0;
        let waiting = std::iter::once(first).chain(rows.try_iter()).take(ROWS);
        let (mut records, mut places) = (Vec::new(), Vec::new());
        for (record, place, _room) in waiting {
            bytes += record.request.size();
            records.push(record);
            places.push(place);
            if bytes >= BYTES {
                break;
            }
        }
        found += records.len();
        visit(records, places)?;
    }
    runtime.block_on(reading)??;
    check_found(sources, found)
}
