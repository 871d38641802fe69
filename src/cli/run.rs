//! `parapet run`: the four resources on this machine, in the order in which they read each other.

use std::{collections::BTreeMap, io, net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result, bail};
use clap::Parser;

use super::{Cli, signal::stoppable, terminal};
use crate::{
    api::{
        self, Batch, DetectorDeployment, Manifest, ModelSource, Output, ServedModel, Storage, Task,
        Work,
    },
    pipeline::{self, Worker},
};

pub const DEFAULT_STORE: &str = ".parapet";

#[derive(clap::Args)]
pub struct RunArgs {
    /// The resources, as for `kubectl apply`; `-` for standard input.
    #[arg(short, long = "filename", value_name = "FILE")]
    file: PathBuf,
    /// Where artifacts are kept, in place of each Dataset's `storage`.
    #[arg(long, value_name = "DIR", default_value = DEFAULT_STORE)]
    store: String,
    /// End after training.
    #[arg(long)]
    no_serve: bool,
    /// Where the detector serves its API.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Where the detector answers proxies.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8081")]
    check_listen: SocketAddr,
}

/// The result of each resource so far, by kind and name: `Dataset shop`.
type Outputs = BTreeMap<String, Output>;

impl RunArgs {
    pub async fn run(self) -> Result<()> {
        let manifest = self
            .read()
            .with_context(|| self.file.display().to_string())?;
        let mut outputs = Outputs::new();
        self.build(&manifest.datasets, &mut outputs).await?;
        self.build(&manifest.augmentation_jobs, &mut outputs)
            .await?;
        self.build(&manifest.training_jobs, &mut outputs).await?;
        match manifest.detectors.first().filter(|_| !self.no_serve) {
            Some(detector) => self.serve(detector, &outputs).await,
            None => Ok(()),
        }
    }

    fn read(&self) -> Result<Manifest> {
        let yaml = match self.file.to_str() {
            Some("-") => io::read_to_string(io::stdin()),
            _ => std::fs::read_to_string(&self.file),
        };
        let manifest = Manifest::parse(&yaml?)?;
        manifest.check_references()?;
        if manifest.detectors.len() > 1 && !self.no_serve {
            bail!(
                "only one DetectorDeployment can be served here; remove the others, or pass --no-serve"
            );
        }
        Ok(manifest)
    }

    async fn build<K: Batch>(&self, resources: &[K], outputs: &mut Outputs) -> Result<()> {
        for resource in resources {
            let title = api::title(resource);
            let input = resource
                .input()
                .and_then(|input| outputs.get(&input.to_string()));
            let task = resource
                .task(input)
                .filter(|_| !resource.job_settings().suspend);
            let Some(task) = task else {
                terminal::print(&format!(
                    "{title}: skipped, as it or its input is suspended\n"
                ))?;
                continue;
            };
            let worker = Worker {
                require_gpu: resource.job_settings().pod.wants_gpu(),
                ..Worker::default()
            };
            let output = self
                .stage(&title, task, worker)
                .await
                .with_context(|| title.clone())?;
            outputs.insert(title, output);
        }
        Ok(())
    }

    async fn stage(&self, title: &str, task: Task, worker: Worker) -> Result<Output> {
        let task = self.on_this_machine(task);
        let (storage, progress) = (task.storage.clone(), worker.progress.clone());
        let work = move || pipeline::run_whole(&task, &worker);
        let outcome = stoppable(&progress, work).await?;
        if let Some(failure) = outcome.failure {
            bail!(failure);
        }
        let reference = outcome.artifact.context("the stage left no result")?;
        let origin = if outcome.reused {
            "reused"
        } else {
            "stored at"
        };
        terminal::print(&format!("{title}: {origin} {}\n", reference.url))?;
        terminal::print(&describe(&outcome.summary.unwrap_or_default()))?;
        Ok(Output {
            reference,
            storage,
            service_account_name: String::new(),
        })
    }

    /// There are no Secrets or volume claims here: the environment and the current folder stand in.
    fn on_this_machine(&self, mut task: Task) -> Task {
        let store = Storage {
            url: self.store.clone(),
            ..Storage::default()
        };
        let bucket = std::mem::replace(&mut task.storage, store);
        if let Work::Ingest(work) = &mut task.work {
            for source in work.sources.iter_mut().chain(&mut work.cases) {
                source.volume_claim = None;
                let own = source
                    .storage
                    .get_or_insert_with(|| bucket.connection.clone());
                // Another server is not sent what may be the Dataset's keys.
                source.shares_keys = own.endpoint == bucket.connection.endpoint;
            }
        }
        task
    }

    async fn serve(&self, detector: &DetectorDeployment, outputs: &Outputs) -> Result<()> {
        let resolve = |source: &ModelSource| {
            let trained = source.training_job_ref.as_ref().and_then(|job| {
                let output = outputs.get(&format!("TrainingJob {}", job.name))?;
                Some(ServedModel::trained_by(&job.name, output.clone()))
            });
            let model = trained.or_else(|| source.fixed());
            model.context("the detector has no model, as its TrainingJob was skipped")
        };
        let spec = &detector.spec;
        if spec.tls.is_some() {
            tracing::warn!(
                "there are no Secrets here, so spec.tls is left out; `parapet serve --check-tls` takes files"
            );
        }
        let shadow = spec.shadow.as_ref().map(resolve).transpose()?;
        let mut command = vec![
            "parapet".into(),
            "serve".into(),
            format!("--listen={}", self.listen),
            format!("--check-listen={}", self.check_listen),
        ];
        command.extend(spec.serve_flags(&resolve(&spec.model)?, shadow.as_ref()));
        Box::pin(Cli::try_parse_from(command)?.command.run()).await
    }
}

/// A summary's figures on one line, and each of its texts on a line of its own.
fn describe(summary: &serde_json::Value) -> String {
    let (mut figures, mut lines) = (Vec::new(), Vec::new());
    for (name, value) in summary.as_object().into_iter().flatten() {
        let items = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        for item in items {
            match item.as_str() {
                Some(text) => lines.push(format!("  {name}: {}\n", terminal::printable(text))),
                None => figures.push(format!("{name} {item}")),
            }
        }
    }
    format!("  {}\n{}", figures.join(", "), lines.concat())
}
