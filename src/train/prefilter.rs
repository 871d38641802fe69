//! Distils a model into its first stage, and sets that stage's cutoffs so that it loses no attack.
//!
//! The model labels planted attacks, their twins and the site's own pieces. The stage then learns
//! those labels by logistic regression on each piece's strongest run, with `AdaGrad`.

use std::sync::Arc;

use anyhow::Result;
use rand::prelude::*;
use rayon::prelude::*;

use super::pools::Pools;
use super::sampler;
use crate::eval::threshold::PLANTED_FLOOR;
use crate::model::prefilter::{LONGEST, ORDERS, SLOTS, ngrams, strongest_run};
use crate::model::{Channel, Model, Pieces, Prefilter};
use crate::nn::{self, Random};
use crate::plant::Planter;
use crate::progress::Progress;

/// A stage that starts from nothing needs this many attacks, or its cutoffs say too little.
const FEWEST_ATTACKS: usize = 100_000;
/// A fifth of them leaves five attacks below the cutoff, which is enough to place it.
const MOST_ATTACKS: usize = 500_000;
/// Of the planted attacks, those that only set the cutoffs.
const HELD_BACK_ONE_IN: usize = 5;
/// The share of those that may lie below the cutoff, until they are fitted one by one. The very lowest
/// score is a matter of chance, and would send much plain prose to the model.
const BELOW_CUTOFF_ONE_IN: usize = 20_000;
/// Bounds the time and memory of labelling a large site.
const MOST_SITE_PIECES: usize = 100_000;
/// Examples that are planted and scored at once.
const PORTION: usize = 8192;
/// Apart from the examples that the model itself was shown.
const FIRST_INDEX: usize = 1 << 40;

/// With the rate, what cleared the most of the development files' harmless text.
const EPOCHS: usize = 3;
const RATE: f32 = 0.1;
/// The score that stands for even odds.
const BIAS: f32 = 4.0;
/// A stored weight is this many times the learned one.
const SCALE: f32 = 32.0;
const MOST_WEIGHT: f32 = i8::MAX as f32 / SCALE;
/// A lost attack costs more than a piece that the model reads needlessly.
const FOR_ATTACK: f32 = 4.0;
const FOR_SITE: f32 = 3.0;
const FOR_TWIN: f32 = 1.0;
/// The share of an attack's n-grams that is hidden, so that it still shows in a new spelling.
const DROPOUT: f64 = 0.3;
/// Smaller gradients are not worth a step.
const LEAST_GRADIENT: f32 = 0.03;
/// The sum of squared gradients that a weight of an earlier stage starts with, so that it moves slowly.
const INHERITED_SQUARES: f32 = 16.0;

/// A piece, and the model's logit for it.
struct Labelled {
    channel: Channel,
    text: String,
    logit: f32,
}

pub struct Distillation<'a> {
    pub model: &'a Model,
    pub pools: &'a Pools,
    pub planter: &'a Planter,
    /// That of the model which training started from.
    pub base: Option<&'a Prefilter>,
    pub seed: u32,
    pub progress: &'a Progress,
}

impl Distillation<'_> {
    /// Plants one attack for every four examples that the model was `shown`. Nothing after a run
    /// from random weights that is too short for that to be safe.
    pub fn run(&self, shown: usize) -> Result<Option<Prefilter>> {
        let count = MOST_ATTACKS.min(shown / 4);
        if self.base.is_none() && count < FEWEST_ATTACKS {
            return Ok(None);
        }
        self.progress
            .begin("distilling", (count + count / 2) as u64);
        let random = &mut nn::random(self.seed, (FIRST_INDEX as u64).wrapping_neg());
        let mut attacks = self.planted(true, count)?;
        let twins = self.planted(false, count / 2)?;
        let held_back = attacks.split_off(count - count / HELD_BACK_ONE_IN);
        let own = self.label(self.pools.attacks.clone())?;
        let site = self
            .pools
            .benign
            .sample(random, MOST_SITE_PIECES)
            .map(|(piece, _)| piece.clone());
        let site = self.label(site.collect())?;

        // What lies between is unclear to the model too, and is left out.
        let of_attacks =
            attacks
                .iter()
                .chain(&own)
                .flatten()
                .filter_map(|piece| match piece.logit {
                    0.0.. => Some((piece, FOR_ATTACK)),
                    ..-4.0 => Some((piece, -FOR_TWIN / 2.0)),
                    _ => None,
                });
        let harmless = [(&twins, FOR_TWIN), (&site, FOR_SITE)]
            .into_iter()
            .flat_map(|(examples, weight)| {
                examples
                    .iter()
                    .flatten()
                    .filter(|piece| piece.logit < 0.0)
                    .map(move |piece| (piece, -weight))
            });
        let weights = fit(of_attacks.chain(harmless).collect(), self.base, random);
        let mut prefilter = Prefilter::new(
            weights
                .into_iter()
                .map(|weight| (weight * SCALE).round() as i8),
            self.base
                .map_or([(BIAS * SCALE) as i32; 2], |base| base.cutoffs),
        );

        let strongest = held_back
            .iter()
            .filter_map(|attack| strongest_piece(&prefilter, attack));
        let mut scores = [Vec::new(), Vec::new()];
        for (score, piece) in strongest {
            scores[piece.channel as usize].push(score);
        }
        for (cutoff, mut scores) in prefilter.cutoffs.iter_mut().zip(scores) {
            scores.sort_unstable();
            *cutoff = scores
                .get(scores.len() / BELOW_CUTOFF_ONE_IN)
                .map_or(*cutoff, |&low| low.min(*cutoff));
        }
        for attack in attacks.iter().chain(&held_back).chain(&own) {
            if let Some((_, piece)) = strongest_piece(&prefilter, attack) {
                keep(&mut prefilter, piece);
            }
        }
        Ok(Some(prefilter))
    }

    fn planted(&self, is_attack: bool, count: usize) -> Result<Vec<Vec<Labelled>>> {
        let mut labelled = Vec::with_capacity(count);
        for start in (0..count).step_by(PORTION) {
            self.progress.check()?;
            let indices = (start..count.min(start + PORTION)).into_par_iter();
            let plant = |index| {
                sampler::plant(
                    self.planter,
                    &self.model.reader,
                    self.seed,
                    FIRST_INDEX + index,
                    is_attack,
                )
            };
            labelled.extend(self.label(indices.map(plant).collect())?);
            self.progress.advance(PORTION.min(count - start) as u64);
        }
        Ok(labelled)
    }

    fn label(&self, examples: Vec<Pieces>) -> Result<Vec<Vec<Labelled>>> {
        let pieces = examples.iter().flat_map(Pieces::in_channels);
        let alone: Vec<_> = pieces
            .map(|(channel, piece)| Pieces::of_texts([(channel, piece.text.clone())]))
            .collect();
        let mut scores = self.model.score(&Vec::from_iter(&alone), None)?.into_iter();
        let label = |example: Pieces| {
            let pieces = example.in_channels().zip(&mut scores);
            pieces
                .map(|((channel, piece), score)| Labelled {
                    channel,
                    text: piece.text.clone(),
                    logit: score.logit,
                })
                .collect()
        };
        Ok(examples.into_iter().map(label).collect())
    }
}

/// Of an attack's pieces that the model catches, the one that the stage scores highest.
fn strongest_piece<'a>(
    prefilter: &Prefilter,
    attack: &'a [Labelled],
) -> Option<(i32, &'a Labelled)> {
    let caught = attack
        .iter()
        .filter(|piece| PLANTED_FLOOR.flags(piece.logit));
    caught
        .map(|piece| (prefilter.score(piece.channel, &piece.text), piece))
        .max_by_key(|&(score, _)| score)
}

/// Makes a piece reach the model, by raising the weights of its longest n-grams, which few harmless
/// pieces share. No other piece's score falls by that.
fn keep(prefilter: &mut Prefilter, piece: &Labelled) {
    for _ in 0..=u8::MAX {
        if !prefilter.clears(piece.channel, &piece.text) {
            return;
        }
        let slots: Vec<_> = ngrams(piece.channel, &piece.text).collect();
        let (_, run) = strongest_run(slots.iter().map(|slots| prefilter.weight(slots)));
        let run = if run.is_empty() { 0..slots.len() } else { run };
        let weights = Arc::make_mut(&mut prefilter.weights);
        for slots in &slots[run] {
            weights[slots[LONGEST]] = weights[slots[LONGEST]].saturating_add(1);
        }
    }
    let score = prefilter.score(piece.channel, &piece.text);
    let cutoff = &mut prefilter.cutoffs[piece.channel as usize];
    *cutoff = score.min(*cutoff);
}

/// Each example has its weight, which is negative for a harmless one.
fn fit(
    mut examples: Vec<(&Labelled, f32)>,
    base: Option<&Prefilter>,
    random: &mut Random,
) -> Vec<f32> {
    let inherited = base.map(|base| base.weights.iter().map(|&weight| f32::from(weight) / SCALE));
    let mut weights: Vec<f32> = inherited.map_or_else(|| vec![0.0; SLOTS], Iterator::collect);
    let mut squares = vec![
        if base.is_some() {
            INHERITED_SQUARES
        } else {
            1.0
        };
        SLOTS
    ];
    let mut slots = Vec::new();
    for _ in 0..EPOCHS {
        examples.shuffle(random);
        for &(piece, importance) in &examples {
            let is_attack = importance > 0.0;
            let orders: Vec<_> = (0..ORDERS)
                .filter(|&order| !(is_attack && order > 0 && random.random_bool(DROPOUT)))
                .collect();
            slots.clear();
            slots.extend(ngrams(piece.channel, &piece.text));
            let weight = |slots: &[usize; ORDERS]| {
                orders
                    .iter()
                    .map(|&order| weights[slots[order]])
                    .sum::<f32>()
            };
            let (score, run) = strongest_run(slots.iter().map(weight));
            // Where nothing stands out yet, any part of an attack may be what matters.
            let run = if is_attack && score < 0.5 {
                0..slots.len()
            } else {
                run
            };
            let gradient =
                importance.abs() * (f32::from(is_attack) - crate::model::sigmoid(score - BIAS));
            if gradient.abs() < LEAST_GRADIENT {
                continue;
            }
            for slot in slots[run]
                .iter()
                .flat_map(|slots| orders.iter().map(|&order| slots[order]))
            {
                squares[slot] += gradient * gradient;
                weights[slot] = (weights[slot] + RATE * gradient / squares[slot].sqrt())
                    .clamp(-MOST_WEIGHT, MOST_WEIGHT);
            }
        }
    }
    weights
}
