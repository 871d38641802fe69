//! The scan of a bidirectional GRU.

use anyhow::{Context, Result, ensure};
use candle_core::DType;

use super::backend::launch;
use super::launch::{Grid, MOST_THREADS, bf16s, f32s, int, u32s};
use super::linear::{Read, activate_back, multiply, narrow};
use super::memory::{uninit, upload};
use super::{Computed, Spans, SparseRows, Tensor, mix};

/// As in `gru.cuh`: the numbers kept for each hidden unit of each state, and the columns in one load.
const SAVED: usize = 5;
const COLUMNS_AT_ONCE: usize = 8;

/// Inputs whose sizes fit each other.
struct Scan {
    weight: Tensor,
    symbols: Vec<u32>,
    spans: Spans,
    alphabet: usize,
    hidden: usize,
}

pub fn forward(
    [table, weight, bias]: [&Tensor; 3],
    symbols: Vec<u32>,
    spans: &Spans,
    learn: bool,
) -> Computed {
    let (alphabet, hidden) = (table.dim(0)?, weight.dim(0)? / 2);
    ensure!(
        symbols.len() == spans.rows()
            && symbols.iter().all(|&symbol| (symbol as usize) < alphabet)
            && hidden.is_multiple_of(COLUMNS_AT_ONCE)
            && hidden <= MOST_THREADS,
        "the GRU's sizes do not fit"
    );
    let scan = Scan {
        weight: weight.clone(),
        symbols,
        spans: spans.clone(),
        alphabet,
        hidden,
    };
    let (states, saved) = scan.scan(table, bias, learn)?;
    let backward = move |gradient: &Tensor| {
        scan.backward(
            gradient,
            &saved.context("an inference pass has no gradients")?,
        )
    };
    Ok((states, Box::new(backward)))
}

impl Scan {
    fn grid(&self) -> Grid {
        let threads = (4 * self.hidden).next_power_of_two().min(MOST_THREADS);
        Grid {
            blocks: 2 * self.spans.count(),
            threads,
            shared_floats: 4 * self.hidden + COLUMNS_AT_ONCE * threads,
        }
    }

    fn scan(&self, table: &Tensor, bias: &Tensor, learn: bool) -> Result<(Tensor, Option<Tensor>)> {
        let (device, hidden, rows) = (table.device(), self.hidden, 2 * self.symbols.len());
        let states = uninit(device, (rows, hidden), DType::F32)?;
        let saved = learn
            .then(|| uninit(device, rows * SAVED * hidden, DType::F32))
            .transpose()?;
        let (weight, symbols) = (
            narrow(&self.weight)?,
            upload(self.symbols.iter().copied(), device)?,
        );
        let arguments = [
            f32s(table, self.alphabet * 6 * hidden)?,
            bf16s(&weight, 6 * hidden * hidden)?,
            f32s(bias, 6 * hidden)?,
            u32s(&symbols, self.spans.rows())?,
            u32s(self.spans.on(device)?, self.spans.count() + 1)?,
            f32s(&states, rows * hidden)?,
            f32s(&saved, rows * SAVED * hidden)?,
            int(hidden)?,
        ];
        // SAFETY: the sizes and the symbols are checked.
        unsafe { launch(device, "scan", self.grid(), &arguments) }?;
        Ok((states, saved))
    }

    /// The gradients of the input gates and of the recurrent ones, and each step's previous state.
    fn scan_back(&self, gradient: &Tensor, saved: &Tensor) -> Result<[Tensor; 3]> {
        let (device, hidden, rows) = (gradient.device(), self.hidden, 2 * self.symbols.len());
        let transposed = narrow(
            &self
                .weight
                .reshape((2, hidden, 3 * hidden))?
                .transpose(1, 2)?
                .contiguous()?,
        )?;
        let grad_inputs = uninit(device, (rows / 2, 6 * hidden), DType::F32)?;
        let grad_gates = uninit(device, (rows, 3 * hidden), DType::F32)?;
        let previous = uninit(device, (rows, hidden), DType::BF16)?;
        let arguments = [
            f32s(gradient, rows * hidden)?,
            bf16s(&transposed, 6 * hidden * hidden)?,
            f32s(saved, rows * SAVED * hidden)?,
            u32s(self.spans.on(device)?, self.spans.count() + 1)?,
            f32s(&grad_inputs, rows * 3 * hidden)?,
            f32s(&grad_gates, rows * 3 * hidden)?,
            bf16s(&previous, rows * hidden)?,
            int(self.spans.rows())?,
            int(hidden)?,
        ];
        // SAFETY: the sizes are checked.
        unsafe { launch(device, "scan_back", self.grid(), &arguments) }?;
        Ok([grad_inputs, grad_gates, previous])
    }

    fn backward(&self, gradient: &Tensor, saved: &Tensor) -> Result<Vec<Tensor>> {
        let [grad_inputs, grad_gates, previous] = self.scan_back(gradient, saved)?;
        let (count, mut grad_weights, mut grad_biases) =
            (self.symbols.len(), Vec::new(), Vec::new());
        for start in [0, count] {
            let (grad_gates, grad_bias) =
                activate_back(&grad_gates.narrow(0, start, count)?, None)?;
            let previous = previous.narrow(0, start, count)?;
            grad_weights.push(multiply(
                (&previous, Read::Transposed),
                (&grad_gates, Read::Plain),
            )?);
            grad_biases.push(grad_bias);
        }
        let look_up = SparseRows::pick(self.symbols.iter().map(|&symbol| symbol as usize));
        let grad_table = mix::Uploaded::new(&look_up, self.alphabet, gradient.device())?
            .scatter(&grad_inputs)?;
        Ok(vec![
            grad_table,
            Tensor::cat(&grad_weights, 0)?,
            Tensor::cat(&grad_biases, 0)?,
        ])
    }
}
