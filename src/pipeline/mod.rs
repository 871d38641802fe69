//! Each batch resource's stage as one function, the same in a pod and under `parapet run`.
//!
//! ```text
//! Task ──► key ──► in the store? ──no──► compute ──► publish ──► Outcome
//!                       └──────────yes──────────────────────────────▲
//! ```
//!
//! Everything here blocks, and must run on a blocking thread of a Tokio runtime.

mod artifacts;
mod augment;
mod checkpoint;
mod failure;
mod gate;
pub mod history;
mod ingest;
pub mod prune;
mod train;

use anyhow::Result;

use self::artifacts::ArtifactStore;
pub use self::failure::explain;
use crate::{
    api::{Failure, Outcome, Reason, Step, Task, Work},
    nn::{self, Device},
    progress::Progress,
};

/// The process that does a step.
#[derive(Clone, Default)]
pub struct Worker {
    pub progress: Progress,
    /// Fail instead of falling back to the CPU.
    pub require_gpu: bool,
    /// Which shard [`Step::Generate`] makes.
    pub shard: u32,
}

/// Does all of a task in this process.
pub fn run_whole(task: &Task, worker: &Worker) -> Result<Outcome> {
    let built = run(task, Step::Build, worker)?;
    if built.artifact.is_some() || built.failure.is_some() {
        return Ok(built);
    }
    Ok(Outcome {
        reused: built.reused,
        ..run(task, Step::Gate, worker)?
    })
}

/// Does one step of a task.
#[tracing::instrument(name = "stage", skip_all, fields(resource = task.owner, step = step.name()))]
pub fn run(task: &Task, step: Step, worker: &Worker) -> Result<Outcome> {
    let artifacts = &ArtifactStore::open(task, &worker.progress)?;
    match &task.work {
        Work::Ingest(work) => ingest::run(work, step, artifacts, worker),
        Work::Augment(work) => augment::run(work, step, artifacts, worker),
        Work::Train(work) => train::run(work, step, artifacts, worker),
    }
}

impl Worker {
    fn device(&self) -> Result<Device> {
        nn::device(self.require_gpu)
            .map_err(|error| Failure::new(Reason::GpuUnavailable, format!("{error:#}")).into())
    }
}

/// A figure as `kubectl get` should show it.
fn rounded(figure: f64) -> f64 {
    (figure * 1e4).round() / 1e4
}
