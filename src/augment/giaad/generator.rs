//! Masking, filling in and filtering (sections IV.A and IV.B).

use std::ops::Range;

use anyhow::Result;
use foldhash::HashMap;
use rand::prelude::*;

use super::STRATEGY;
use super::sentence::{Entity, Sentence, shape};
use crate::dataset::Record;
use crate::model::{Classifier, LanguageModel, Sequences, Token, Tokenizer};
use crate::nn::{Device, EncoderConfig, Random, Tape, Tensors, Weights};

/// Candidates beyond those wanted, since the discriminator rejects some.
const SPARE_CANDIDATES: usize = 2;

/// A request to make variants of.
pub struct Order<'a> {
    pub record: &'a Record,
    pub sentence: &'a Sentence,
    /// Those that may change.
    pub entities: Vec<Entity>,
    pub variants: usize,
    pub random: Random,
}

pub struct Generator {
    tokenizer: Tokenizer,
    positions: usize,
    language: LanguageModel,
    discriminator: Classifier,
    /// The tokens of each length and type.
    alike: HashMap<String, Vec<u32>>,
}

/// One token of an order's request, to be replaced.
struct Candidate {
    order: usize,
    slot: usize,
    position: usize,
    ids: Vec<u32>,
}

impl Generator {
    pub fn load(
        config: EncoderConfig,
        tokenizer: Tokenizer,
        weights: Tensors,
        device: &Device,
    ) -> Result<Self> {
        let mut weights = Weights::frozen(weights, device);
        let mut alike = HashMap::<_, Vec<_>>::default();
        for id in 0..tokenizer.size() as u32 {
            alike
                .entry(shape(&tokenizer.spelling(id)))
                .or_default()
                .push(id);
        }
        Ok(Self {
            language: LanguageModel::load(
                weights.root().at("generator"),
                &config,
                tokenizer.size(),
            )?,
            discriminator: Classifier::load(
                weights.root().at("discriminator"),
                &config,
                tokenizer.size(),
            )?,
            positions: config.positions,
            tokenizer,
            alike,
        })
    }

    pub fn fill(&self, orders: &[Order]) -> Result<Vec<Record>> {
        let mut tokens: Vec<Vec<Token>> = orders
            .iter()
            .map(|order| self.tokenizer.encode(&order.sentence.text))
            .collect::<Result<_>>()?;
        for tokens in &mut tokens {
            tokens.truncate(self.positions);
        }
        let originals: Vec<Vec<u32>> = tokens
            .iter()
            .map(|tokens| tokens.iter().map(|token| token.id).collect())
            .collect();
        let mut candidates = self.mask(orders, &tokens, &originals)?;
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        self.predict(orders, &originals, &mut candidates)?;

        let sequences: Vec<Vec<u32>> = originals
            .into_iter()
            .chain(candidates.iter().map(|candidate| candidate.ids.clone()))
            .collect();
        let corrupted: Vec<f32> = self
            .discriminator
            .forward(&mut Tape::inference(), &Sequences::new(&sequences))?
            .flatten_all()?
            .to_vec1()?;
        let mut generated: Vec<Vec<Record>> = vec![Vec::new(); orders.len()];
        for (candidate, &logit) in candidates.iter().zip(&corrupted[orders.len()..]) {
            let (order, made) = (&orders[candidate.order], &mut generated[candidate.order]);
            // The pseudo-label must be "original", unless the source did not get that label either.
            let passes = logit < 0.0 || corrupted[candidate.order] >= 0.0;
            let spelling = self.tokenizer.spelling(candidate.ids[candidate.position]);
            let end = tokens[candidate.order][candidate.position].characters.end;
            let record = order.record.derive(
                order.sentence.replace(
                    &order.record.request,
                    candidate.slot,
                    end,
                    letters(&spelling),
                ),
                STRATEGY,
            );
            if passes
                && made.len() < order.variants
                && record.request != order.record.request
                && !made.contains(&record)
            {
                made.push(record);
            }
        }
        Ok(generated.concat())
    }

    /// Masks a token in each of the entities that lie farthest from their sentence.
    fn mask(
        &self,
        orders: &[Order],
        tokens: &[Vec<Token>],
        originals: &[Vec<u32>],
    ) -> Result<Vec<Candidate>> {
        let input = Sequences::new(originals);
        let states: Vec<Vec<f32>> = self.language.embed(&input)?.to_vec2()?;
        let mut candidates = Vec::new();
        for (index, ((order, tokens), span)) in orders
            .iter()
            .zip(tokens)
            .zip(input.spans.iter())
            .enumerate()
        {
            let states = &states[span];
            let sentence = sum(states);
            let mut ranked: Vec<(f32, usize, usize)> = Vec::new();
            for entity in &order.entities {
                let within = covering(tokens, &entity.characters);
                let distance = |position: &usize| cosine(&states[*position], &sentence);
                let replaceable = within.clone().filter(|&position| {
                    self.is_replaceable(order.sentence, entity, &tokens[position])
                });
                if let Some(position) =
                    replaceable.min_by(|a, b| distance(a).total_cmp(&distance(b)))
                {
                    ranked.push((
                        cosine(&sum(&states[within]), &sentence),
                        entity.slot,
                        position,
                    ));
                }
            }
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            let wanted = if order.variants == 0 {
                0
            } else {
                order.variants + SPARE_CANDIDATES
            };
            candidates.extend(
                ranked
                    .iter()
                    .cycle()
                    .take(wanted)
                    .map(|&(_, slot, position)| {
                        let mut ids = originals[index].clone();
                        ids[position] = self.tokenizer.special.mask;
                        Candidate {
                            order: index,
                            slot,
                            position,
                            ids,
                        }
                    }),
            );
        }
        Ok(candidates)
    }

    /// Whether the token ends in ASCII letters or digits of the entity, and another has its shape.
    fn is_replaceable(&self, sentence: &Sentence, entity: &Entity, token: &Token) -> bool {
        let spelling = self.tokenizer.spelling(token.id);
        let (letters, end) = (letters(&spelling), token.characters.end);
        let is_within = !letters.is_empty()
            && entity.characters.start + letters.len() <= end
            && end <= entity.characters.end;
        let written = || {
            sentence
                .text
                .chars()
                .take(end)
                .skip(end - letters.len())
                .collect::<String>()
        };
        is_within
            && written().eq_ignore_ascii_case(letters)
            && self.alike[&shape(&spelling)].len() > 1
    }

    /// Fills each mask with another token of the same shape, drawn as the model expects them.
    fn predict(
        &self,
        orders: &[Order],
        originals: &[Vec<u32>],
        candidates: &mut [Candidate],
    ) -> Result<()> {
        let (masked, positions): (Vec<_>, Vec<_>) = candidates
            .iter()
            .map(|candidate| (candidate.ids.clone(), vec![candidate.position]))
            .unzip();
        let logits: Vec<Vec<f32>> = self
            .language
            .predict(&mut Tape::inference(), &Sequences::new(&masked), &positions)?
            .to_vec2()?;
        let mut randoms: Vec<Random> = orders.iter().map(|order| order.random.clone()).collect();
        for (candidate, logits) in candidates.iter_mut().zip(logits) {
            let original = originals[candidate.order][candidate.position];
            let mut others = self.alike[&shape(&self.tokenizer.spelling(original))].clone();
            others.retain(|&id| id != original);
            let top = others
                .iter()
                .map(|&id| logits[id as usize])
                .fold(f32::NEG_INFINITY, f32::max);
            let drawn = others.choose_weighted(&mut randoms[candidate.order], |&id| {
                (logits[id as usize] - top).exp()
            })?;
            candidate.ids[candidate.position] = *drawn;
        }
        Ok(())
    }
}

/// The ASCII letters and digits that a token ends in, without a vocabulary's marks before them.
fn letters(spelling: &str) -> &str {
    &spelling[spelling
        .trim_end_matches(|symbol: char| symbol.is_ascii_alphanumeric())
        .len()..]
}

/// The positions of the tokens that overlap some characters.
fn covering(tokens: &[Token], characters: &Range<usize>) -> Range<usize> {
    let overlaps = |token: &Token| {
        token.characters.start < characters.end && characters.start < token.characters.end
    };
    let first = tokens.iter().position(overlaps).unwrap_or(0);
    first..tokens.iter().rposition(overlaps).map_or(0, |last| last + 1)
}

fn sum(rows: &[Vec<f32>]) -> Vec<f32> {
    (0..rows[0].len())
        .map(|column| rows.iter().map(|row| row[column]).sum())
        .collect()
}

fn cosine(a: &[f32], b: &[f32]) -> f32 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}
