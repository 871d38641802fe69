//! The stage of an `AugmentationJob`.
//!
//! ```text
//! Prepare ──► work/KEY/augmenter ──► Generate ──► work/KEY/shard-I-of-N ──► Merge
//! ```
//!
//! Each step first looks for its own result, so a pod that is replaced repeats little.

use anyhow::Result;

use super::{
    Worker,
    artifacts::{AUGMENTED, ArtifactStore, REQUESTS, SUMMARY, Stored, WORK},
    rounded,
};
use crate::{
    api::{
        AugmentationJob, AugmentationSummary, AugmentationWork, Batch, Failure, Outcome, Reason,
        Step,
    },
    augment::{self, Augmenter, Shard},
    dataset::{self, Record},
    plant,
    store::{self, Files, StorePath},
    train,
};

/// Raise this when the same data and settings give other requests.
const VERSION: u32 = 4;

pub fn run(
    work: &AugmentationWork,
    step: Step,
    artifacts: &ArtifactStore,
    worker: &Worker,
) -> Result<Outcome> {
    let donors = plant::read_donors(&work.settings.graft.donors, &worker.progress)?;
    let donors = store::digest(&serde_json::to_vec(&donors)?);
    let encoder = work
        .settings
        .encoder
        .as_deref()
        .map(train::encoder_digest)
        .transpose()?;
    let key = &store::key(&(VERSION, &work.data.digest, &work.settings, donors, encoder));
    let run = AugmentStage {
        work,
        key,
        artifacts,
        worker,
    };
    let stored = match artifacts.find(&artifacts.place(AUGMENTED, key))? {
        None if step != Step::Lookup => run.advance(step)?,
        found => found,
    };
    let Some(stored) = stored else {
        return Ok(Outcome::default());
    };
    artifacts.write_state(AugmentationJob::STAGE, &stored.reference())?;
    let mut summary: AugmentationSummary = stored.summary()?;
    summary.bleu = rounded(summary.bleu);
    Ok(stored.outcome(&summary))
}

struct AugmentStage<'a> {
    work: &'a AugmentationWork,
    key: &'a str,
    artifacts: &'a ArtifactStore<'a>,
    worker: &'a Worker,
}

impl AugmentStage<'_> {
    /// Does a step, and returns the artifact if that was the last.
    fn advance(&self, step: Step) -> Result<Option<Stored>> {
        let originals = &self.artifacts.requests(&self.work.data)?;
        let generated = match step {
            Step::Lookup | Step::Prepare => return self.augmenter(originals).map(|_| None),
            Step::Generate => return self.store_shard(originals).map(|()| None),
            Step::Merge => self.stored_shards()?,
            Step::Build | Step::Gate => self.generate(originals, Shard::WHOLE)?,
        };
        let summary = augment::summarize(originals, &generated);
        let files = Files::from([
            (
                REQUESTS.into(),
                dataset::encode(originals.iter().chain(&generated))?,
            ),
            (SUMMARY.into(), serde_json::to_vec_pretty(&summary)?.into()),
        ]);
        let stored = self
            .artifacts
            .publish(&self.artifacts.place(AUGMENTED, self.key), &files)?;
        self.artifacts.clear_work(self.key);
        Ok(Some(stored))
    }

    /// Always the stored one, so that all shards agree even if two were trained.
    fn augmenter(&self, originals: &[Record]) -> Result<Augmenter> {
        let device = &self.worker.device()?;
        let location = self.artifacts.place(WORK, self.key).join("augmenter");
        let stored = self.artifacts.find_or_make(&location, || {
            Augmenter::train(
                originals,
                &self.work.settings,
                device,
                &self.worker.progress,
            )?
            .to_files()
        })?;
        Augmenter::from_files(&stored.artifact.files, device)
    }

    fn generate(&self, originals: &[Record], shard: Shard) -> Result<Vec<Record>> {
        self.augmenter(originals)?
            .generate(originals, shard, &self.worker.progress)
    }

    fn store_shard(&self, originals: &[Record]) -> Result<()> {
        let shard = Shard {
            index: self.worker.shard as usize,
            count: self.work.shards as usize,
        };
        let stored = self
            .artifacts
            .find_or_make(&self.shard_place(self.worker.shard), || {
                let requests = dataset::encode(&self.generate(originals, shard)?)?;
                Ok(Files::from([(REQUESTS.into(), requests)]))
            });
        stored.map(drop)
    }

    fn stored_shards(&self) -> Result<Vec<Record>> {
        let mut generated = Vec::new();
        for location in (0..self.work.shards).map(|index| self.shard_place(index)) {
            let lost = || Failure::new(Reason::NotFound, format!("{location} has been lost"));
            generated.extend(
                self.artifacts
                    .find(&location)?
                    .ok_or_else(lost)?
                    .requests()?,
            );
        }
        Ok(generated)
    }

    fn shard_place(&self, index: u32) -> StorePath {
        let name = format!("shard-{index}-of-{}", self.work.shards);
        self.artifacts.place(WORK, self.key).join(&name)
    }
}
