//! Learning attacks from labels.

use std::borrow::Cow;

use anyhow::Result;

use super::scramble::Scrambler;
use super::vary::Varier;
use super::{Example, Objective, examples, threshold};
use crate::model::{Metrics, Model, Reading};
use crate::nn::{Choice, Mix, Pass, Random, Tensor};
use crate::settings::Pooling;

pub struct Supervised<'a> {
    model: &'a Model,
    examples: &'a [Example<'a>],
    held_back: &'a [Example<'a>],
    noise: Option<(Scrambler, Varier<'a>)>,
}

impl<'a> Objective for Supervised<'a> {
    fn rows(&self) -> usize {
        self.examples.len()
    }

    /// A request chooses between "benign", whose logit is zero, and its votes for an attack. Under
    /// max pooling each piece has a vote, so the label alone teaches which piece is to blame.
    fn choices(
        &self,
        pass: &mut Pass,
        rows: &[usize],
        random: &mut Random,
    ) -> Result<(Tensor, Vec<Choice>)> {
        let examples = rows.iter().map(|&row| &self.examples[row]);
        let read = |example: &'a Example| match &self.noise {
            Some((scrambler, varier)) => Cow::Owned(example.reading.map(|piece| {
                let text = varier.vary(example, piece, random);
                scrambler.scramble(text.as_ref().unwrap_or(&piece.text), random)
            })),
            None => Cow::Borrowed(&example.reading),
        };
        let readings: Vec<Cow<Reading>> = examples.clone().map(read).collect();
        let votes = self
            .model
            .forward(pass, &readings.iter().map(Cow::as_ref).collect::<Vec<_>>())?;

        let (mut options, mut choices) = (Mix::default(), Vec::new());
        for (request, example) in examples.enumerate() {
            let votes: Vec<usize> = votes.rows(request).flatten().collect();
            for (malicious, share) in [(false, 1.0 - example.target), (true, example.target)] {
                if share == 0.0 {
                    continue;
                }
                let benign = options.rows();
                options.push([]);
                let guilty = self.push_votes(&mut options, example, &votes);
                let right = if malicious {
                    benign + 1..benign + 1 + guilty
                } else {
                    benign..benign + 1
                };
                if !right.is_empty() {
                    choices.push(Choice {
                        options: benign..options.rows(),
                        right,
                        weight: share / rows.len() as f32,
                    });
                }
            }
        }
        Ok((pass.mix(&votes.logits, options)?, choices))
    }

    fn validate(&self) -> Result<Option<Metrics>> {
        let scored = examples::scored(self.model, self.held_back)?;
        Ok(Some(threshold::metrics_at(
            &scored,
            threshold::choose(&scored, None),
        )))
    }
}

impl<'a> Supervised<'a> {
    pub fn new(model: &'a Model, examples: &'a [Example], held_back: &'a [Example]) -> Self {
        Self {
            model,
            examples,
            held_back,
            noise: None,
        }
    }

    pub(super) fn with_noise(self) -> Self {
        Self {
            noise: Some((Scrambler::new(self.examples), Varier::new(self.examples))),
            ..self
        }
    }

    /// Adds a request's options for an attack. Returns how many of the first may be the right one.
    fn push_votes(&self, options: &mut Mix, example: &Example, votes: &[usize]) -> usize {
        if self.model.config.pooling() == Pooling::Mean {
            options.push(votes.iter().map(|&vote| (vote, 1.0)));
            return 1;
        }
        let pieces = self
            .model
            .channels()
            .flat_map(|channel| example.reading.pieces(channel));
        let (guilty, others): (Vec<_>, Vec<_>) = pieces
            .zip(votes)
            .partition(|(piece, _)| example.is_guilty(piece));
        for &(_, &vote) in guilty.iter().chain(&others) {
            options.push([(vote, 1.0)]);
        }
        if guilty.is_empty() {
            others.len()
        } else {
            guilty.len()
        }
    }
}
