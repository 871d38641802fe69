//! Kernels for NVIDIA GPUs.
//!
//! Weights and activations are `f32`, and are rounded to `bf16` on their way into a matrix product.
//! All work is queued on one stream, and nothing here waits for it.
//!
//! Each kernel has one safe function, which checks its tensors and launches it. Without the `cuda`
//! feature, tests run those same functions on CPU tensors through the `emulator`.

mod adamw;
mod attention;
#[cfg(feature = "cuda")]
mod driver;
#[cfg(not(feature = "cuda"))]
mod emulator;
mod gru;
mod launch;
mod linear;
mod loss;
mod memory;
mod mix;
mod norm;
mod self_check;

use anyhow::Result;

#[cfg(feature = "cuda")]
use self::driver as backend;
#[cfg(not(feature = "cuda"))]
use self::emulator as backend;
use super::kernels::{
    Activation, Attention, Computed, Dropout, Kernels, SoftmaxTarget, Step, Update,
};
use super::{Packed, Spans, SparseRows, Tensor};

/// The first GPU, once its results have matched the CPU's. Every caller gets the same stream.
#[cfg(feature = "cuda")]
pub fn open() -> Result<super::Device> {
    static OPENED: std::sync::OnceLock<super::Device> = std::sync::OnceLock::new();
    if let Some(device) = OPENED.get() {
        return Ok(device.clone());
    }
    let (device, card) = driver::open()?;
    self_check::run(&device)
        .map_err(|error| error.context(format!("the self-check failed on this {card}")))?;
    tracing::info!("the {card} passed its self-check");
    Ok(OPENED.get_or_init(|| device).clone())
}

pub struct Cuda;

impl Kernels for Cuda {
    fn linear(&self, inputs: [&Tensor; 3], activation: Activation, learn: bool) -> Computed {
        linear::forward(inputs, activation, learn)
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
        mix::forward(x, &mix)
    }

    fn add(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        mix::add(a, b)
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

    fn pack(&self, weight: &Tensor) -> Result<Option<Box<dyn Packed>>> {
        Ok(Some(Box::new(linear::Bf16Weight::new(weight)?)))
    }
}

#[cfg(all(test, not(feature = "cuda")))]
#[test]
#[ignore = "scripts/kernel-tests builds what this needs"]
fn every_kernel_agrees_with_the_cpu() {
    self_check::run(&super::Device::Cpu).unwrap();
}
