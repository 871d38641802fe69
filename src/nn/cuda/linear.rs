//! Matrix products, from `bf16` inputs to `f32` sums.

use anyhow::{Result, ensure};
use candle_core::DType;

use super::backend::{gemm, launch};
use super::launch::{Argument, Factor, Gemm, Grid, bf16s, f32s, index, int};
use super::memory::{uninit, uninit_like, zeros};
use super::{Activation, Computed, Packed, Tensor};

/// Whether a factor is read as it lies or transposed.
#[derive(Clone, Copy, PartialEq)]
pub enum Read {
    Plain,
    Transposed,
}

pub struct Bf16Weight(Tensor);

impl Bf16Weight {
    pub fn new(weight: &Tensor) -> Result<Self> {
        narrow(weight).map(Self)
    }
}

impl Packed for Bf16Weight {
    fn linear(&self, x: &Tensor, bias: &Tensor, activation: Activation) -> Result<Tensor> {
        let result = multiply((&narrow(x)?, Read::Plain), (&self.0, Read::Plain))?;
        activate(&result, bias, activation, None)?;
        Ok(result)
    }
}

pub fn forward([x, weight, bias]: [&Tensor; 3], activation: Activation, learn: bool) -> Computed {
    let (x, weight) = (narrow(x)?, narrow(weight)?);
    let result = multiply((&x, Read::Plain), (&weight, Read::Plain))?;
    let slopes = (learn && activation == Activation::Gelu)
        .then(|| uninit_like(&result))
        .transpose()?;
    activate(&result, bias, activation, slopes.as_ref())?;
    let backward = move |gradient: &Tensor| {
        let (gradient, grad_bias) = activate_back(gradient, slopes.as_ref())?;
        let grad_x = multiply((&gradient, Read::Plain), (&weight, Read::Transposed))?;
        let grad_weight = multiply((&x, Read::Transposed), (&gradient, Read::Plain))?;
        Ok(vec![grad_x, grad_weight, grad_bias])
    };
    Ok((result, Box::new(backward)))
}

/// Changes `values` in place.
fn activate(
    values: &Tensor,
    bias: &Tensor,
    activation: Activation,
    slopes: Option<&Tensor>,
) -> Result<()> {
    let (count, width) = (values.elem_count(), values.dim(1)?);
    let arguments = [
        f32s(values, count)?,
        f32s(bias, width)?,
        f32s(slopes, count)?,
        index(count),
        int(width)?,
        Argument::Int((activation == Activation::Gelu).into()),
    ];
    // SAFETY: the sizes are checked.
    unsafe {
        launch(
            values.device(),
            "activate",
            Grid::elements(count),
            &arguments,
        )
    }
}

/// The gradient before the activation, in `bf16`, and its column sums.
pub fn activate_back(gradient: &Tensor, slopes: Option<&Tensor>) -> Result<(Tensor, Tensor)> {
    let (device, (rows, width)) = (gradient.device(), gradient.dims2()?);
    let narrowed = uninit(device, (rows, width), DType::BF16)?;
    let sums = uninit(device, (1, width), DType::F32)?;
    let arguments = [
        f32s(gradient, rows * width)?,
        f32s(slopes, rows * width)?,
        bf16s(&narrowed, rows * width)?,
        f32s(&sums, width)?,
        int(rows)?,
        int(width)?,
    ];
    // SAFETY: the sizes are checked.
    unsafe { launch(device, "activate_back", Grid::columns(width), &arguments) }?;
    Ok((narrowed, sums))
}

/// Rounds to `bf16`.
pub fn narrow(x: &Tensor) -> Result<Tensor> {
    let (narrowed, count) = (uninit(x.device(), x.shape(), DType::BF16)?, x.elem_count());
    let arguments = [f32s(x, count)?, bf16s(&narrowed, count)?, index(count)];
    // SAFETY: the sizes are checked.
    unsafe { launch(x.device(), "narrow", Grid::elements(count), &arguments) }?;
    Ok(narrowed)
}

pub fn multiply(a: (&Tensor, Read), b: (&Tensor, Read)) -> Result<Tensor> {
    let size = |(matrix, read): (&Tensor, Read)| {
        let (rows, columns) = matrix.dims2()?;
        bf16s(matrix, rows * columns)?;
        anyhow::Ok(if read == Read::Plain {
            (rows, columns)
        } else {
            (columns, rows)
        })
    };
    let ((rows, depth), (b_depth, columns), device) = (size(a)?, size(b)?, a.0.device());
    ensure!(
        depth == b_depth,
        "cannot multiply {:?} by {:?}",
        a.0.dims(),
        b.0.dims()
    );
    if rows == 0 || depth == 0 {
        return zeros(device, (rows, columns));
    }
    let product = uninit(device, (rows, columns), DType::F32)?;
    // BLAS reads by columns, so it sees every matrix transposed, and `bᵀ · aᵀ` is what we want.
    let call = Gemm {
        sizes: [columns.try_into()?, rows.try_into()?, depth.try_into()?],
        a: factor(b)?,
        b: factor(a)?,
        c: &product,
    };
    // SAFETY: the types and sizes are checked.
    unsafe { gemm(&call) }?;
    Ok(product)
}

fn factor((values, read): (&Tensor, Read)) -> Result<Factor<'_>> {
    Ok(Factor {
        values,
        is_transposed: read == Read::Transposed,
        leading_dimension: values.dim(1)?.try_into()?,
    })
}
