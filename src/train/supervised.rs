//! Learning attacks from labels.

use std::borrow::Cow;

use anyhow::Result;
use foldhash::HashSet;

use super::{Example, Objective};
use crate::dataset::Record;
use crate::eval::{self, threshold::EVEN_ODDS};
use crate::model::{Metrics, Model, Pieces};
use crate::nn::{Random, SoftmaxTarget, SparseRows, Tape, Tensor};
use crate::plant::Scrambler;
use crate::progress::Progress;
use crate::settings::Pooling;

/// Learns from whole requests.
pub struct Supervised<'a> {
    model: &'a Model,
    examples: &'a [Example<'a>],
    validation: &'a [&'a Record],
    scrambler: Option<Scrambler>,
}

impl<'a> Supervised<'a> {
    pub fn new(model: &'a Model, examples: &'a [Example], validation: &'a [&'a Record]) -> Self {
        Self {
            model,
            examples,
            validation,
            scrambler: None,
        }
    }

    pub fn with_noise(self) -> Self {
        let texts = self.examples.iter().flat_map(|example| {
            let pieces = example.reading.all_pieces();
            pieces.map(|piece| (piece.text.as_str(), example.record.origin.is_none()))
        });
        // A generated request repeats its source, which makes none of its words any more common.
        let mut seen = HashSet::default();
        let counted =
            texts.map(|(text, is_original)| (text, usize::from(seen.insert(text) || is_original)));
        Self {
            scrambler: Some(Scrambler::new(counted)),
            ..self
        }
    }
}

impl Objective for Supervised<'_> {
    fn rows(&self) -> usize {
        self.examples.len()
    }

    fn losses(
        &self,
        tape: &mut Tape,
        rows: &[usize],
        random: &mut Random,
    ) -> Result<(Tensor, Vec<SoftmaxTarget>)> {
        let examples = rows.iter().map(|&row| &self.examples[row]);
        let readings = examples.clone().map(|example| match &self.scrambler {
            Some(scrambler) => Cow::Owned(
                example
                    .reading
                    .map(|piece| scrambler.scramble(&piece.text, random)),
            ),
            None => Cow::Borrowed(&example.reading),
        });
        let readings: Vec<Cow<Pieces>> = readings.collect();
        let targets = examples.zip(&readings).map(|(example, reading)| Target {
            reading,
            probability: example.target,
            attack_parts: &example.attack_parts,
        });
        losses(self.model, tape, &targets.collect::<Vec<_>>())
    }

    fn validate(&self) -> Result<Option<Metrics>> {
        validate(self.model, self.validation).map(Some)
    }
}

/// Some pieces, and the probability of an attack that the model should give them.
pub struct Target<'a> {
    pub reading: &'a Pieces,
    pub probability: f32,
    /// The parts that hold the attack. Without any, each may.
    pub attack_parts: &'a [usize],
}

/// The multiple-instance loss: each target chooses between "benign", whose logit is zero, and its
/// logits for an attack. Under max pooling each piece has a logit, so a label teaches which is guilty.
pub fn losses(
    model: &Model,
    tape: &mut Tape,
    targets: &[Target],
) -> Result<(Tensor, Vec<SoftmaxTarget>)> {
    let readings: Vec<_> = targets.iter().map(|target| target.reading).collect();
    let output = model.forward(tape, &readings)?;
    let (mut options, mut losses) = (SparseRows::default(), Vec::new());
    for (row, target) in targets.iter().enumerate() {
        let logits: Vec<usize> = output.rows(row).flatten().collect();
        for (malicious, share) in [
            (false, 1.0 - target.probability),
            (true, target.probability),
        ] {
            if share == 0.0 {
                continue;
            }
            let benign = options.rows();
            options.push([]);
            let guilty = push_logits(model, &mut options, target, &logits);
            let right = if malicious {
                benign + 1..benign + 1 + guilty
            } else {
                benign..benign + 1
            };
            if !right.is_empty() {
                losses.push(SoftmaxTarget {
                    options: benign..options.rows(),
                    right,
                    weight: share / targets.len() as f32,
                });
            }
        }
    }
    Ok((tape.mix(&output.logits, options)?, losses))
}

/// Adds a target's options for an attack. Returns how many of the first may be the right one.
fn push_logits(
    model: &Model,
    options: &mut SparseRows,
    target: &Target,
    logits: &[usize],
) -> usize {
    if model.config.pooling() == Pooling::Mean {
        options.push(logits.iter().map(|&logit| (logit, 1.0)));
        return 1;
    }
    let pieces = model
        .channels()
        .flat_map(|channel| target.reading.pieces(channel));
    let (guilty, others): (Vec<_>, Vec<_>) = pieces.zip(logits).partition(|(piece, _)| {
        target
            .attack_parts
            .iter()
            .any(|part| piece.parts.contains(part))
    });
    for &(_, &logit) in guilty.iter().chain(&others) {
        options.push([(logit, 1.0)]);
    }
    if guilty.is_empty() {
        others.len()
    } else {
        guilty.len()
    }
}

pub fn validate(model: &Model, validation: &[&Record]) -> Result<Metrics> {
    let scored = eval::score(model, validation, &Progress::default())?;
    Ok(eval::metrics(&scored, EVEN_ODDS))
}
