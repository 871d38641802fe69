//! `AdamW` with gradient clipping, as one pass over the weights.

use anyhow::{Context, Result};

use super::kernels::{Step, Update};
use super::{Gradients, Tensors, kernels_of};

const BETAS: [f32; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;
/// BERT's, as are the betas and the clipping.
const WEIGHT_DECAY: f32 = 0.01;
const MAX_GRADIENT_NORM: f32 = 1.0;

pub struct AdamW {
    weights: Tensors,
    means: Tensors,
    variances: Tensors,
}

impl AdamW {
    pub fn new(weights: &Tensors) -> Result<Self> {
        let zeros = || -> Result<Tensors> {
            let zeros = weights
                .0
                .iter()
                .map(|(name, weight)| Ok((name.clone(), weight.zeros_like()?)));
            Ok(Tensors(zeros.collect::<Result<_>>()?))
        };
        Ok(Self {
            weights: weights.clone(),
            means: zeros()?,
            variances: zeros()?,
        })
    }

    /// The live weights and moments: all that a run needs to go on.
    pub fn state(&self) -> Tensors {
        let mut state = Tensors::default();
        state.nest("weights", &self.weights);
        state.nest("means", &self.means);
        state.nest("variances", &self.variances);
        state
    }

    /// Takes the step with this zero-based number. A weight without a gradient is an error.
    pub fn step(&self, number: usize, rate: f32, mut gradients: Gradients) -> Result<()> {
        let moments = self.means.0.values().zip(self.variances.0.values());
        let updates =
            self.weights
                .0
                .iter()
                .zip(moments)
                .map(|((name, weight), (mean, variance))| {
                    let gradient = gradients
                        .take(weight)
                        .with_context(|| format!("weight {name} got no gradient"))?;
                    // As in BERT, biases and normalisations do not decay.
                    let decay = if name.ends_with("bias") || name.ends_with("norm.weight") {
                        0.0
                    } else {
                        WEIGHT_DECAY
                    };
                    Ok(Update {
                        weight,
                        gradient,
                        mean,
                        variance,
                        decay,
                    })
                });
        let updates: Vec<Update> = updates.collect::<Result<_>>()?;
        let corrections = BETAS.map(|beta| 1.0 / (1.0 - beta.powi(number as i32 + 1)));
        let step = Step {
            rate,
            max_norm: MAX_GRADIENT_NORM,
            betas: BETAS,
            corrections,
            epsilon: EPSILON,
        };
        let device = updates
            .first()
            .context("there are no weights")?
            .weight
            .device();
        kernels_of(device).adamw(&updates, step)
    }
}
