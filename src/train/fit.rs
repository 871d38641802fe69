//! The training loop, for any objective.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use candle_core::DType;
use rand::seq::SliceRandom;

use super::Recipe;
use super::checkpoint::{Checkpoint, Checkpoints, Position};
use crate::invalid;
use crate::model::{Epoch, Metrics};
use crate::nn::{
    self, AdamW, Device, Random, Scope, SoftmaxTarget, Tape, Tensor, Tensors, Weights,
};
use crate::progress::Progress;

/// The most work that a crash loses.
const CHECKPOINT_INTERVAL: Duration = Duration::from_mins(1);

/// What a model should learn.
pub trait Objective: Sync {
    /// The rows in an epoch.
    fn rows(&self) -> usize;

    /// The rows for an epoch, given those of the one before. Nothing means each row once.
    fn draw_epoch(
        &self,
        _epoch: usize,
        _previous: &[usize],
        _random: &mut Random,
    ) -> Result<Option<Vec<usize>>> {
        Ok(None)
    }

    /// The logits for some rows, and the softmax targets whose summed loss is the mean loss.
    fn losses(
        &self,
        tape: &mut Tape,
        rows: &[usize],
        random: &mut Random,
    ) -> Result<(Tensor, Vec<SoftmaxTarget>)>;

    /// How the weights do on held-back data, if the best epoch is to be kept.
    fn validate(&self) -> Result<Option<Metrics>> {
        Ok(None)
    }
}

/// One or more phases of training. A phase may use an earlier one only for its first weights, so
/// that a resumed run can skip to the phase of its checkpoint.
pub struct Trainer<'a> {
    seed: u32,
    phase: u64,
    device: &'a Device,
    pub(super) progress: &'a Progress,
    checkpoints: Option<&'a dyn Checkpoints>,
    resumed: Option<Checkpoint>,
}

/// The uses of randomness within a phase.
#[derive(Clone, Copy)]
enum Stream {
    Weights,
    Order,
    Dropout,
    Objective,
    Drawing,
}

/// The tensors that change during a phase.
struct State {
    optimizer: AdamW,
    best: Tensors,
    /// Summed on the device, so that no step waits for it.
    epoch_loss: Tensor,
}

impl State {
    fn tensors(&self) -> Tensors {
        let mut tensors = self.optimizer.state();
        tensors.nest("best", &self.best);
        tensors.0.insert("loss".into(), self.epoch_loss.clone());
        tensors
    }
}

impl<'a> Trainer<'a> {
    pub fn new(
        seed: u32,
        device: &'a Device,
        progress: &'a Progress,
        checkpoints: Option<&'a dyn Checkpoints>,
    ) -> Result<Self> {
        let saved = checkpoints.map(Checkpoints::load).transpose()?.flatten();
        let resumed = saved.and_then(|bytes| {
            Checkpoint::from_bytes(&bytes)
                .inspect_err(|error| {
                    tracing::warn!("starting afresh, since the checkpoint is unusable: {error:#}");
                })
                .ok()
        });
        Ok(Self {
            seed,
            phase: 0,
            device,
            progress,
            checkpoints,
            resumed,
        })
    }

    /// Whether a checkpoint is waiting for a later phase.
    pub fn has_yet_to_resume(&self) -> bool {
        self.resumed.is_some()
    }

    /// The first weights of the next phase: those given, and the rest from the seed.
    pub fn weights(&self, given: Tensors) -> Weights {
        Weights::trainable(given, self.random(Stream::Weights, 0), self.device)
    }

    fn random(&self, stream: Stream, index: usize) -> Random {
        nn::random(
            self.seed,
            self.phase << 56 | (stream as u64) << 48 | index as u64,
        )
    }

    /// Runs a phase on the weights that `load` asks for, and returns them.
    pub fn fit_new<O: Objective>(
        &mut self,
        name: &str,
        given: Tensors,
        recipe: Recipe,
        load: impl FnOnce(Scope) -> Result<O>,
    ) -> Result<(Tensors, Vec<Epoch>)> {
        let mut weights = self.weights(given);
        let objective = load(weights.root())?;
        let weights = weights.finish();
        let epochs = self.fit(name, &weights, recipe, &objective)?;
        Ok((weights, epochs))
    }

    /// Runs a phase, and leaves its best epoch in `weights`.
    pub fn fit(
        &mut self,
        name: &str,
        weights: &Tensors,
        recipe: Recipe,
        objective: &impl Objective,
    ) -> Result<Vec<Epoch>> {
        let is_done = self
            .resumed
            .as_ref()
            .is_some_and(|checkpoint| checkpoint.position.phase > self.phase);
        let epochs = if is_done {
            Vec::new()
        } else {
            self.run_phase(name, weights, recipe, objective)?
        };
        self.phase += 1;
        Ok(epochs)
    }

    fn run_phase(
        &mut self,
        name: &str,
        weights: &Tensors,
        recipe: Recipe,
        objective: &impl Objective,
    ) -> Result<Vec<Epoch>> {
        ensure!(
            objective.rows() > 0,
            invalid::data("there is nothing to train on")
        );
        let zero = || Tensor::zeros(1, DType::F32, weights.device());
        let mut state = State {
            optimizer: AdamW::new(weights)?,
            best: weights.snapshot()?,
            epoch_loss: zero()?,
        };
        let mut position = Position {
            phase: self.phase,
            ..Position::default()
        };
        let steps_in_epoch = objective.rows().div_ceil(recipe.batch);
        if let Some(checkpoint) = self.resumed.take() {
            if checkpoint.fits(&state.tensors(), steps_in_epoch) {
                state.tensors().restore(&checkpoint.tensors)?;
                position = checkpoint.position;
            } else {
                tracing::warn!("starting afresh, since the checkpoint is of another run");
            }
        }

        let epochs = recipe.epochs(steps_in_epoch);
        let steps = epochs * steps_in_epoch;
        self.progress
            .resume(name, position.step as u64, steps as u64);
        let mut saved_at = Instant::now();
        for epoch in position.epochs.len()..epochs {
            let _span = tracing::debug_span!("epoch", phase = name, epoch = epoch + 1).entered();
            let order = self.order(objective, epoch, &mut position)?;
            for rows in order
                .chunks(recipe.batch)
                .skip(position.step - epoch * steps_in_epoch)
            {
                let stopping = self.progress.check();
                if stopping.is_err() || saved_at.elapsed() >= CHECKPOINT_INTERVAL {
                    self.save(&position, &state)?;
                    saved_at = Instant::now();
                }
                stopping?;
                let step = position.step;
                let tape = Tape::learning(recipe.dropout, self.random(Stream::Dropout, step));
                let random = self.random(Stream::Objective, step);
                let loss = nn::on_all_cores(|| {
                    learn(
                        objective,
                        rows,
                        (tape, random),
                        &state.optimizer,
                        (step, recipe.rate_at(step, steps)),
                    )
                })?;
                state.epoch_loss = state.epoch_loss.add(&loss)?;
                position.step += 1;
                self.progress.advance(1);
            }

            let loss = std::mem::replace(&mut state.epoch_loss, zero()?).to_vec1::<f32>()?[0]
                / steps_in_epoch as f32;
            ensure!(
                loss.is_finite(),
                invalid::settings("the loss is no longer a number: lower the learning rate")
            );
            let validation = objective.validate()?;
            if !recipe.keeps_best
                || validation
                    .zip(position.highest_mcc)
                    .is_none_or(|(metrics, highest)| is_as_good(&metrics, highest))
            {
                state.best = weights.snapshot()?;
            }
            let mcc = validation
                .filter(Metrics::is_better_than_chance)
                .map(|metrics| metrics.mcc as f32);
            position.highest_mcc = position.highest_mcc.into_iter().chain(mcc).reduce(f32::max);
            let summary = Epoch {
                loss,
                validation_f1: validation.map(|metrics| metrics.f1 as f32),
            };
            tracing::debug!(summary.loss, summary.validation_f1);
            position.epochs.push(summary);
        }
        weights.restore(&state.best)?;
        Ok(position.epochs)
    }

    /// An epoch's rows, shuffled. Drawn ones go in the position, since the weights that drew them
    /// do not last.
    fn order(
        &self,
        objective: &impl Objective,
        epoch: usize,
        position: &mut Position,
    ) -> Result<Vec<usize>> {
        let (drawn_for, previous) = position.drawn.take().unzip();
        let drawn = if drawn_for == Some(epoch) {
            previous
        } else {
            let random = &mut self.random(Stream::Drawing, epoch);
            objective.draw_epoch(epoch, &previous.unwrap_or_default(), random)?
        };
        let mut order = drawn
            .clone()
            .unwrap_or_else(|| (0..objective.rows()).collect());
        order.shuffle(&mut self.random(Stream::Order, epoch));
        position.drawn = drawn.map(|rows| (epoch, rows));
        Ok(order)
    }

    fn save(&self, position: &Position, state: &State) -> Result<()> {
        let Some(checkpoints) = self.checkpoints else {
            return Ok(());
        };
        let bytes = Checkpoint {
            position: position.clone(),
            tensors: state.tensors(),
        }
        .into_bytes()?;
        // The run itself is unharmed, and the next checkpoint may get through.
        if let Err(error) = checkpoints.save(bytes) {
            tracing::warn!("a checkpoint was not saved: {error:#}");
        }
        Ok(())
    }
}

/// Takes one step, and returns its loss.
fn learn(
    objective: &impl Objective,
    rows: &[usize],
    (mut tape, mut random): (Tape, Random),
    optimizer: &AdamW,
    (step, rate): (usize, f32),
) -> Result<Tensor> {
    let (logits, losses) = objective.losses(&mut tape, rows, &mut random)?;
    let (loss, gradients) = tape.backward(&logits, &losses)?;
    optimizer.step(step, rate, gradients)?;
    Ok(loss)
}

/// Whether an epoch is within a standard error of the best before it. The highest of many noisy
/// figures is mostly luck, and a later epoch has had the lower learning rate.
///
/// F1 would not do: where many attacks cannot be seen, flagging at random has the higher one.
fn is_as_good(metrics: &Metrics, highest_mcc: f32) -> bool {
    let highest = f64::from(highest_mcc);
    metrics.mcc + f64::from(f32::EPSILON)
        >= highest - (highest * (1.0 - highest) / metrics.rows as f64).sqrt()
}

#[cfg(test)]
mod tests {
    use std::iter::repeat_n;

    use super::*;

    /// Of 1,000 attacks and 1,000 benign requests.
    fn flagging(attacks: usize, benign: usize) -> Metrics {
        let verdicts = |is_malicious, flagged| {
            repeat_n((is_malicious, true), flagged)
                .chain(repeat_n((is_malicious, false), 1000 - flagged))
        };
        Metrics::from_verdicts(verdicts(true, attacks).chain(verdicts(false, benign)))
    }

    #[test]
    fn an_epoch_that_tells_some_attacks_beats_one_that_flags_at_random() {
        let (at_random, precise) = (flagging(620, 580), flagging(220, 0));
        assert!(at_random.f1 > precise.f1);
        assert!(is_as_good(&precise, at_random.mcc as f32));
        assert!(!is_as_good(&at_random, precise.mcc as f32));
    }

    #[test]
    fn a_later_epoch_is_kept_unless_it_is_clearly_worse() {
        let highest = flagging(950, 10).mcc as f32;
        assert!(is_as_good(&flagging(948, 10), highest));
        assert!(!is_as_good(&flagging(930, 10), highest));
    }
}
