//! A forward pass, and the tape that runs it backwards.
//!
//! The tape is ours because candle's allows three inputs to an op, allocates and adds a zero
//! tensor for every gradient, and says nothing when an op cuts the gradient off.

use anyhow::{Context, Result, ensure};
use candle_core::TensorId;
use foldhash::HashMap;
use rand::RngExt;

use super::kernels::{Activation, Attention, Backward, Computed, Dropout, SoftmaxTarget};
use super::{Random, Spans, SparseRows, Tensor, kernels_of};

/// Runs ops, and records them if it is learning.
pub struct Tape(Option<Recording>);

struct Recording {
    entries: Vec<Entry>,
    dropout: f32,
    random: Random,
}

struct Entry {
    name: &'static str,
    inputs: Vec<TensorId>,
    output: TensorId,
    backward: Backward,
}

/// The gradient of the loss for each weight that took part in a pass.
#[derive(Default)]
pub struct Gradients(HashMap<TensorId, Tensor>);

impl Gradients {
    pub fn take(&mut self, weight: &Tensor) -> Option<Tensor> {
        self.0.remove(&weight.id())
    }

    fn add(&mut self, id: TensorId, gradient: Tensor) -> Result<()> {
        let sum = match self.0.remove(&id) {
            Some(earlier) => sum(&earlier, &gradient)?,
            None => gradient,
        };
        self.0.insert(id, sum);
        Ok(())
    }
}

fn sum(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    ensure!(
        a.dims() == b.dims(),
        "cannot add {:?} to {:?}",
        a.dims(),
        b.dims()
    );
    kernels_of(a.device()).add(a, b)
}

impl Tape {
    pub fn inference() -> Self {
        Self(None)
    }

    pub fn learning(dropout: f32, random: Random) -> Self {
        Self(Some(Recording {
            entries: Vec::new(),
            dropout,
            random,
        }))
    }

    fn learns(&self) -> bool {
        self.0.is_some()
    }

    fn record(
        &mut self,
        name: &'static str,
        inputs: &[&Tensor],
        computed: Computed,
    ) -> Result<Tensor> {
        let (output, backward) = computed.context(name)?;
        if let Some(tape) = &mut self.0 {
            let inputs = inputs.iter().map(|input| input.id()).collect();
            tape.entries.push(Entry {
                name,
                inputs,
                output: output.id(),
                backward,
            });
        }
        Ok(output)
    }

    pub(super) fn linear(
        &mut self,
        inputs: [&Tensor; 3],
        activation: Activation,
    ) -> Result<Tensor> {
        let computed = kernels_of(inputs[0].device()).linear(inputs, activation, self.learns());
        self.record("linear", &inputs, computed)
    }

    /// Dropout applies only to an input that has a residual to fall back on.
    pub(super) fn norm(&mut self, inputs: &[&Tensor], epsilon: f32) -> Result<Tensor> {
        let dropout = match (&mut self.0, inputs) {
            (Some(tape), [_, _, _, _residual]) => Dropout {
                rate: tape.dropout,
                seed: tape.random.random(),
            },
            _ => Dropout::default(),
        };
        let computed = kernels_of(inputs[0].device()).norm(inputs, epsilon, dropout, self.learns());
        self.record("norm", inputs, computed)
    }

    pub(super) fn attention(
        &mut self,
        queries: &Tensor,
        keys_values: &Tensor,
        layout: &Attention,
    ) -> Result<Tensor> {
        let computed = kernels_of(queries.device()).attention(queries, keys_values, layout);
        self.record("attention", &[queries, keys_values], computed)
    }

    pub(super) fn gru(
        &mut self,
        inputs: [&Tensor; 3],
        symbols: Vec<u32>,
        spans: &Spans,
    ) -> Result<Tensor> {
        let computed = kernels_of(inputs[0].device()).gru(inputs, symbols, spans, self.learns());
        self.record("gru", &inputs, computed)
    }

    pub fn mix(&mut self, x: &Tensor, mix: SparseRows) -> Result<Tensor> {
        self.record("mix", &[x], kernels_of(x.device()).mix(x, mix))
    }

    pub fn add(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let sum = sum(a, b)?;
        self.record(
            "add",
            &[a, b],
            Ok((sum, Box::new(|gradient| Ok(vec![gradient.clone(); 2])))),
        )
    }

    /// The same numbers in rows of another width.
    pub fn reshape(&mut self, x: &Tensor, width: usize) -> Result<Tensor> {
        let shape = x.shape().clone();
        let reshaped = x.reshape((x.elem_count() / width, width))?;
        self.record(
            "reshape",
            &[x],
            Ok((
                reshaped,
                Box::new(move |gradient| Ok(vec![gradient.reshape(shape)?])),
            )),
        )
    }

    /// The rows of `top` followed by those of `bottom`.
    pub fn stack(&mut self, top: &Tensor, bottom: &Tensor) -> Result<Tensor> {
        let (above, below) = (top.dim(0)?, bottom.dim(0)?);
        let backward = move |gradient: &Tensor| {
            Ok(vec![
                gradient.narrow(0, 0, above)?,
                gradient.narrow(0, above, below)?,
            ])
        };
        self.record(
            "stack",
            &[top, bottom],
            Ok((Tensor::cat(&[top, bottom], 0)?, Box::new(backward))),
        )
    }

    /// The loss of `targets` among `logits`, left on the device, and its gradients.
    pub fn backward(
        self,
        logits: &Tensor,
        targets: &[SoftmaxTarget],
    ) -> Result<(Tensor, Gradients)> {
        let (loss, gradient) = kernels_of(logits.device()).cross_entropy(logits, targets)?;
        Ok((loss, self.backward_from(logits, gradient)?))
    }

    pub(super) fn backward_from(self, output: &Tensor, gradient: Tensor) -> Result<Gradients> {
        let tape = self.0.context("an inference pass has no gradients")?;
        let mut gradients = Gradients::default();
        gradients.add(output.id(), gradient)?;
        for Entry {
            name,
            inputs,
            output,
            backward,
        } in tape.entries.into_iter().rev()
        {
            let gradient = gradients
                .0
                .remove(&output)
                .with_context(|| format!("no gradient reached {name}"))?;
            for (input, gradient) in inputs.into_iter().zip(backward(&gradient).context(name)?) {
                gradients.add(input, gradient)?;
            }
        }
        Ok(gradients)
    }
}
