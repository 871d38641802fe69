//! `parapet augment`: the originals and new requests, in one file.

use std::path::Path;

use anyhow::Result;

use super::data::Data;
use super::output::{AUGMENT_MARK, check_for_requests};
use super::{signal::stoppable, terminal};
use crate::augment::{self, Augmenter, Shard};
use crate::progress::Progress;
use crate::settings::{AugmentationSettings, Screening};
use crate::store::StorePath;
use crate::{dataset, nn};

#[derive(clap::Args)]
pub struct Augment {
    #[command(flatten)]
    data: Data,
    /// The file or object-store URL to write JSON Lines to; gzipped if it ends in `.gz`. It
    /// replaces only an earlier output of this command.
    #[arg(long, value_name = "FILE")]
    out: String,
    #[command(flatten)]
    settings: AugmentationSettings,
    #[command(flatten)]
    screening: Screening,
    /// Fail if no GPU can be used.
    #[arg(long)]
    gpu: bool,
}

impl Augment {
    pub async fn run(self) -> Result<()> {
        let out = StorePath::open(&self.out)?;
        let inputs: Vec<_> = self
            .data
            .names()
            .chain(self.settings.graft.donors.iter().map(String::as_str))
            .map(String::from)
            .collect();
        let check = || check_for_requests(&out, inputs.iter().map(String::as_str));
        check().await?;
        let watched = Progress::default();
        let progress = watched.clone();
        let (summary, content) = stoppable(&watched, move || {
            let device = nn::device(self.gpu)?;
            let originals =
                self.data
                    .for_learning(self.screening, self.settings.seed, &progress)?;
            let augmenter = Augmenter::train(&originals, &self.settings, &device, &progress)?;
            let generated = augmenter.generate(&originals, Shard::WHOLE, &progress)?;
            let mut lines = Vec::new();
            dataset::write_json_lines(originals.iter().chain(&generated), &mut lines)?;
            if generated.is_empty() {
                lines.splice(..1, AUGMENT_MARK.bytes());
            }
            let is_gzipped = Path::new(&self.out)
                .extension()
                .is_some_and(|ending| ending == "gz");
            let content = if is_gzipped {
                dataset::gzip(&lines)?
            } else {
                lines.into()
            };
            Ok((augment::summarize(&originals, &generated), content))
        })
        .await?;
        check().await?;
        out.write(content).await?;
        terminal::print(&format!(
            "Wrote {} requests to {out}: {} original, {} from GIAAD (BLEU {:.3}), {} grafted\n",
            summary.rows,
            summary.rows - summary.generated,
            summary.generated - summary.grafted,
            summary.bleu,
            summary.grafted,
        ))
    }
}
