//! Dynamic batching: whatever arrives while one batch is scored becomes the next.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::{Prepared, Score, Scorer};

/// The work that may wait: two to three seconds of it for the Small preset on one core, so that the
/// last in line is answered before a proxy gives up.
const WAITING_WORK: usize = 4 << 20;
/// A batch takes no further call once it holds this much work.
const BATCH_WORK: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
#[error("the detector is overloaded")]
pub struct Overloaded;

#[derive(Clone)]
pub(super) struct Queue {
    calls: mpsc::Sender<Call>,
    room: Arc<Semaphore>,
    thread: Arc<JoinHandle<()>>,
}

struct Call {
    requests: Vec<Arc<Prepared>>,
    answer: oneshot::Sender<Result<Vec<Score>>>,
    room: OwnedSemaphorePermit,
}

impl Queue {
    /// Starts a thread that ends with the last clone of the queue.
    pub fn start(judge: Arc<Scorer>) -> Result<Self> {
        let (calls, waiting) = mpsc::channel();
        // In a shared pool, a batch would wait for another queue's to end.
        let cores = rayon::ThreadPoolBuilder::new().build()?;
        let thread = std::thread::Builder::new()
            .name("batches".into())
            .spawn(move || {
                while let Ok(first) = waiting.recv() {
                    let batch = gather(first, &waiting);
                    cores.install(|| answer(&judge, batch));
                }
            })?;
        Ok(Self {
            calls,
            thread: Arc::new(thread),
            room: Arc::new(Semaphore::new(WAITING_WORK)),
        })
    }

    pub fn is_running(&self) -> bool {
        !self.thread.is_finished()
    }

    pub async fn submit(&self, requests: Vec<Arc<Prepared>>, work: usize) -> Result<Vec<Score>> {
        // Raised limits must not keep a call out for good.
        let needed = work.min(WAITING_WORK / 8) as u32;
        let room = self
            .room
            .clone()
            .try_acquire_many_owned(needed)
            .map_err(|_| Overloaded)?;
        let (answer, answered) = oneshot::channel();
        // If the thread is gone, so is the call, and waiting for its answer fails.
        let _ = self.calls.send(Call {
            requests,
            answer,
            room,
        });
        answered.await.context("the model has stopped")?
    }
}

/// The calls that are waiting, less those whose callers have left.
fn gather(first: Call, waiting: &mpsc::Receiver<Call>) -> Vec<Call> {
    let (mut batch, mut work) = (Vec::new(), 0);
    for call in std::iter::once(first)
        .chain(waiting.try_iter())
        .filter(|call| !call.answer.is_closed())
    {
        work += call.room.num_permits();
        batch.push(call);
        if work >= BATCH_WORK {
            break;
        }
    }
    batch
}

fn answer(judge: &Scorer, batch: Vec<Call>) {
    let judge = |calls: &[Call]| {
        let requests: Vec<_> = calls
            .iter()
            .flat_map(|call| &call.requests)
            .map(Arc::as_ref)
            .collect();
        judge.score(&requests)
    };
    let mut scores = judge(&batch).map(Vec::into_iter);
    for call in batch {
        let own = match &mut scores {
            Ok(scores) => Ok(scores.take(call.requests.len()).collect()),
            // One request's failure is not the others'.
            Err(_) => judge(std::slice::from_ref(&call)),
        };
        // A caller that has left needs no answer.
        let _ = call.answer.send(own);
    }
}
