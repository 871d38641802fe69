//! New training requests made from old ones, by GIAAD and by grafting.
//!
//! An [`Augmenter`] is trained once. Any number of shards then generate from it, and together
//! give the same requests as one would.

mod bleu;
mod giaad;
pub mod graft;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use serde::Serialize;

use self::giaad::Giaad;
use crate::dataset::{self, Record, Source};
use crate::nn::Device;
use crate::progress::Progress;
use crate::redact::replace_secrets;
use crate::settings::{AugmentationSettings, GraftSettings};
use crate::store::Files;

const GRAFTS: &str = "grafts.json";

pub struct Augmenter {
    giaad: Giaad,
    /// Grafting is quick and may need donors from elsewhere, so it is done once, with the training.
    grafts: Vec<Record>,
}

/// One of `count` consecutive parts of the work.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    fn of<T>(self, items: &[T]) -> &[T] {
        &items[items.len() * self.index / self.count..items.len() * (self.index + 1) / self.count]
    }
}

/// The requests at the donor URLs, with stand-ins for their secrets. Blocks.
pub fn read_donors(settings: &GraftSettings, progress: &Progress) -> Result<Vec<Record>> {
    let sources = settings.donor_urls().map(|url| Source::open(url, None));
    let read = sources
        .collect::<Result<Vec<_>>>()
        .and_then(|sources| dataset::read(&sources, progress));
    let mut donated = read.context("reading the donors")?;
    for record in &mut donated {
        replace_secrets(&mut record.request);
    }
    Ok(donated)
}

impl Augmenter {
    /// Learns from records that are split already. Blocks, and needs a Tokio runtime if the
    /// settings name donors or a pretrained encoder.
    pub fn train(
        records: &[Record],
        settings: &AugmentationSettings,
        device: &Device,
        progress: &Progress,
    ) -> Result<Self> {
        let donated = read_donors(&settings.graft, progress)?;
        let grafts = graft::graft(records, &donated, &settings.graft, settings.seed.into())?;
        Ok(Self {
            giaad: Giaad::train(records, settings, device, progress)?,
            grafts,
        })
    }

    /// One shard's new requests, from the records that the augmenter was trained on.
    pub fn generate(
        &self,
        records: &[Record],
        shard: Shard,
        progress: &Progress,
    ) -> Result<Vec<Record>> {
        ensure!(
            shard.index < shard.count,
            "there is no shard {} among {}",
            shard.index,
            shard.count
        );
        let mut generated = self.giaad.generate(records, shard, progress)?;
        if shard.index + 1 == shard.count {
            generated.extend_from_slice(&self.grafts);
        }
        Ok(generated)
    }

    pub fn to_files(&self) -> Result<Files> {
        let mut files = self.giaad.to_files()?;
        files.insert(GRAFTS.into(), serde_json::to_vec(&self.grafts)?.into());
        Ok(files)
    }

    pub fn from_files(files: &Files, device: &Device) -> Result<Self> {
        Ok(Self {
            giaad: Giaad::from_files(files, device)?,
            grafts: crate::model::json_file(files, GRAFTS)?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// All requests, original and new.
    pub rows: usize,
    pub generated: usize,
    /// Those of the new requests that are grafts.
    pub grafted: usize,
    /// BLEU-4 of GIAAD's requests against their originals, from 0 to 1.
    pub bleu: f64,
}

pub fn summarize(originals: &[Record], generated: &[Record]) -> Summary {
    let by_key: HashMap<_, _> = originals
        .iter()
        .filter(|record| record.origin.is_none())
        .map(|record| ((record.group(), &record.request.method), record))
        .collect();
    let made_by = |strategy| {
        generated.iter().filter(move |record| {
            record
                .origin
                .as_ref()
                .is_some_and(|origin| origin.strategy == strategy)
        })
    };
    let pairs = made_by(giaad::STRATEGY).filter_map(|record| {
        let original = by_key.get(&(record.group(), &record.request.method))?;
        Some([record, *original].map(|record| giaad::entities_of(&record.request)))
    });
    Summary {
        rows: originals.len() + generated.len(),
        generated: generated.len(),
        grafted: made_by(graft::STRATEGY).count(),
        bleu: bleu::bleu(pairs),
    }
}
