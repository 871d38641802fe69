//! A matrix product with its bias and activation.

use anyhow::{Result, ensure};

use super::math::gelu;
use super::product::column_sums;
use super::product::{FITS_CACHE, View, accumulate, accumulate_large, multiply};
use super::{Activation, Computed, Tensor, WORTH_A_THREAD, cut, floats, matrix, runs, spread};

pub fn forward([x, weight, bias]: [&Tensor; 3], activation: Activation, learn: bool) -> Computed {
    let (rows, (inputs, outputs)) = (x.dim(0)?, weight.dims2()?);
    ensure!(
        x.dim(1)? == inputs,
        "cannot multiply {:?} by {:?}",
        x.dims(),
        weight.dims()
    );
    let (x_values, weight_values) = (floats(x)?, floats(weight)?);
    let (a, b) = (
        View::new(&x_values, inputs),
        View::new(&weight_values, outputs),
    );
    let small = inputs * outputs <= FITS_CACHE;

    let mut result = floats(bias)?.repeat(rows);
    if !small {
        accumulate_large(&mut result, a, b);
    }
    let mut slopes = vec![
        0.0;
        if learn && activation == Activation::Gelu {
            result.len()
        } else {
            0
        }
    ];
    let (results_left, slopes_left) = (&mut result.as_mut_slice(), &mut slopes.as_mut_slice());
    let pieces = runs(
        rows,
        (WORTH_A_THREAD / (inputs * outputs))
            .max(1)
            .next_multiple_of(24),
    )
    .map(|rows| {
        let length = rows.len() * outputs;
        (
            a.rows(rows),
            cut(results_left, length),
            cut(slopes_left, length),
        )
    });
    spread(pieces, |(a, result, slopes)| {
        if small {
            accumulate(result, outputs, a, b);
        }
        if activation == Activation::Gelu {
            gelu(result, slopes);
        }
    });

    let (x, weight) = (x.clone(), weight.clone());
    Ok((
        matrix(result, outputs)?,
        Box::new(move |gradient| backward(&x, &weight, slopes, gradient)),
    ))
}

fn backward(
    x: &Tensor,
    weight: &Tensor,
    mut slopes: Vec<f32>,
    gradient: &Tensor,
) -> Result<Vec<Tensor>> {
    let (inputs, outputs) = weight.dims2()?;
    let (x, weight, gradient) = (floats(x)?, floats(weight)?, floats(gradient)?);
    for (slope, gradient) in slopes.iter_mut().zip(gradient.iter()) {
        *slope *= gradient;
    }
    let gradient = View::new(
        if slopes.is_empty() {
            &gradient
        } else {
            &slopes
        },
        outputs,
    );
    let (x, weight) = (View::new(&x, inputs), View::new(&weight, outputs));

    let (grad_x, grad_weight, grad_bias) = if inputs * outputs <= FITS_CACHE {
        let ((grad_x, grad_bias), grad_weight) = rayon::join(
            || {
                (
                    multiply(gradient, View::new(&weight.transpose(), inputs)),
                    column_sums(gradient),
                )
            },
            || multiply(x.transposed(), gradient),
        );
        (grad_x, grad_weight, grad_bias)
    } else {
        let (mut grad_x, mut grad_weight) =
            (vec![0.0; x.rows * inputs], vec![0.0; inputs * outputs]);
        accumulate_large(&mut grad_x, gradient, weight.transposed());
        accumulate_large(&mut grad_weight, x.transposed(), gradient);
        (grad_x, grad_weight, column_sums(gradient))
    };
    Ok(vec![
        matrix(grad_x, inputs)?,
        matrix(grad_weight, outputs)?,
        matrix(grad_bias, outputs)?,
    ])
}
