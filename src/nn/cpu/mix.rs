//! Weighted sums of rows.

use multiversion::multiversion;

use super::math::add_scaled;
use super::{Computed, SparseRows, Tensor, floats, matrix};

pub fn forward(x: &Tensor, mix: SparseRows) -> Computed {
    let (rows, width) = x.dims2()?;
    let mixed = matrix(gather(&floats(x)?, width, &mix), width)?;
    Ok((
        mixed,
        Box::new(move |gradient| {
            Ok(vec![matrix(
                scatter(&floats(gradient)?, rows, width, &mix),
                width,
            )?])
        }),
    ))
}

#[multiversion(targets = "simd")]
fn gather(x: &[f32], width: usize, mix: &SparseRows) -> Vec<f32> {
    let mut mixed = vec![0.0; mix.rows() * width];
    for (row, target) in mixed.chunks_exact_mut(width).enumerate() {
        for (source, factor) in mix.terms(row) {
            add_scaled(target, &x[source * width..][..width], factor);
        }
    }
    mixed
}

#[multiversion(targets = "simd")]
fn scatter(gradient: &[f32], rows: usize, width: usize, mix: &SparseRows) -> Vec<f32> {
    let mut grad_x = vec![0.0; rows * width];
    for (row, gradient) in gradient.chunks_exact(width).enumerate() {
        for (source, factor) in mix.terms(row) {
            add_scaled(&mut grad_x[source * width..][..width], gradient, factor);
        }
    }
    grad_x
}
