//! Reads the files of a folder that others add to, each file once and the newest first.

use std::cmp::Reverse;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, anyhow};
use foldhash::HashSet;
use futures::{Stream, StreamExt};

use crate::dataset;
use crate::events::Event;
use crate::redact::without_quoted_input;
use crate::store::{Entry, StorePath};

/// Enough to hide a cloud store's latency.
const READ_AT_ONCE: usize = 16;
/// A detector's largest file is a small part of this.
const LARGEST_FILE: u64 = 1 << 30;

pub struct Folder {
    pub location: StorePath,
    seen: HashSet<String>,
}

impl Folder {
    pub fn new(location: StorePath) -> Self {
        Self {
            location,
            seen: HashSet::default(),
        }
    }

    /// The files that no earlier call has given. A missing folder has none.
    pub async fn new_files(&mut self) -> Result<Vec<Entry>> {
        let mut entries = self.location.entries().await?;
        entries.retain(|entry| self.seen.insert(entry.location.to_string()));
        entries.sort_by_key(|entry| Reverse(entry.modified));
        Ok(entries)
    }

    /// Has the next call give this file again.
    pub fn forget(&mut self, file: &StorePath) {
        self.seen.remove(&file.to_string());
    }

    /// Keeps the next call from giving this file.
    pub fn skip(&mut self, file: &StorePath) {
        self.seen.insert(file.to_string());
    }
}

/// Each file with what `parse` made of its name and content.
pub fn read<T: Send + 'static>(
    files: Vec<Entry>,
    parse: fn(&str, &[u8]) -> Result<T>,
) -> impl Stream<Item = (StorePath, Result<T>)> {
    let read = move |file: StorePath| async move {
        let parsed = async {
            let (name, content) = (file.to_string(), file.read().await?);
            tokio::task::spawn_blocking(move || parse(&name, &content)).await?
        };
        let parsed = parsed.await;
        (file, parsed)
    };
    futures::stream::iter(files)
        .map(|entry| entry.location)
        .map(read)
        .buffered(READ_AT_ONCE)
}

pub fn events(name: &str, content: &[u8]) -> Result<Vec<Event>> {
    let text = dataset::text(Box::new(content))?;
    let mut events = Vec::new();
    for (number, line) in (1..).zip(BufReader::new(text.take(LARGEST_FILE)).lines()) {
        let line = line.with_context(|| format!("{name}, line {number}"))?;
        let line = line.trim();
        if !line.is_empty() {
            let event = serde_json::from_str(line);
            events.push(event.map_err(|error| {
                anyhow!("{name}, line {number}: {}", without_quoted_input(&error))
            })?);
        }
    }
    Ok(events)
}
