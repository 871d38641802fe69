//! Dropout, a residual connection and layer normalisation.

use anyhow::{Context, Result};
use candle_core::DType;

use super::backend::launch;
use super::launch::{Argument, Grid, f32s, int};
use super::memory::{uninit, uninit_like};
use super::{Computed, Dropout, Tensor};

pub fn forward(inputs: &[&Tensor], epsilon: f32, dropout: Dropout, learn: bool) -> Computed {
    let (result, saved) = normalise(inputs, epsilon, dropout, learn)?;
    let scale = inputs[1].clone();
    let backward = move |gradient: &Tensor| {
        let saved = saved.context("an inference pass has no gradients")?;
        let (grad_x, grad_residual) = normalise_back(gradient, &saved, &scale, dropout)?;
        let (grad_scale, grad_shift) = normalise_back_weights(gradient, &saved)?;
        Ok(vec![grad_x, grad_scale, grad_shift, grad_residual])
    };
    Ok((result, Box::new(backward)))
}

/// The result, and for learning the standardised rows followed by each one's precision.
fn normalise(
    inputs: &[&Tensor],
    epsilon: f32,
    dropout: Dropout,
    learn: bool,
) -> Result<(Tensor, Option<Tensor>)> {
    let (x, scale, shift, residual) = (inputs[0], inputs[1], inputs[2], inputs.get(3).copied());
    let ((rows, width), result) = (x.dims2()?, uninit_like(x)?);
    let saved = learn
        .then(|| uninit(x.device(), rows * (width + 1), DType::F32))
        .transpose()?;
    let arguments = [
        f32s(x, rows * width)?,
        f32s(residual, rows * width)?,
        f32s(scale, width)?,
        f32s(shift, width)?,
        f32s(&result, rows * width)?,
        f32s(&saved, rows * (width + 1))?,
        int(rows)?,
        int(width)?,
        Argument::Float(epsilon),
        Argument::Float(dropout.rate),
        Argument::Unsigned(dropout.seed),
    ];
    // SAFETY: the sizes are checked.
    unsafe { launch(x.device(), "normalise", Grid::warps(rows), &arguments) }?;
    Ok((result, saved))
}

fn normalise_back(
    gradient: &Tensor,
    saved: &Tensor,
    scale: &Tensor,
    dropout: Dropout,
) -> Result<(Tensor, Tensor)> {
    let (rows, width) = gradient.dims2()?;
    let (grad_x, grad_residual) = (uninit_like(gradient)?, uninit_like(gradient)?);
    let arguments = [
        f32s(gradient, rows * width)?,
        f32s(saved, rows * (width + 1))?,
        f32s(scale, width)?,
        f32s(&grad_x, rows * width)?,
        f32s(&grad_residual, rows * width)?,
        int(rows)?,
        int(width)?,
        Argument::Float(dropout.rate),
        Argument::Unsigned(dropout.seed),
    ];
    // SAFETY: the sizes are checked.
    unsafe {
        launch(
            gradient.device(),
            "normalise_back",
            Grid::warps(rows),
            &arguments,
        )
    }?;
    Ok((grad_x, grad_residual))
}

fn normalise_back_weights(gradient: &Tensor, saved: &Tensor) -> Result<(Tensor, Tensor)> {
    let (device, (rows, width)) = (gradient.device(), gradient.dims2()?);
    let row = || uninit(device, (1, width), DType::F32);
    let (grad_scale, grad_shift) = (row()?, row()?);
    let arguments = [
        f32s(gradient, rows * width)?,
        f32s(saved, rows * (width + 1))?,
        f32s(&grad_scale, width)?,
        f32s(&grad_shift, width)?,
        int(rows)?,
        int(width)?,
    ];
    // SAFETY: the sizes are checked.
    unsafe {
        launch(
            device,
            "normalise_back_weights",
            Grid::columns(width),
            &arguments,
        )
    }?;
    Ok((grad_scale, grad_shift))
}
