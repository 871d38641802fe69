//! Keeping a share of live traffic, as files that a Dataset takes as a source.
//!
//! The requests carry no label. The model's verdict only picks the folder, so that calling either
//! one benign or malicious stays a person's decision.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::backlog::{Backlog, ENTRY_BYTES, Entry};
use super::metrics::Outcomes;
use crate::dataset::{self, Record};
use crate::events::file_name;
use crate::redact::replace_secrets;
use crate::request::Request;
use crate::settings::Sampling;
use crate::store::StorePath;

/// A file is written after this long or at this size, which keeps a bucket from filling with tiny ones.
const FILE_INTERVAL: Duration = Duration::from_mins(5);
const FILE_BYTES: usize = 4 << 20;
/// Samples beyond these are dropped while the store is slow.
const WAITING_BYTES: u32 = 8 << 20;
const FOLDERS: [&str; 2] = ["passed", "flagged"];

pub struct Sampler {
    rate: f64,
    /// Each request, and whether it was flagged.
    waiting: Backlog<(Request, bool)>,
    outcomes: Outcomes,
    stop: CancellationToken,
    writer: Mutex<JoinHandle<()>>,
}

impl Sampler {
    pub async fn start(sampling: &Sampling, outcomes: Outcomes) -> Result<Self> {
        let folder = StorePath::open(&sampling.url).context("the folder for samples")?;
        for name in FOLDERS {
            folder
                .join(name)
                .prepare_folder()
                .await
                .context("the folder for samples")?;
        }
        let (waiting, samples) = Backlog::new(WAITING_BYTES);
        let stop = CancellationToken::new();
        let writer = tokio::spawn(write_files(samples, folder, outcomes.clone(), stop.clone()));
        Ok(Self {
            rate: sampling.rate,
            waiting,
            outcomes,
            stop,
            writer: writer.into(),
        })
    }

    /// Whether the next request is among those to keep.
    pub fn wants_next(&self) -> bool {
        rand::random_bool(self.rate)
    }

    pub fn keep(&self, request: Request, is_flagged: bool) {
        let bytes = ENTRY_BYTES + request.size();
        if self.waiting.offer((request, is_flagged), bytes).is_some() {
            self.outcomes.add("dropped", 1);
        }
    }

    /// Stores what has been kept so far.
    pub async fn finish(&self) {
        self.stop.cancel();
        if let Err(error) = (&mut *self.writer.lock().await).await {
            tracing::warn!("the last samples were lost: {error}");
        }
    }
}

async fn write_files(
    mut samples: mpsc::UnboundedReceiver<Entry<(Request, bool)>>,
    folder: StorePath,
    outcomes: Outcomes,
    stop: CancellationToken,
) {
    while !(stop.is_cancelled() && samples.is_empty()) {
        let (mut kept, mut bytes) = ([Vec::new(), Vec::new()], 0);
        let mut due = std::pin::pin!(tokio::time::timeout(FILE_INTERVAL, stop.cancelled()));
        while bytes < FILE_BYTES {
            tokio::select! {
                biased;
                Some(((request, is_flagged), _)) = samples.recv() => {
                    bytes += size_of::<Record>() + request.size();
                    kept[usize::from(is_flagged)].push(Record::from(request));
                }
                _ = &mut due => break,
            }
        }
        for (name, records) in FOLDERS
            .into_iter()
            .zip(kept)
            .filter(|(_, records)| !records.is_empty())
        {
            let count = records.len();
            let stored = store(folder.join(name), records).await;
            let stored =
                stored.inspect_err(|error| tracing::warn!("samples were not stored: {error:#}"));
            outcomes.add(if stored.is_ok() { "stored" } else { "dropped" }, count);
        }
    }
}

async fn store(folder: StorePath, mut records: Vec<Record>) -> Result<()> {
    let encoding = tokio::task::spawn_blocking(move || {
        // A panic costs one sample, and not those beside it.
        records.retain_mut(|record| {
            catch_unwind(AssertUnwindSafe(|| replace_secrets(&mut record.request))).is_ok()
        });
        dataset::encode(&records)
    });
    let file = folder.join(&file_name());
    Ok(file.write(encoding.await??).await?)
}
