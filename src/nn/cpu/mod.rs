//! Kernels for the CPU.
//!
//! Inner loops are plain Rust that the compiler vectorises, once for each instruction set, and
//! `multiversion` picks among them at run time. Work is cut into pieces of a fixed size and every
//! sum has a fixed order, so results depend neither on the thread count nor on batch neighbours.

// These helpers must be inlined to be compiled for their caller's instruction set.
#![allow(clippy::inline_always)]
// Cutting the front off a slice takes a `&mut &mut`, as in the standard library.
#![allow(clippy::mut_mut)]

mod adamw;
mod attention;
mod gru;
mod int8;
mod linear;
mod loss;
mod math;
mod mix;
mod norm;
mod product;

use std::ops::{Deref, Range};

use anyhow::{Result, bail, ensure};
use candle_core::{CpuStorage, Storage};
use int8::Int8;
pub use math::log_sum_exp;
use rayon::prelude::*;

use super::kernels::{
    Activation, Attention, Computed, Dropout, Kernels, Packed, SoftmaxTarget, Step, Update,
};
use super::{Device, Spans, SparseRows, Tensor};

pub struct Cpu;

impl Kernels for Cpu {
    fn linear(&self, inputs: [&Tensor; 3], activation: Activation, learn: bool) -> Computed {
        linear::forward(inputs, activation, learn)
    }

    fn pack(&self, weight: &Tensor) -> Result<Option<Box<dyn Packed>>> {
        // A small weight is already in the layout that the product reads, and quantising its
        // input would cost what the narrower arithmetic saves.
        let large = weight.elem_count() > product::FITS_CACHE;
        large
            .then(|| Ok(Box::new(Int8::new(weight)?) as _))
            .transpose()
    }

    fn norm(&self, inputs: &[&Tensor], epsilon: f32, dropout: Dropout, learn: bool) -> Computed {
        norm::forward(inputs, epsilon, dropout, learn)
    }

    fn attention(&self, queries: &Tensor, keys_values: &Tensor, layout: &Attention) -> Computed {
        attention::forward(queries, keys_values, layout)
    }

    fn gru(&self, inputs: [&Tensor; 3], symbols: Vec<u32>, spans: &Spans, learn: bool) -> Computed {
        gru::forward(inputs, symbols, spans, learn)
    }

    fn mix(&self, x: &Tensor, mix: SparseRows) -> Computed {
        mix::forward(x, mix)
    }

    fn add(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        // Candle's own addition would wake a second pool of threads, which spin.
        let sums = floats(a)?
            .iter()
            .zip(floats(b)?.iter())
            .map(|(a, b)| a + b)
            .collect();
        Ok(Tensor::from_vec(sums, a.shape(), &Device::Cpu)?)
    }

    fn cross_entropy(
        &self,
        logits: &Tensor,
        targets: &[SoftmaxTarget],
    ) -> Result<(Tensor, Tensor)> {
        loss::cross_entropy(logits, targets)
    }

    fn adamw(&self, updates: &[Update], step: Step) -> Result<()> {
        adamw::step(updates, step)
    }
}

/// Multiply-adds in a piece of work that is worth handing to another thread.
const WORTH_A_THREAD: usize = 1 << 21;

/// A tensor's numbers, borrowed.
struct Floats<G> {
    storage: G,
    range: Range<usize>,
}

fn floats(tensor: &Tensor) -> Result<Floats<impl Deref<Target = Storage>>> {
    let (storage, layout) = tensor.storage_and_layout();
    ensure!(
        matches!(*storage, Storage::Cpu(CpuStorage::F32(_))),
        "expected f32 values on the CPU"
    );
    let Some((start, end)) = layout.contiguous_offsets() else {
        bail!("expected contiguous values")
    };
    Ok(Floats {
        storage,
        range: start..end,
    })
}

impl<G: Deref<Target = Storage>> Deref for Floats<G> {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        match &*self.storage {
            Storage::Cpu(CpuStorage::F32(values)) => &values[self.range.clone()],
            _ => unreachable!("`floats` checked the type"),
        }
    }
}

fn matrix(values: Vec<f32>, width: usize) -> Result<Tensor> {
    let rows = values.len() / width;
    Ok(Tensor::from_vec(values, (rows, width), &Device::Cpu)?)
}

/// Cuts the next `length` values off the front of a buffer. An unused, empty buffer stays empty.
fn cut<'a>(buffer: &mut &'a mut [f32], length: usize) -> &'a mut [f32] {
    buffer.split_off_mut(..length).unwrap_or_default()
}

/// Consecutive runs of at most `size` out of `count`.
fn runs(count: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count)
        .step_by(size)
        .map(move |start| start..count.min(start + size))
}

/// Does the pieces on all threads if called within [`super::on_all_cores`]. Results keep their order.
fn spread<P: Send, R: Send>(
    pieces: impl Iterator<Item = P>,
    work: impl Fn(P) -> R + Send + Sync,
) -> Vec<R> {
    let pieces: Vec<P> = pieces.collect();
    if pieces.len() > 1 && rayon::current_thread_index().is_some() {
        pieces.into_par_iter().map(work).collect()
    } else {
        pieces.into_iter().map(work).collect()
    }
}
