//! Trainable building blocks on candle's tensors.
//!
//! ```text
//! Encoder, Linear, Norm, BiGru    layers, which own weights
//!            Tape                 fused ops, recorded for reverse-mode differentiation
//!           Kernels               one implementation for each device: cpu, cuda
//! ```
//!
//! Every value is a contiguous `f32` matrix. Sequences are packed row after row without padding,
//! and [`Spans`] says where each one lies.

mod absorbed;
mod cpu;
#[cfg(any(test, feature = "cuda"))]
mod cuda;
mod device;
mod encoder;
mod kernels;
mod layers;
mod optimizer;
mod packing;
mod tape;
#[cfg(test)]
mod tests;
mod transfer;
mod weights;

pub use candle_core::{Device, Tensor};
pub use cpu::log_sum_exp;
use device::kernels_of;
pub use device::{OUT_OF_MEMORY, device, is_out_of_memory};
pub use encoder::{Block, Encoder, EncoderConfig, Keep};
pub use kernels::{Activation, SoftmaxTarget};
pub use layers::{BiGru, Linear, Norm};
pub use optimizer::AdamW;
pub use packing::{Spans, SparseRows};
use rand::SeedableRng;
pub use tape::{Gradients, Tape};
pub use transfer::upload;
pub use weights::{Init, Scope, Tensors, Weights};
#[cfg(any(test, feature = "cuda"))]
use {kernels::Packed, transfer::empty};

/// A generator whose sequence is the same in every release and on every machine.
pub type Random = rand_pcg::Pcg64Mcg;

/// One of the independent streams of a seed, such as that of a step or of a row.
pub fn random(seed: u32, stream: u64) -> Random {
    Random::seed_from_u64(stream.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ u64::from(seed))
}

/// Lets the ops within `work` share all the cores that the process may use. Elsewhere small ops
/// stay on the caller's thread, where light work is cheapest.
pub fn on_all_cores<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::scope(|_| work())
}
