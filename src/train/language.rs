//! GIAAD's two self-supervised objectives (section IV.B), which need text and no labels.

use anyhow::Result;
use foldhash::HashMap;
use rand::prelude::*;
use rayon::prelude::*;

use super::{Objective, Recipe, Trainer};
use crate::model::{Classifier, Epoch, LanguageModel, Sequences, Tokenizer};
use crate::nn::{EncoderConfig, Random, SoftmaxTarget, SparseRows, Tape, Tensor, Tensors};

const MASKED_SHARE: f64 = 0.2;

/// Tokenised texts, and the shape of the models that learn them.
pub struct Corpus {
    config: EncoderConfig,
    tokenizer: Tokenizer,
    sequences: Vec<Vec<u32>>,
}

impl Corpus {
    /// A text that occurs `n` times is kept `√n` times, so that boilerplate does not outweigh the
    /// rest. What does not fit the encoder is cut off.
    pub fn new(config: EncoderConfig, tokenizer: Tokenizer, texts: &[&str]) -> Result<Self> {
        let mut counts = HashMap::<&str, usize>::default();
        let kept = texts.iter().copied().filter(|text| {
            let count = counts.entry(text).or_default();
            *count += 1;
            count.isqrt().pow(2) == *count
        });
        let kept: Vec<&str> = kept.collect();
        let mut sequences: Vec<Vec<u32>> = kept
            .par_iter()
            .map(|text| tokenizer.ids(text))
            .collect::<Result<_>>()?;
        sequences.retain(|sequence| sequence.len() > 2);
        for sequence in &mut sequences {
            sequence.truncate(config.positions);
        }
        Ok(Self {
            config,
            tokenizer,
            sequences,
        })
    }

    /// Trains a [`LanguageModel`] to fill in masked tokens.
    pub fn train_language_model(
        &self,
        run: &mut Trainer,
        given: Tensors,
        recipe: Recipe,
    ) -> Result<(Tensors, Vec<Epoch>)> {
        run.fit_new("learning the language", given, recipe, |root| {
            Ok(FillMasks(
                self,
                LanguageModel::load(root, &self.config, self.tokenizer.size())?,
            ))
        })
    }

    /// Trains a [`Classifier`] to give a corrupted text a higher logit than an original.
    pub fn train_discriminator(
        &self,
        run: &mut Trainer,
        given: Tensors,
        recipe: Recipe,
    ) -> Result<(Tensors, Vec<Epoch>)> {
        run.fit_new("training the discriminator", given, recipe, |root| {
            Ok(SpotCorruption(
                self,
                Classifier::load(root, &self.config, self.tokenizer.size())?,
            ))
        })
    }

    /// Replaces, inserts or removes a few tokens.
    fn corrupt(&self, sequence: &mut Vec<u32>, random: &mut Random) {
        for _ in 0..random.random_range(1..=1 + sequence.len() / 16) {
            let at = random.random_range(1..sequence.len() - 1);
            let token = random.random_range(0..self.tokenizer.size() as u32);
            match random.random_range(0..5) {
                0 if sequence.len() > 3 => drop(sequence.remove(at)),
                1 | 2 if sequence.len() < self.config.positions => {
                    sequence.insert(at + random.random_range(0..2), token);
                }
                _ => sequence[at] = token,
            }
        }
    }
}

struct FillMasks<'a>(&'a Corpus, LanguageModel);

impl Objective for FillMasks<'_> {
    fn rows(&self) -> usize {
        self.0.sequences.len()
    }

    fn losses(
        &self,
        tape: &mut Tape,
        rows: &[usize],
        random: &mut Random,
    ) -> Result<(Tensor, Vec<SoftmaxTarget>)> {
        let Self(corpus, model) = self;
        let (mut masked, mut positions, mut hidden) = (Vec::new(), Vec::new(), Vec::new());
        for &row in rows {
            let mut sequence = corpus.sequences[row].clone();
            let inner = 1..sequence.len() - 1;
            let certain = random.random_range(inner.clone());
            let chosen: Vec<usize> = inner
                .filter(|&at| at == certain || random.random_bool(MASKED_SHARE))
                .collect();
            hidden.extend(
                chosen
                    .iter()
                    .map(|&at| std::mem::replace(&mut sequence[at], corpus.tokenizer.special.mask)),
            );
            masked.push(sequence);
            positions.push(chosen);
        }
        let (vocabulary, weight) = (corpus.tokenizer.size(), 1.0 / hidden.len() as f32);
        let losses = hidden.iter().enumerate().map(|(row, &id)| {
            let (start, right) = (row * vocabulary, row * vocabulary + id as usize);
            SoftmaxTarget {
                options: start..start + vocabulary,
                right: right..right + 1,
                weight,
            }
        });
        Ok((
            model.predict(tape, &Sequences::new(&masked), &positions)?,
            losses.collect(),
        ))
    }
}

struct SpotCorruption<'a>(&'a Corpus, Classifier);

impl Objective for SpotCorruption<'_> {
    fn rows(&self) -> usize {
        self.0.sequences.len()
    }

    fn losses(
        &self,
        tape: &mut Tape,
        rows: &[usize],
        random: &mut Random,
    ) -> Result<(Tensor, Vec<SoftmaxTarget>)> {
        let Self(corpus, model) = self;
        let (mut sequences, mut options, mut losses) =
            (Vec::new(), SparseRows::default(), Vec::new());
        for (index, &row) in rows.iter().enumerate() {
            let (mut sequence, corrupted) =
                (corpus.sequences[row].clone(), random.random::<bool>());
            if corrupted {
                corpus.corrupt(&mut sequence, random);
            }
            sequences.push(sequence);
            options.push([]);
            options.push([(index, 1.0)]);
            let right = 2 * index + usize::from(corrupted);
            losses.push(SoftmaxTarget {
                options: 2 * index..2 * index + 2,
                right: right..right + 1,
                weight: 1.0 / rows.len() as f32,
            });
        }
        let logits = model.forward(tape, &Sequences::new(&sequences))?;
        Ok((tape.mix(&logits, options)?, losses))
    }
}
