//! New training requests made from old ones, by GIAAD and by grafting.
//!
//! An [`Augmenter`] is trained once. Any number of shards then generate from it, and together
//! give the same requests as one would.

mod bleu;
mod giaad;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::giaad::Giaad;
use crate::dataset::{Record, Split};
use crate::model::{BUILTIN, json_file};
use crate::nn::Device;
use crate::plant::{self, Payloads};
use crate::progress::Progress;
use crate::settings::AugmentationSettings;
use crate::store::Files;

const GRAFTING: &str = "grafting.json";

pub struct Augmenter {
    giaad: Option<Giaad>,
    grafting: Grafting,
}

/// All that grafting needs besides the records. Donors may lie elsewhere, so their values are kept.
#[derive(Deserialize, Serialize)]
struct Grafting {
    payloads: Option<Payloads>,
    pairs: Option<usize>,
    seed: u64,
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

impl Augmenter {
    /// Learns from records that are split already. Blocks, and needs a Tokio runtime if the
    /// settings name donors or a pretrained encoder.
    pub fn train(
        records: &[Record],
        settings: &AugmentationSettings,
        device: &Device,
        progress: &Progress,
    ) -> Result<Self> {
        let donors = &settings.graft.donors;
        let donated = plant::read_donors(donors, progress)?;
        let training: Vec<_> = records
            .iter()
            .filter(|record| record.split == Some(Split::Train))
            .collect();
        let uses_grammar = donors.iter().any(|donor| donor == BUILTIN);
        let payloads =
            (!donors.is_empty()).then(|| Payloads::new(uses_grammar, &donated, &training));
        let grafting = Grafting {
            payloads: payloads.transpose()?,
            pairs: settings.graft.pairs.map(|pairs| pairs as usize),
            seed: settings.seed.into(),
        };
        let giaad = (settings.giaad != Some(false))
            .then(|| Giaad::train(records, settings, device, progress));
        Ok(Self {
            giaad: giaad.transpose()?,
            grafting,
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
        let mut generated = match &self.giaad {
            Some(giaad) => giaad.generate(records, shard, progress)?,
            None => Vec::new(),
        };
        // Grafting is quick, so one shard does all of it.
        if shard.index + 1 == shard.count {
            let Grafting {
                payloads,
                pairs,
                seed,
            } = &self.grafting;
            progress.begin("grafting", 0);
            generated.extend(plant::graft(records, payloads.clone(), *pairs, *seed));
        }
        Ok(generated)
    }

    pub fn to_files(&self) -> Result<Files> {
        let mut files = self
            .giaad
            .as_ref()
            .map(Giaad::to_files)
            .transpose()?
            .unwrap_or_default();
        files.insert(GRAFTING.into(), serde_json::to_vec(&self.grafting)?.into());
        Ok(files)
    }

    pub fn from_files(files: &Files, device: &Device) -> Result<Self> {
        Ok(Self {
            giaad: (files.len() > 1)
                .then(|| Giaad::from_files(files, device))
                .transpose()?,
            grafting: json_file(files, GRAFTING)?,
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
        grafted: made_by(plant::STRATEGY).count(),
        bleu: bleu::bleu(pairs),
    }
}
