//! `parapet worker`: what a Job's pod runs. [`crate::api::Task`] has the contract.

use std::{net::SocketAddr, path::PathBuf, process, time::Duration};

use anyhow::{Context, Result};
use axum::{Json, Router, routing::get};
use indicatif::HumanDuration;
use tokio::{net::TcpListener, sync::watch};

use super::{signal::stoppable, terminal};
use crate::{
    api::{EXIT_FAILED, EXIT_INTERRUPTED, Outcome, Reason, RunProgress, Step, TASK_VARIABLE, Task},
    pipeline,
    progress::{Progress, Snapshot, Stopped},
};

/// Each new text costs a write to the resource's status, so it changes no more often than this.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Worker {
    step: Step,
    /// The task, as JSON.
    #[arg(long, env = TASK_VARIABLE, hide_env_values = true)]
    task: String,
    /// The shard to generate.
    #[arg(long, env = "JOB_COMPLETION_INDEX", default_value_t)]
    shard: u32,
    /// Fail if there is no GPU.
    #[arg(long)]
    gpu: bool,
    /// Where /progress is served.
    #[arg(long)]
    listen: SocketAddr,
    /// Where the outcome is written.
    #[arg(long, default_value = "/dev/termination-log")]
    outcome: PathBuf,
}

impl Worker {
    pub async fn run(self) -> Result<()> {
        let task: Task = serde_json::from_str(&self.task).context("reading the task")?;
        let progress = Progress::default();
        show_progress(&progress, self.listen).await?;
        let worker = pipeline::Worker {
            progress: progress.clone(),
            require_gpu: self.gpu,
            shard: self.shard,
        };
        let step = self.step;
        let outcome = match stoppable(&progress, move || pipeline::run(&task, step, &worker)).await
        {
            Ok(outcome) => outcome,
            Err(error) if error.is::<Stopped>() => process::exit(EXIT_INTERRUPTED),
            Err(error) => Outcome {
                failure: Some(pipeline::explain(&error)),
                ..Outcome::default()
            },
        };
        std::fs::write(&self.outcome, serde_json::to_vec(&outcome)?)
            .with_context(|| format!("writing {}", self.outcome.display()))?;
        if let Some(failure) = outcome.failure {
            tracing::error!(reason = ?failure.reason, "{failure}");
            // The cause may be this pod or its node, so the Job tries again.
            let is_final = failure.reason != Reason::WorkerFailed;
            process::exit(if is_final { EXIT_FAILED } else { 1 });
        }
        terminal::print(&format!("{}\n", serde_json::json!(outcome)))
    }
}

async fn show_progress(progress: &Progress, address: SocketAddr) -> Result<()> {
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    let (latest, shown) = watch::channel(None);
    let progress = progress.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            latest.send_replace(Some(describe(progress.snapshot())));
        }
    });
    let answer = move || std::future::ready(Json(shown.borrow().clone()));
    let routes = Router::new().route("/progress", get(answer));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

fn describe(snapshot: Snapshot) -> RunProgress {
    let Snapshot {
        phase,
        done,
        total,
        seconds_left,
    } = snapshot;
    let text = match (done, (100 * done).checked_div(total)) {
        (_, Some(percent)) => format!("{phase} {percent}%"),
        (0, None) => phase,
        (_, None) => format!("{phase} {done}"),
    };
    let time_left =
        seconds_left.map(|left| format!("{:#}", HumanDuration(Duration::from_secs(left))));
    RunProgress { text, time_left }
}
