//! What a device must compute. Each op returns its result with the function that differentiates it.

use std::ops::Range;

use anyhow::Result;

use super::{Spans, SparseRows, Tensor};

/// Turns the gradient of an op's result into those of its inputs, in their order.
pub type Backward = Box<dyn FnOnce(&Tensor) -> Result<Vec<Tensor>> + Send>;
pub type Computed = Result<(Tensor, Backward)>;

#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Activation {
    None,
    Gelu,
}

/// Zeroes an element when a hash of its index falls below the rate, so every device drops the same.
#[derive(Clone, Copy, Default)]
pub struct Dropout {
    pub rate: f32,
    pub seed: u32,
}

/// Queries attend only to the keys of the span with the same index.
#[derive(Clone)]
pub struct Attention {
    pub heads: usize,
    pub queries: Spans,
    pub keys: Spans,
}

/// One softmax over some logits, whose loss is `-weight * ln(probability of any right one)`.
///
/// With one right logit this is cross-entropy. The options of different targets do not overlap.
#[derive(Clone)]
pub struct SoftmaxTarget {
    pub options: Range<usize>,
    pub right: Range<usize>,
    pub weight: f32,
}

/// A weight matrix in the form that its device multiplies fastest.
pub trait Packed: Send + Sync {
    fn linear(&self, x: &Tensor, bias: &Tensor, activation: Activation) -> Result<Tensor>;
}

/// One weight's share of an optimizer step. All but the gradient change in place.
pub struct Update<'a> {
    pub weight: &'a Tensor,
    pub gradient: Tensor,
    pub mean: &'a Tensor,
    pub variance: &'a Tensor,
    pub decay: f32,
}

/// The numbers that are the same for every weight in an optimizer step.
#[derive(Clone, Copy)]
pub struct Step {
    pub rate: f32,
    pub max_norm: f32,
    pub betas: [f32; 2],
    /// The reciprocals of Adam's two bias corrections.
    pub corrections: [f32; 2],
    pub epsilon: f32,
}

pub trait Kernels {
    /// `activation(x · weight + bias)`. Without `learn`, the result cannot be differentiated.
    fn linear(&self, inputs: [&Tensor; 3], activation: Activation, learn: bool) -> Computed;

    /// Prepares a weight that will not change again, if that pays.
    fn pack(&self, weight: &Tensor) -> Result<Option<Box<dyn Packed>>>;

    /// `LayerNorm(dropout(x) + residual)`, from `x`, the scale, the shift and perhaps a residual.
    fn norm(&self, inputs: &[&Tensor], epsilon: f32, dropout: Dropout, learn: bool) -> Computed;

    /// Multi-head attention. Each row of `keys_values` is a key followed by a value.
    /// On the CPU it may also be one vector that serves as both.
    fn attention(&self, queries: &Tensor, keys_values: &Tensor, layout: &Attention) -> Computed;

    /// Both directions of a GRU, from a table of input gates, the recurrent weight and its bias.
    ///
    /// With `H` hidden units, the table has a row of `2 × 3H` for each symbol, the weight is
    /// `2H × 3H` and the bias `2 × 3H`: forward first, gates in the order reset, update, new.
    /// Row `2j` of the result is the forward state at symbol `j`, and row `2j + 1` the backward one.
    fn gru(&self, inputs: [&Tensor; 3], symbols: Vec<u32>, spans: &Spans, learn: bool) -> Computed;

    fn mix(&self, x: &Tensor, mix: SparseRows) -> Computed;

    fn add(&self, a: &Tensor, b: &Tensor) -> Result<Tensor>;

    /// The summed loss of the targets, and its gradient. Logits are indexed as one flat list.
    fn cross_entropy(&self, logits: &Tensor, targets: &[SoftmaxTarget])
    -> Result<(Tensor, Tensor)>;

    /// Clips the gradients by their joint norm and applies `AdamW`.
    fn adamw(&self, updates: &[Update], step: Step) -> Result<()>;
}
