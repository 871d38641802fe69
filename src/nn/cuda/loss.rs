//! Cross-entropy, with its gradient.

use anyhow::{Result, ensure};

use super::backend::launch;
use super::launch::{Grid, f32s, int, u32s};
use super::memory::{upload, zeros};
use super::{SoftmaxTarget, Tensor};

pub fn cross_entropy(logits: &Tensor, targets: &[SoftmaxTarget]) -> Result<(Tensor, Tensor)> {
    let (device, count) = (logits.device(), logits.elem_count());
    ensure!(
        targets
            .iter()
            .all(|target| target.options.end.max(target.right.end) <= count),
        "an option is out of range"
    );
    // As the struct in `loss.cuh` has them.
    let fields = |SoftmaxTarget {
                      options,
                      right,
                      weight,
                  }: &SoftmaxTarget| {
        [
            options.start as u32,
            options.end as u32,
            right.start as u32,
            right.end as u32,
            weight.to_bits(),
        ]
    };
    let table = upload(targets.iter().flat_map(fields), device)?;
    let (loss, gradient) = (zeros(device, 1)?, zeros(device, logits.shape())?);
    let arguments = [
        f32s(logits, count)?,
        f32s(&gradient, count)?,
        f32s(&loss, 1)?,
        u32s(&table, 5 * targets.len())?,
        int(targets.len())?,
    ];
    // SAFETY: the sizes and the ranges are checked.
    unsafe {
        launch(
            device,
            "cross_entropy",
            Grid::warps(targets.len()),
            &arguments,
        )
    }?;
    Ok((loss, gradient))
}
