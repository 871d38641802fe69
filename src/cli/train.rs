//! `parapet train`: a bundle and its report.

use anyhow::{Result, ensure};

use super::data::{Cases, Data};
use super::output::check_for_bundle;
use super::{eval, signal::stoppable, terminal};
use crate::eval::threshold;
use crate::model::Bundle;
use crate::progress::Progress;
use crate::redact::masked_address;
use crate::report::Provenance;
use crate::settings::{ModelSettings, Screening, TrainingSettings};
use crate::store::{self, Artifact, StorePath, artifact};
use crate::{dataset, nn, report, train};

#[derive(clap::Args)]
pub struct Train {
    #[command(flatten)]
    data: Data,
    #[command(flatten)]
    cases: Cases,
    /// The folder or object-store URL for the bundle. It replaces only an earlier output of this
    /// command.
    #[arg(long, value_name = "DIR")]
    out: String,
    #[command(flatten)]
    model: ModelSettings,
    #[command(flatten)]
    training: TrainingSettings,
    #[command(flatten)]
    screening: Screening,
    /// Fail if no GPU can be used.
    #[arg(long)]
    gpu: bool,
}

impl Train {
    pub async fn run(self) -> Result<()> {
        let out = StorePath::open(&self.out)?;
        check_for_bundle(&out).await?;
        let report_file = out.join(report::FILE);
        for input in [&self.training.teacher, &self.training.from]
            .into_iter()
            .flatten()
        {
            ensure!(
                !StorePath::open(input)?.is(&out),
                "{out} is among the inputs; choose another --out"
            );
        }
        let watched = Progress::default();
        let progress = watched.clone();
        let (bundle, cases, report) = stoppable(&watched, move || {
            let device = nn::device(self.gpu)?;
            let cases = self.cases.read(self.screening)?;
            let mut records =
                self.data
                    .for_learning(self.screening, self.training.seed, &progress)?;
            records.extend(cases);
            let mut trained = train::train(
                &records,
                &self.model,
                &self.training,
                &device,
                &progress,
                None,
            )?;
            let bundle = &mut trained.bundle;
            Bundle::check_learned(&bundle.metrics, bundle.lineage.model.architecture)
                .map_err(anyhow::Error::msg)?;
            bundle
                .lineage
                .inputs
                .insert("data".into(), store::digest(&dataset::encode(&records)?));
            let names = self
                .data
                .names()
                .chain(self.cases.names.iter().map(String::as_str));
            let provenance = Provenance {
                data: names.map(masked_address).collect(),
                model: Artifact::of(bundle.to_files()?).digest,
            };
            let report = report::render(&trained, &provenance)?;
            Ok((trained.bundle, trained.cases, report))
        })
        .await?;
        check_for_bundle(&out).await?;
        let stored = artifact::replace(&out, bundle.to_files()?).await?;
        report_file.write(report.into()).await?;

        let (part, metrics) = match &bundle.metrics.test {
            Some(test) => ("test", test),
            None => ("validation", &bundle.metrics.validation),
        };
        let caveat = if bundle.metrics.synthetic {
            ", whose attacks are synthetic"
        } else {
            ""
        };
        terminal::print(&format!(
            "Wrote {} to {out}\nReport: {report_file}\nOn the {part} part{caveat}, at the threshold {:.4}:\n{}{}\n",
            stored.digest,
            bundle.threshold.probability(),
            eval::describe(metrics),
            bundle
                .metrics
                .calibration
                .as_ref()
                .map_or_default(threshold::explain),
        ))?;
        match (cases.rows, cases.false_positives + cases.false_negatives) {
            (0, _) => Ok(()),
            (rows, 0) => terminal::print(&format!("It judges all {rows} cases rightly.\n")),
            (rows, wrong) => terminal::print(&format!(
                "It gets {wrong} of {rows} cases wrong; `parapet compare --cases` lists them.\n"
            )),
        }
    }
}
