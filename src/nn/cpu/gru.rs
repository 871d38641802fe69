//! The whole scan of a bidirectional GRU as one op.
//!
//! A group of sequences advances in step, longest first, so that each step is one matrix product.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::{Result, ensure};
use multiversion::multiversion;

use super::math::{add_scaled, sigmoid, tanh};
use super::product::column_sums;
use super::product::{View, accumulate, multiply};
use super::{Computed, Spans, Tensor, cut, floats, matrix, spread};

/// Symbols in one thread's piece.
const PIECE: usize = 512;
/// Kept for each state, each of the hidden size: the reset and update gates, the recurrent part of
/// the new gate, the new gate and the previous state. The backward pass overwrites the first four
/// with their gradients.
const SAVED: usize = 5;

/// Some sequences, longest first, as positions within their group.
struct Lockstep(Vec<Range<usize>>);

impl Lockstep {
    fn new(spans: &Spans, group: Range<usize>) -> Self {
        let start = spans.cover(&group).start;
        let mut sequences: Vec<_> = group
            .map(|index| spans.get(index))
            .map(|span| span.start - start..span.end - start)
            .collect();
        sequences.sort_by_key(|sequence| Reverse(sequence.len()));
        Self(sequences)
    }

    fn steps(&self) -> Range<usize> {
        0..self.0[0].len()
    }

    /// The position that each unfinished sequence reads at a step.
    #[inline(always)]
    fn positions(&self, step: usize, direction: usize) -> impl ExactSizeIterator<Item = usize> {
        let unfinished = &self.0[..self.0.partition_point(|sequence| sequence.len() > step)];
        unfinished.iter().map(move |sequence| {
            if direction == 0 {
                sequence.start + step
            } else {
                sequence.end - 1 - step
            }
        })
    }
}

pub fn forward(
    [table, weight, bias]: [&Tensor; 3],
    symbols: Vec<u32>,
    spans: &Spans,
    learn: bool,
) -> Computed {
    ensure!(symbols.len() == spans.rows(), "the spans do not fit");
    let hidden = weight.dim(0)? / 2;
    let values = [floats(table)?, floats(weight)?, floats(bias)?];
    let weights = values
        .each_ref()
        .map(|values| View::new(values, 3 * hidden));
    let mut states = vec![0.0; symbols.len() * 2 * hidden];
    let mut saved = vec![0.0; if learn { states.len() * SAVED } else { 0 }];
    let mut left = [&mut states, &mut saved].map(Vec::as_mut_slice);
    let pieces = spans.groups(PIECE).into_iter().map(|group| {
        let symbols = &symbols[spans.cover(&group)];
        let length = symbols.len() * 2 * hidden;
        (
            group,
            symbols,
            cut(&mut left[0], length),
            cut(&mut left[1], length * SAVED),
        )
    });
    spread(pieces, |(group, symbols, states, saved)| {
        scan(
            weights,
            &Lockstep::new(spans, group),
            symbols,
            states,
            saved,
        );
    });

    let (alphabet, weight, spans) = (table.dim(0)?, weight.clone(), spans.clone());
    Ok((
        matrix(states, hidden)?,
        Box::new(move |gradient| backward(alphabet, &weight, &symbols, &spans, saved, gradient)),
    ))
}

#[multiversion(targets = "simd")]
fn scan(
    weights: [View<'_>; 3],
    sequences: &Lockstep,
    symbols: &[u32],
    states: &mut [f32],
    saved: &mut [f32],
) {
    let [table, weight, bias] = weights;
    let hidden = weight.rows / 2;
    let mut recurrent = Vec::new();
    let mut new = vec![0.0; hidden];
    for direction in 0..2 {
        let weight = weight.rows(direction * hidden..(direction + 1) * hidden);
        let mut current = vec![0.0; sequences.0.len() * hidden];
        for step in sequences.steps() {
            let positions = sequences.positions(step, direction);
            recurrent.clear();
            for _ in 0..positions.len() {
                recurrent.extend_from_slice(bias.row(direction));
            }
            accumulate(
                &mut recurrent,
                3 * hidden,
                View::new(&current, hidden).rows(0..positions.len()),
                weight,
            );
            for ((position, gates), state) in positions
                .zip(recurrent.chunks_exact_mut(3 * hidden))
                .zip(current.chunks_exact_mut(hidden))
            {
                let input = table.row(2 * symbols[position] as usize + direction);
                for (gate, input) in gates[..2 * hidden].iter_mut().zip(input) {
                    *gate = sigmoid(*gate + input);
                }
                for (((new, reset), recurrent), input) in new
                    .iter_mut()
                    .zip(gates.iter())
                    .zip(&gates[2 * hidden..])
                    .zip(&input[2 * hidden..])
                {
                    *new = tanh(reset.mul_add(*recurrent, *input));
                }
                let row = (2 * position + direction) * hidden;
                if !saved.is_empty() {
                    let saved = &mut saved[row * SAVED..][..SAVED * hidden];
                    saved[..3 * hidden].copy_from_slice(gates);
                    saved[3 * hidden..4 * hidden].copy_from_slice(&new);
                    saved[4 * hidden..].copy_from_slice(state);
                }
                for (((state, output), update), new) in state
                    .iter_mut()
                    .zip(&mut states[row..])
                    .zip(&gates[hidden..])
                    .zip(&new)
                {
                    *state = update.mul_add(*state - new, *new);
                    *output = *state;
                }
            }
        }
    }
}

fn backward(
    alphabet: usize,
    weight: &Tensor,
    symbols: &[u32],
    spans: &Spans,
    mut saved: Vec<f32>,
    gradient: &Tensor,
) -> Result<Vec<Tensor>> {
    let hidden = weight.dim(0)? / 2;
    let (weight, gradient) = (floats(weight)?, floats(gradient)?);
    let gradient = View::new(&gradient, hidden);
    let transposed = [0, hidden].map(|start| {
        View::new(&weight, 3 * hidden)
            .rows(start..start + hidden)
            .transpose()
    });
    let left = &mut saved.as_mut_slice();
    let pieces = spans.groups(PIECE).into_iter().map(|group| {
        let rows = spans.cover(&group);
        (
            group,
            gradient.rows(2 * rows.start..2 * rows.end),
            cut(left, rows.len() * 2 * SAVED * hidden),
        )
    });
    spread(pieces, |(group, gradient, saved)| {
        scan_back(&transposed, &Lockstep::new(spans, group), gradient, saved);
    });

    let by_direction = |direction: usize| {
        let saved = View::new(&saved, 2 * SAVED * hidden)
            .columns(direction * SAVED * hidden..(direction + 1) * SAVED * hidden);
        let (grad_gates, previous) = (
            saved.columns(0..3 * hidden),
            saved.columns(4 * hidden..5 * hidden),
        );
        (
            multiply(previous.transposed(), grad_gates),
            column_sums(grad_gates),
        )
    };
    let (grad_table, (forwards, backwards)) = rayon::join(
        || table_gradient(alphabet, hidden, symbols, &saved),
        || rayon::join(|| by_direction(0), || by_direction(1)),
    );
    Ok(vec![
        matrix(grad_table, 6 * hidden)?,
        matrix([forwards.0, backwards.0].concat(), 3 * hidden)?,
        matrix([forwards.1, backwards.1].concat(), 3 * hidden)?,
    ])
}

#[multiversion(targets = "simd")]
fn scan_back(
    transposed: &[Vec<f32>; 2],
    sequences: &Lockstep,
    gradient: View<'_>,
    saved: &mut [f32],
) {
    let hidden = gradient.columns;
    let mut grad_gates = Vec::new();
    for (direction, transposed) in transposed.iter().enumerate() {
        let mut carried = vec![0.0; sequences.0.len() * hidden];
        for step in sequences.steps().rev() {
            grad_gates.clear();
            for (position, grad_state) in sequences
                .positions(step, direction)
                .zip(carried.chunks_exact_mut(hidden))
            {
                let row = 2 * position + direction;
                let saved = &mut saved[row * SAVED * hidden..][..SAVED * hidden];
                let rest = &mut &mut *saved;
                let [reset, update, recurrent, new, previous] =
                    std::array::from_fn(|_| cut(rest, hidden));
                add_scaled(grad_state, gradient.row(row), 1.0);
                differentiate_gates(grad_state, reset, update, recurrent, new, previous);
                grad_gates.extend_from_slice(&saved[..3 * hidden]);
            }
            accumulate(
                &mut carried,
                hidden,
                View::new(&grad_gates, 3 * hidden),
                View::new(transposed, hidden),
            );
        }
    }
}

/// Replaces each gate with the gradient of its input, and `grad_state` with what bypasses the gates.
#[inline(always)]
fn differentiate_gates(
    grad_state: &mut [f32],
    reset: &mut [f32],
    update: &mut [f32],
    recurrent: &mut [f32],
    new: &mut [f32],
    previous: &[f32],
) {
    let gates = reset.iter_mut().zip(update).zip(recurrent).zip(new);
    for ((grad_state, previous), (((reset, update), recurrent), new)) in
        grad_state.iter_mut().zip(previous).zip(gates)
    {
        let grad_new = *grad_state * (1.0 - *update) * (1.0 - *new * *new);
        let grad_update = *grad_state * (previous - *new) * *update * (1.0 - *update);
        let grad_reset = grad_new * *recurrent * *reset * (1.0 - *reset);
        *grad_state *= *update;
        (*reset, *update, *recurrent, *new) =
            (grad_reset, grad_update, grad_new * *reset, grad_new);
    }
}

#[multiversion(targets = "simd")]
fn table_gradient(alphabet: usize, hidden: usize, symbols: &[u32], saved: &[f32]) -> Vec<f32> {
    let mut grad_table = vec![0.0; alphabet * 6 * hidden];
    for (row, saved) in saved.chunks_exact(SAVED * hidden).enumerate() {
        let target = &mut grad_table[(2 * symbols[row / 2] as usize + row % 2) * 3 * hidden..];
        add_scaled(target, &saved[..2 * hidden], 1.0);
        add_scaled(
            &mut target[2 * hidden..],
            &saved[3 * hidden..4 * hidden],
            1.0,
        );
    }
    grad_table
}
