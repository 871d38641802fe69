//! The layers that own weights.

use anyhow::Result;

use super::kernels::{Activation, Packed};
use super::{Init, Scope, Spans, Tape, Tensor, kernels_of};

/// BERT's 0.02 at its width of 768, scaled so that narrow layers start with as strong a signal.
fn scaled_to(inputs: usize) -> Init {
    Init::Normal(0.02 * (768.0 / inputs as f32).sqrt())
}

/// `activation(x · weight + bias)`, with the weight stored as inputs × outputs.
pub struct Linear {
    pub(super) weight: Tensor,
    pub(super) bias: Tensor,
    packed: Option<Box<dyn Packed>>,
    activation: Activation,
}

impl Linear {
    pub fn load(mut scope: Scope, inputs: usize, outputs: usize) -> Result<Self> {
        let weight = scope.get("weight", (inputs, outputs), scaled_to(inputs))?;
        let bias = scope.get("bias", (1, outputs), Init::Constant(0.0))?;
        let packed = if scope.is_frozen() {
            kernels_of(weight.device()).pack(&weight)?
        } else {
            None
        };
        Ok(Self {
            packed,
            ..Self::new(weight, bias)
        })
    }

    pub(super) fn new(weight: Tensor, bias: Tensor) -> Self {
        Self {
            weight,
            bias,
            packed: None,
            activation: Activation::None,
        }
    }

    pub fn with_gelu(self) -> Self {
        Self {
            activation: Activation::Gelu,
            ..self
        }
    }

    pub fn forward(&self, tape: &mut Tape, x: &Tensor) -> Result<Tensor> {
        match &self.packed {
            Some(packed) => packed.linear(x, &self.bias, self.activation),
            None => tape.linear([x, &self.weight, &self.bias], self.activation),
        }
    }
}

/// Layer normalisation.
pub struct Norm {
    scale: Tensor,
    shift: Tensor,
    epsilon: f32,
}

impl Norm {
    pub fn load(mut scope: Scope, width: usize, epsilon: f32) -> Result<Self> {
        Ok(Self {
            scale: scope.get("weight", (1, width), Init::Constant(1.0))?,
            shift: scope.get("bias", (1, width), Init::Constant(0.0))?,
            epsilon,
        })
    }

    pub fn forward(&self, tape: &mut Tape, x: &Tensor) -> Result<Tensor> {
        tape.norm(&[x, &self.scale, &self.shift], self.epsilon)
    }

    /// Normalises `dropout(x) + residual`.
    pub fn add(&self, tape: &mut Tape, x: &Tensor, residual: &Tensor) -> Result<Tensor> {
        tape.norm(&[x, &self.scale, &self.shift, residual], self.epsilon)
    }
}

/// An embedding of symbols followed by a bidirectional GRU.
///
/// There are few symbols, so the GRU's input product is taken once for each, not at each step.
pub struct BiGru {
    inputs: InputGates,
    weight: Tensor,
    bias: Tensor,
}

enum InputGates {
    Learned { embedding: Tensor, gates: Linear },
    Frozen(Tensor),
}

impl BiGru {
    pub fn load(mut scope: Scope, symbols: usize, width: usize, hidden: usize) -> Result<Self> {
        let embedding = scope.get("embedding", (symbols, width), Init::Normal(1.0))?;
        let gates = Linear::load(scope.at("input"), width, 6 * hidden)?;
        let inputs = if scope.is_frozen() {
            let exact = [&embedding, &gates.weight, &gates.bias];
            InputGates::Frozen(Tape::inference().linear(exact, Activation::None)?)
        } else {
            InputGates::Learned { embedding, gates }
        };
        let weight = scope.get(
            "recurrent.weight",
            (2 * hidden, 3 * hidden),
            scaled_to(hidden),
        )?;
        let bias = scope.get("recurrent.bias", (2, 3 * hidden), Init::Constant(0.0))?;
        Ok(Self {
            inputs,
            weight,
            bias,
        })
    }

    /// Two rows for each symbol: the forward state, then the backward one.
    pub fn forward(&self, tape: &mut Tape, symbols: Vec<u32>, spans: &Spans) -> Result<Tensor> {
        let table = match &self.inputs {
            InputGates::Learned { embedding, gates } => &gates.forward(tape, embedding)?,
            InputGates::Frozen(table) => table,
        };
        tape.gru([table, &self.weight, &self.bias], symbols, spans)
    }
}
