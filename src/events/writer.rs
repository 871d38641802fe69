//! Stores events beside the checks, and through an outage of the store.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use backon::{ExponentialBuilder, Retryable};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::buffer::{self, Admission, Buffer};
use super::{RawEvent, file_name};
use crate::dataset;
use crate::settings::Limits;
use crate::store::{Access, StorePath};

/// Put before the variables of a store that only events go to.
pub const VARIABLE_PREFIX: &str = "EVENTS_";

/// A lone event is stored at once. While more keep coming the wait doubles, so that files stay few.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_mins(1);
/// Ample for the largest file, so a longer write has hung and is tried again.
const WRITE_TIMEOUT: Duration = Duration::from_mins(1);
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_max_delay(Duration::from_secs(8))
    .without_max_times();
/// What a pod's default grace period leaves after it has drained.
const LAST_WRITES: Duration = Duration::from_secs(12);

pub struct EventWriter {
    shared: Arc<Shared>,
    task: tokio::sync::Mutex<JoinHandle<()>>,
}

struct Shared {
    buffer: Mutex<Buffer>,
    has_events: Notify,
    is_filling: Notify,
    stop: CancellationToken,
    folder: StorePath,
    limits: Limits,
    /// Is told how many events were `stored`, `counted` or `dropped`.
    count: Box<dyn Fn(&'static str, usize) + Send + Sync>,
}

impl EventWriter {
    pub async fn start(
        url: &str,
        limits: Limits,
        count: impl Fn(&'static str, usize) + Send + Sync + 'static,
    ) -> Result<Self> {
        let opening = async {
            let folder = StorePath::open_with(url, &Access::own_or_shared(VARIABLE_PREFIX))?;
            folder.prepare_folder().await.map(|()| folder)
        };
        let shared = Arc::new(Shared {
            buffer: Mutex::new(Buffer::new()),
            has_events: Notify::new(),
            is_filling: Notify::new(),
            stop: CancellationToken::new(),
            folder: opening.await.context("the folder for events")?,
            limits,
            count: Box::new(count),
        });
        Ok(Self {
            task: tokio::spawn(shared.clone().write_files()).into(),
            shared,
        })
    }

    /// Never waits for the store.
    pub fn keep(&self, raw_event: RawEvent) {
        let (shared, keys) = (&self.shared, buffer::keys(&raw_event));
        let mut buffer = shared.buffer();
        let (admission, is_filling) = (buffer.admit(raw_event, keys), buffer.is_filling());
        drop(buffer);
        match admission {
            Admission::Kept => shared.has_events.notify_one(),
            Admission::Counted => (shared.count)("counted", 1),
            Admission::Dropped => (shared.count)("dropped", 1),
        }
        if is_filling {
            shared.is_filling.notify_one();
        }
    }

    /// Stores what has been kept so far.
    pub async fn finish(&self) {
        self.shared.stop.cancel();
        if !matches!(
            timeout(LAST_WRITES, &mut *self.task.lock().await).await,
            Ok(Ok(()))
        ) {
            tracing::warn!("the last events were not stored");
        }
    }
}

impl Shared {
    fn buffer(&self) -> MutexGuard<'_, Buffer> {
        self.buffer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn write_files(self: Arc<Self>) {
        let mut wait = SHORTEST_WAIT;
        loop {
            let quiet_since = tokio::time::Instant::now();
            self.stop
                .run_until_cancelled(self.has_events.notified())
                .await;
            if quiet_since.elapsed() > wait {
                wait = SHORTEST_WAIT;
            }
            self.stop
                .run_until_cancelled(timeout(wait, self.is_filling.notified()))
                .await;
            wait = LONGEST_WAIT.min(2 * wait);

            let is_last = self.stop.is_cancelled();
            let raw_events = self.buffer().take();
            let taken = raw_events.len();
            let stored = self
                .store(raw_events)
                .await
                .inspect_err(|error| tracing::warn!("events were lost: {error:#}"));
            let stored = stored.unwrap_or_default();
            (self.count)("stored", stored);
            (self.count)("dropped", taken - stored);
            if is_last {
                return;
            }
        }
    }

    /// Returns how many were stored, once the store has taken them.
    async fn store(&self, raw_events: Vec<RawEvent>) -> Result<usize> {
        if raw_events.is_empty() {
            return Ok(0);
        }
        let limits = self.limits;
        let encoding = tokio::task::spawn_blocking(move || {
            // A panic costs one event, and not those beside it.
            let redact = |raw_event: RawEvent| {
                catch_unwind(AssertUnwindSafe(|| raw_event.redact(&limits))).ok()
            };
            let events: Vec<_> = raw_events.into_iter().filter_map(redact).collect();
            anyhow::Ok((dataset::encode(&events)?, events.len()))
        });
        let (content, count) = encoding.await??;
        // Under one name, so that a write which only seemed to fail stores nothing twice.
        let file = self.folder.join(&file_name());
        let write =
            || async { anyhow::Ok(timeout(WRITE_TIMEOUT, file.write(content.clone())).await??) };
        write
            .retry(RETRIES)
            .notify(|error, _| tracing::warn!("events wait for the store: {error}"))
            .await?;
        Ok(count)
    }
}
