//! GIAAD's generator of requests (section IV).
//!
//! ```text
//! request ─► entities ─► mask the farthest ─► fill in, same shape ─► discriminator ─► new request
//! ```

mod generator;
mod sentence;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use rand::RngExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::generator::{Generator, Order};
use self::sentence::Sentence;
use super::Shard;
use crate::dataset::{Record, Split};
use crate::model::{Tokenizer, encoder_config, json_file, weights_file};
use crate::nn::{self, Device, EncoderConfig, Tensors};
use crate::profile::{Profile, Value};
use crate::progress::Progress;
use crate::request::{Location, Request, Slot};
use crate::settings::{AugmentationSettings, Preset, TrainingSettings};
use crate::store::Files;
use crate::train::language::Corpus;
use crate::train::{Recipe, Trainer, fetch_encoder};

pub const STRATEGY: &str = "giaad";

const DESCRIPTION: &str = "giaad.json";
const WEIGHTS: &str = "giaad.safetensors";
/// Tokens that the models read of a request.
const POSITIONS: usize = 256;
/// For each of the two models. They need to know the shape of the traffic, not its every value.
const STEPS: usize = 800;
/// Further variants of one request would be too alike to teach anything.
const MOST_VARIANTS: f64 = 4.0;
/// Requests that are generated together. Shards divide these, so batches do not depend on shards.
const PORTION: usize = 32;

pub struct Giaad {
    description: Description,
    weights: Tensors,
    generator: Generator,
}

#[derive(Deserialize, Serialize)]
struct Description {
    config: EncoderConfig,
    tokenizer: Tokenizer,
    reserved: BTreeSet<String>,
    seed: u32,
}

/// The original requests of the training part.
fn sources(records: &[Record]) -> (Vec<&Record>, Vec<Sentence>) {
    let sources: Vec<&Record> = records
        .iter()
        .filter(|record| record.split == Some(Split::Train) && record.origin.is_none())
        .collect();
    let sentences = sources
        .par_iter()
        .map(|record| Sentence::new(&record.request))
        .collect();
    (sources, sentences)
}

pub fn entities_of(request: &Request) -> Vec<String> {
    Sentence::new(request).words().map(str::to_owned).collect()
}

impl Giaad {
    pub fn train(
        records: &[Record],
        settings: &AugmentationSettings,
        device: &Device,
        progress: &Progress,
    ) -> Result<Self> {
        progress.begin("preparing", 0);
        let (_, sentences) = sources(records);
        let texts: Vec<&str> = sentences
            .iter()
            .map(|sentence| sentence.text.as_str())
            .collect();
        let pretrained = settings
            .encoder
            .as_deref()
            .map(fetch_encoder)
            .transpose()?
            .map(|(pretrained, _)| pretrained);
        let training = TrainingSettings {
            epochs: settings.epochs,
            ..TrainingSettings::default()
        };
        let recipe = Recipe::new(
            settings.preset,
            pretrained
                .as_ref()
                .map(|pretrained| pretrained.config.width),
            &training,
        )
        .within(STEPS);
        let (config, tokenizer, given) = if let Some(pretrained) = pretrained {
            pretrained.warn_if_headless();
            (pretrained.config, pretrained.tokenizer, pretrained.weights)
        } else {
            let size = if settings.preset == Preset::Small {
                1_000
            } else {
                52_000
            };
            (
                encoder_config(settings.preset, POSITIONS),
                Tokenizer::learn_byte_level(&texts, size)?,
                Tensors::default(),
            )
        };

        let corpus = Corpus::new(config, tokenizer.clone(), &texts)?;
        let mut run = Trainer::new(settings.seed, device, progress, None)?;
        let (language, _) = corpus.train_language_model(&mut run, given, recipe)?;
        let (discriminator, _) = corpus.train_discriminator(&mut run, language.clone(), recipe)?;
        let mut weights = Tensors::default();
        weights.nest("generator", &language);
        weights.nest("discriminator", &discriminator);
        let description = Description {
            config,
            tokenizer,
            reserved: sentence::reserved_words(&sentences),
            seed: settings.seed,
        };
        Self::load(description, weights, device)
    }

    fn load(description: Description, weights: Tensors, device: &Device) -> Result<Self> {
        let generator = Generator::load(
            description.config,
            description.tokenizer.clone(),
            weights.clone(),
            device,
        )?;
        Ok(Self {
            description,
            weights,
            generator,
        })
    }

    pub fn to_files(&self) -> Result<Files> {
        let files = [
            (DESCRIPTION, serde_json::to_vec(&self.description)?),
            (WEIGHTS, self.weights.to_safetensors()?),
        ];
        Ok(files
            .into_iter()
            .map(|(name, content)| (name.to_owned(), content.into()))
            .collect())
    }

    pub fn from_files(files: &Files, device: &Device) -> Result<Self> {
        Self::load(
            json_file(files, DESCRIPTION)?,
            weights_file(files, WEIGHTS)?,
            device,
        )
        .context("loading the generator")
    }

    /// About as many new requests of each label as there are records, where that many can change.
    pub fn generate(
        &self,
        records: &[Record],
        shard: Shard,
        progress: &Progress,
    ) -> Result<Vec<Record>> {
        let (sources, sentences) = sources(records);
        let orders = self.orders(records, &sources, &sentences);
        let portions: Vec<&[Order]> = orders.chunks(PORTION).collect();
        let portions = shard.of(&portions);
        progress.begin("generating", portions.len() as u64);
        let generated = portions.par_iter().map(|orders| {
            progress.check()?;
            self.generator.fill(orders).inspect(|_| progress.advance(1))
        });
        Ok(generated.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Decides which entities of each source may change, and how many variants it should give.
    fn orders<'a>(
        &self,
        records: &[Record],
        sources: &[&'a Record],
        sentences: &'a [Sentence],
    ) -> Vec<Order<'a>> {
        let Description { reserved, seed, .. } = &self.description;
        let labelled = || sources.iter().zip(sentences);
        let mut normal = Profile::default();
        for (record, sentence) in labelled().filter(|(record, _)| !record.is_malicious()) {
            let request = record.group();
            sentence
                .slots
                .iter()
                .for_each(|slot| normal.add(value_of(slot), request));
        }
        let orders = (0..).zip(labelled()).map(|(row, (record, sentence))| {
            let changeable = changeable(&normal, sentence, record.is_malicious());
            let entities = sentence
                .entities(reserved)
                .filter(|entity| changeable[entity.slot]);
            Order {
                record,
                sentence,
                entities: entities.collect(),
                variants: 0,
                random: nn::random(*seed, row),
            }
        });
        let mut orders: Vec<Order> = orders.filter(|order| !order.entities.is_empty()).collect();

        let variants = [false, true].map(|malicious| {
            let wanted = records
                .iter()
                .filter(|record| record.origin.is_none() && record.is_malicious() == malicious)
                .count();
            let able = orders
                .iter()
                .filter(|order| order.record.is_malicious() == malicious)
                .count();
            (wanted as f64 / able.max(1) as f64).min(MOST_VARIANTS)
        });
        for order in &mut orders {
            order.variants = (variants[usize::from(order.record.is_malicious())]
                + order.random.random::<f64>()) as usize;
        }
        orders
    }
}

fn value_of(slot: &Slot) -> Value<'_> {
    Value {
        location: slot.location,
        name: &slot.name,
        text: &slot.value,
    }
}

/// For each slot, whether it can change without making the label false.
///
/// The paper masks the most unusual entity of any request, which in an attack is the attack. Here a
/// value changes only where benign requests vary too, and only if it looks like theirs.
fn changeable(normal: &Profile, sentence: &Sentence, is_malicious: bool) -> Vec<bool> {
    let values = || sentence.slots.iter().map(value_of);
    let keeps_label = !is_malicious || values().any(|value| !normal.is_familiar(value));
    // A path's words name things that exist; only its numbers and ids vary freely.
    let varies = |value: Value| {
        value.location != Location::Path
            || value.text.contains(|symbol: char| symbol.is_ascii_digit())
    };
    values()
        .map(|value| {
            keeps_label && normal.is_open(value) && varies(value) && normal.is_familiar(value)
        })
        .collect()
}
