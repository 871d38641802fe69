//! Dropout, a residual connection and layer normalisation in one pass.

use anyhow::Result;
use multiversion::multiversion;

use super::math::{add_scaled, dot, sum};
use super::product::View;
use super::{Computed, Dropout, Tensor, cut, floats, matrix, runs, spread};

/// Elements in one thread's piece.
const PIECE: usize = 1 << 15;

impl Dropout {
    /// Drops some of `values`, the first of which has the index `start`, and scales up the rest.
    #[inline(always)]
    fn apply(self, values: &mut [f32], start: usize) {
        if self.rate == 0.0 {
            return;
        }
        let (cutoff, kept) = ((self.rate * 65536.0) as u32, 1.0 / (1.0 - self.rate));
        for (index, value) in values.iter_mut().enumerate() {
            let hash = (start.wrapping_add(index) as u32)
                .wrapping_add(self.seed)
                .wrapping_mul(0x9e37_79b1);
            let hash = (hash ^ (hash >> 15)).wrapping_mul(0x85eb_ca6b);
            *value *= if hash >> 16 < cutoff { 0.0 } else { kept };
        }
    }
}

/// What the backward pass needs of some rows: their standardised values and `1 / deviation`.
struct Saved<T> {
    standardised: T,
    precisions: T,
}

pub fn forward(inputs: &[&Tensor], epsilon: f32, dropout: Dropout, learn: bool) -> Computed {
    let (rows, width) = inputs[0].dims2()?;
    let (scale, shift) = (floats(inputs[1])?, floats(inputs[2])?);
    let residual = inputs.get(3).map(|residual| floats(residual)).transpose()?;
    let (scale, shift, residual): (&[f32], &[f32], _) = (&scale, &shift, residual.as_deref());

    let mut result = floats(inputs[0])?.to_vec();
    let saved_rows = if learn { rows } else { 0 };
    let mut saved = Saved {
        standardised: vec![0.0; saved_rows * width],
        precisions: vec![0.0; saved_rows],
    };
    let mut left =
        [&mut result, &mut saved.standardised, &mut saved.precisions].map(Vec::as_mut_slice);
    let pieces = runs(rows, PIECE.div_ceil(width)).map(|rows| {
        let length = rows.len() * width;
        let saved = Saved {
            standardised: cut(&mut left[1], length),
            precisions: cut(&mut left[2], rows.len()),
        };
        (rows.start * width, cut(&mut left[0], length), saved)
    });
    spread(pieces, |(start, values, saved)| {
        let residual = residual.map_or_default(|residual| &residual[start..]);
        normalise(
            values,
            residual,
            (scale, shift, epsilon),
            (dropout, start),
            saved,
        );
    });

    let scale = inputs[1].clone();
    Ok((
        matrix(result, width)?,
        Box::new(move |gradient| backward(gradient, &scale, saved, dropout)),
    ))
}

#[multiversion(targets = "simd")]
fn normalise(
    values: &mut [f32],
    residual: &[f32],
    layer: (&[f32], &[f32], f32),
    dropout: (Dropout, usize),
    saved: Saved<&mut [f32]>,
) {
    let (scale, shift, epsilon) = layer;
    let Saved {
        standardised,
        precisions,
    } = saved;
    let width = scale.len();
    dropout.0.apply(values, dropout.1);
    add_scaled(values, residual, 1.0);
    for (index, row) in values.chunks_exact_mut(width).enumerate() {
        let mean = sum(row) / width as f32;
        for value in row.iter_mut() {
            *value -= mean;
        }
        let precision = 1.0 / (dot(row, row) / width as f32 + epsilon).sqrt();
        if !precisions.is_empty() {
            precisions[index] = precision;
            add_scaled(&mut standardised[index * width..][..width], row, precision);
        }
        for ((value, scale), &shift) in row.iter_mut().zip(scale).zip(shift) {
            *value = (*value * precision).mul_add(*scale, shift);
        }
    }
}

fn backward(
    gradient: &Tensor,
    scale: &Tensor,
    saved: Saved<Vec<f32>>,
    dropout: Dropout,
) -> Result<Vec<Tensor>> {
    let (rows, width) = gradient.dims2()?;
    let (gradient, scale) = (floats(gradient)?, floats(scale)?);
    let (gradient, scale): (&[f32], &[f32]) = (&gradient, &scale);
    // The saved values turn into the gradient of the sum, and so of the residual.
    let Saved {
        standardised: mut grad_sum,
        mut precisions,
    } = saved;
    let mut grad_x = vec![0.0; grad_sum.len()];
    let mut left = [&mut grad_x, &mut grad_sum, &mut precisions].map(Vec::as_mut_slice);
    let pieces = runs(rows, PIECE.div_ceil(width)).map(|rows| {
        let length = rows.len() * width;
        let saved = Saved {
            standardised: cut(&mut left[1], length),
            precisions: cut(&mut left[2], rows.len()),
        };
        (rows.start * width, cut(&mut left[0], length), saved)
    });
    let partial_sums = spread(pieces, |(start, grad_x, saved)| {
        differentiate(
            &gradient[start..][..grad_x.len()],
            scale,
            (dropout, start),
            saved,
            grad_x,
        )
    });
    let mut grad_scale = super::product::column_sums(View::new(&partial_sums.concat(), 2 * width));
    let grad_shift = grad_scale.split_off(width);
    [grad_x, grad_scale, grad_shift, grad_sum]
        .into_iter()
        .map(|values| matrix(values, width))
        .collect()
}

/// Returns these rows' share of the gradients of the scale and the shift.
#[multiversion(targets = "simd")]
fn differentiate(
    gradient: &[f32],
    scale: &[f32],
    dropout: (Dropout, usize),
    saved: Saved<&mut [f32]>,
    grad_x: &mut [f32],
) -> Vec<f32> {
    let Saved {
        standardised,
        precisions,
    } = saved;
    let width = scale.len();
    let mut sums = vec![0.0; 2 * width];
    let (grad_scale, grad_shift) = sums.split_at_mut(width);
    let mut scaled = vec![0.0; width];
    for ((gradient, row), precision) in gradient
        .chunks_exact(width)
        .zip(standardised.chunks_exact_mut(width))
        .zip(precisions)
    {
        add_scaled(grad_shift, gradient, 1.0);
        for ((grad_scale, gradient), value) in grad_scale.iter_mut().zip(gradient).zip(row.iter()) {
            *grad_scale = gradient.mul_add(*value, *grad_scale);
        }
        for ((scaled, gradient), scale) in scaled.iter_mut().zip(gradient).zip(scale) {
            *scaled = gradient * scale;
        }
        let (mean, along) = (
            sum(&scaled) / width as f32,
            dot(&scaled, row) / width as f32,
        );
        for (value, scaled) in row.iter_mut().zip(&scaled) {
            *value = *precision * value.mul_add(-along, scaled - mean);
        }
    }
    grad_x.copy_from_slice(standardised);
    dropout.0.apply(grad_x, dropout.1);
    sums
}
