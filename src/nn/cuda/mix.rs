//! Weighted sums of rows, and plain sums.

use anyhow::{Result, ensure};
use candle_core::DType;

use super::backend::launch;
use super::launch::{Argument, Grid, f32s, index, int, u32s};
use super::memory::{uninit, uninit_like, upload, zeros};
use super::{Computed, SparseRows, Tensor};
use crate::nn::Device;

pub fn forward(x: &Tensor, mix: &SparseRows) -> Computed {
    let mix = Uploaded::new(mix, x.dim(0)?, x.device())?;
    Ok((
        mix.gather(x)?,
        Box::new(move |gradient| Ok(vec![mix.scatter(gradient)?])),
    ))
}

pub fn add(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let (sum, count) = (uninit_like(a)?, a.elem_count());
    let arguments = [
        f32s(a, count)?,
        f32s(b, count)?,
        f32s(&sum, count)?,
        index(count),
    ];
    // SAFETY: the sizes are checked.
    unsafe { launch(a.device(), "add", Grid::elements(count), &arguments) }?;
    Ok(sum)
}

/// A [`SparseRows`] as `mix.cuh` reads it.
pub struct Uploaded {
    table: Tensor,
    rows: usize,
    terms: usize,
    /// Every term is of one of this many rows.
    input_rows: usize,
}

impl Uploaded {
    pub fn new(mix: &SparseRows, input_rows: usize, device: &Device) -> Result<Self> {
        ensure!(
            mix.sources
                .iter()
                .all(|&source| (source as usize) < input_rows),
            "a row is out of range"
        );
        let factors = mix.factors.iter().map(|factor| factor.to_bits());
        Ok(Self {
            table: upload(
                mix.ends.iter().chain(&mix.sources).copied().chain(factors),
                device,
            )?,
            rows: mix.rows(),
            terms: mix.sources.len(),
            input_rows,
        })
    }

    fn gather(&self, x: &Tensor) -> Result<Tensor> {
        let mixed = uninit(x.device(), (self.rows, x.dim(1)?), DType::F32)?;
        let grid = Grid::elements(mixed.elem_count());
        // SAFETY: the sizes and the sources are checked.
        unsafe { launch(x.device(), "gather", grid, &self.arguments(x, &mixed)?) }?;
        Ok(mixed)
    }

    pub fn scatter(&self, gradient: &Tensor) -> Result<Tensor> {
        let grad_x = zeros(gradient.device(), (self.input_rows, gradient.dim(1)?))?;
        let grid = Grid::elements(gradient.elem_count());
        // SAFETY: the sizes and the sources are checked.
        unsafe {
            launch(
                gradient.device(),
                "scatter",
                grid,
                &self.arguments(&grad_x, gradient)?,
            )
        }?;
        Ok(grad_x)
    }

    fn arguments<'a>(&'a self, input: &'a Tensor, output: &'a Tensor) -> Result<[Argument<'a>; 6]> {
        let width = input.dim(1)?;
        Ok([
            f32s(input, self.input_rows * width)?,
            f32s(output, self.rows * width)?,
            u32s(&self.table, self.rows + 2 * self.terms)?,
            int(self.rows)?,
            int(self.terms)?,
            int(width)?,
        ])
    }
}
