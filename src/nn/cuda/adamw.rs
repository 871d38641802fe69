//! The optimizer step, in two launches for all the weights.

use anyhow::{Context, Result};

use super::backend::launch;
use super::launch::{Argument, Grid, f32s, index, int};
use super::memory::zeros;
use super::{Step, Tensor, Update};

/// The numbers that one block updates: enough to hide its search for its weight.
const CHUNK: usize = 8192;

/// The weights as `adamw.cuh` reads them, divided among blocks.
struct Chunks<'a> {
    arguments: [Argument<'a>; 3],
    grid: Grid,
}

pub fn step(updates: &[Update], step: Step) -> Result<()> {
    let device = updates
        .first()
        .context("there are no weights")?
        .weight
        .device();
    let (mut table, mut blocks) = (Vec::new(), 0);
    for update in updates {
        let count = update.weight.elem_count();
        table.extend([index(blocks), index(count)]);
        for tensor in [
            update.weight,
            &update.gradient,
            update.mean,
            update.variance,
        ] {
            table.push(f32s(tensor, count)?);
        }
        table.push(Argument::Float(update.decay));
        blocks += count.div_ceil(CHUNK);
    }
    let chunks = Chunks {
        arguments: [Argument::Table(table), int(updates.len())?, int(CHUNK)?],
        grid: Grid::blocks(blocks),
    };
    let total = zeros(device, 1)?;
    chunks.add_squared_norm(&total)?;
    chunks.adamw(&total, step)
}

impl Chunks<'_> {
    fn add_squared_norm(&self, total: &Tensor) -> Result<()> {
        let arguments = [&self.arguments[..], &[f32s(total, 1)?]].concat();
        // SAFETY: the table has each tensor's checked size.
        unsafe { launch(total.device(), "squared_norm", self.grid, &arguments) }
    }

    fn adamw(&self, total: &Tensor, step: Step) -> Result<()> {
        let numbers = [[step.rate, step.max_norm], step.betas, step.corrections].concat();
        let mut arguments = [&self.arguments[..], &[f32s(total, 1)?]].concat();
        arguments.extend(
            numbers
                .into_iter()
                .chain([step.epsilon])
                .map(Argument::Float),
        );
        // SAFETY: the table has each tensor's checked size, and the optimizer owns what changes.
        unsafe { launch(total.device(), "adamw", self.grid, &arguments) }
    }
}
