//! Attention for one query in each sequence, with the key and value projections absorbed.
//!
//! A head's score `q · (x Wk)` is also `(q Wkᵀ) · x`, and its context `Σ p (x Wv)` is also
//! `(Σ p x) Wv`. So frozen weights can move `Wk` into the query's projection and `Wv` into the
//! output's, and no token but the first is projected at all. That is a third of a one-layer
//! model's products. Multi-head latent attention calls this weight absorption.

use anyhow::Result;

use super::kernels::Attention;
use super::{Linear, Spans, Tape, Tensor};

pub struct AbsorbedAttention {
    query: Linear,
    output: Linear,
    heads: usize,
}

impl AbsorbedAttention {
    pub fn new(query: &Linear, key_value: &Linear, output: &Linear, heads: usize) -> Result<Self> {
        let width = query.weight.dim(0)?;
        let size = width / heads;
        let columns = |matrix: &Tensor, start| matrix.narrow(1, start, size)?.contiguous();
        // The op divides by the root of the whole width, and not of a head's.
        let scale = (heads as f64).sqrt();
        let (mut weights, mut biases, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
        for start in (0..width).step_by(size) {
            // The keys' bias adds the same to every score, which a softmax ignores.
            let keys = (columns(&key_value.weight, start)?.t()? * scale)?;
            weights.push(columns(&query.weight, start)?.matmul(&keys)?);
            biases.push(columns(&query.bias, start)?.matmul(&keys)?);
            outputs.push(
                columns(&key_value.weight, width + start)?
                    .matmul(&output.weight.narrow(0, start, size)?)?,
            );
        }
        let bias = (key_value
            .bias
            .narrow(1, width, width)?
            .contiguous()?
            .matmul(&output.weight)?
            + &output.bias)?;
        Ok(Self {
            query: Linear::new(
                Tensor::cat(&weights, 1)?.contiguous()?,
                Tensor::cat(&biases, 1)?.contiguous()?,
            ),
            output: Linear::new(Tensor::cat(&outputs, 0)?, bias),
            heads,
        })
    }

    /// `firsts` has one row for each span of `x`. Each head becomes a query of its own.
    pub fn forward(
        &self,
        tape: &mut Tape,
        firsts: &Tensor,
        x: &Tensor,
        spans: &Spans,
    ) -> Result<Tensor> {
        let width = x.dim(1)?;
        let queries = self.query.forward(tape, firsts)?;
        let queries = tape.reshape(&queries, width)?;
        let layout = Attention {
            heads: 1,
            queries: Spans::new(spans.iter().map(|_| self.heads)),
            keys: spans.clone(),
        };
        let context = tape.attention(&queries, x, &layout)?;
        let context = tape.reshape(&context, self.heads * width)?;
        self.output.forward(tape, &context)
    }
}
