//! Cross-entropy, with its gradient.

use anyhow::Result;
use multiversion::multiversion;

use super::math::{add_scaled, softmax};
use super::{Device, SoftmaxTarget, Tensor, floats, matrix};

pub fn cross_entropy(logits: &Tensor, targets: &[SoftmaxTarget]) -> Result<(Tensor, Tensor)> {
    let values = floats(logits)?;
    let mut gradient = vec![0.0; values.len()];
    let loss: f32 = targets
        .iter()
        .map(|target| differentiate(&values, target, &mut gradient))
        .sum();
    Ok((
        Tensor::new(&[loss], &Device::Cpu)?,
        matrix(gradient, logits.dim(1)?)?,
    ))
}

/// The loss is the log-sum-exp of all options less that of the right ones, and the gradient of a
/// log-sum-exp is a softmax.
#[multiversion(targets = "simd")]
fn differentiate(logits: &[f32], target: &SoftmaxTarget, gradient: &mut [f32]) -> f32 {
    let mut loss = 0.0;
    for (options, weight) in [
        (&target.options, target.weight),
        (&target.right, -target.weight),
    ] {
        let mut shares = logits[options.clone()].to_vec();
        let (top, total) = softmax(&mut shares, 1.0);
        add_scaled(&mut gradient[options.clone()], &shares, weight);
        loss += weight * (top + total.ln());
    }
    loss
}
