//! The GPU against the CPU, from the same weights, batch and dropout.

use anyhow::{Context, Result, ensure};
use parapet::dataset::{Label, Record};
use parapet::model::{Layout, Pieces};
use parapet::nn::{self, AdamW, Device, Tape, Tensor, Tensors};
use parapet::request::Request;
use parapet::train::{Example, Objective, Start, Supervised};

/// `bf16` keeps eight bits, and the rounding adds up over the layers.
const MOST_ERROR: f32 = 0.05;

struct Outcome {
    scores: Tensor,
    losses: Tensor,
    gradients: Tensors,
}

pub fn check(start: &Start, examples: &[Example], gpu: &Device) -> Result<()> {
    let bare = Record::labelled(Request::new("GET", "/"), Label::Benign);
    let bare = [Example::new(&bare, Layout::Set)];
    for (name, examples) in [
        ("a batch", examples),
        ("a request without parameters", &bare),
    ] {
        let [cpu, gpu] =
            [&Device::Cpu, gpu].map(|device| nn::on_all_cores(|| run(start, examples, device)));
        let (cpu, gpu) = (cpu?, gpu?);
        // A gradient that is tiny beside the rest, such as that of a key's bias, is only noise.
        let floor = 1e-3
            * cpu
                .gradients
                .0
                .values()
                .map(length)
                .try_fold(0.0, |most, length| length.map(|length| length.max(most)))?;
        let mut worst = (0.0, "");
        for (weight, expected) in &cpu.gradients.0 {
            let error = error(&gpu.gradients.0[weight], expected, floor)?;
            worst = if error > worst.0 || error.is_nan() {
                (error, weight.as_str())
            } else {
                worst
            };
        }
        let errors = [
            error(&gpu.scores, &cpu.scores, 0.0)?,
            error(&gpu.losses, &cpu.losses, 0.0)?,
            worst.0,
        ];
        println!(
            "{name}: relative error of scores {:.4}, of three steps' losses {:.4}, of the worst gradient {:.4} ({})",
            errors[0], errors[1], errors[2], worst.1
        );
        ensure!(
            errors.iter().all(|&error| error < MOST_ERROR),
            "the GPU disagrees with the CPU"
        );
    }
    Ok(())
}

fn run(start: &Start, examples: &[Example], device: &Device) -> Result<Outcome> {
    let model = super::untrained(start, device)?;
    let readings: Vec<&Pieces> = examples.iter().map(|example| &example.reading).collect();
    let scores = if device.is_cpu() {
        model.score(&readings, None)
    } else {
        super::frozen(&model)?.score(&readings, None)
    }?;

    let objective = Supervised::new(&model, examples, &[]);
    let differentiate = || {
        let mut tape = Tape::learning(super::DROPOUT, nn::random(0, 0));
        let (logits, losses) = objective.losses(
            &mut tape,
            &(0..examples.len()).collect::<Vec<_>>(),
            &mut nn::random(0, 0),
        )?;
        tape.backward(&logits, &losses)
    };
    let (mut found, mut gradients) = (differentiate()?.1, Tensors::default());
    for (name, weight) in &model.weights.0 {
        gradients.0.insert(
            name.clone(),
            found
                .take(weight)
                .context("no gradient")?
                .to_device(&Device::Cpu)?,
        );
    }
    let (optimizer, mut losses) = (AdamW::new(&model.weights)?, Vec::new());
    let rate = 0.3 / model.config.width().pow(2) as f32;
    for step in 0..3 {
        let (loss, gradients) = differentiate()?;
        losses.push(loss.to_device(&Device::Cpu)?);
        optimizer.step(step, rate, gradients)?;
    }
    let scores = Tensor::from_iter(scores.iter().map(|score| score.probability), &Device::Cpu)?;
    Ok(Outcome {
        scores,
        losses: Tensor::cat(&losses, 0)?,
        gradients,
    })
}

fn length(tensor: &Tensor) -> Result<f32> {
    Ok(tensor.sqr()?.sum_all()?.to_scalar::<f32>()?.sqrt())
}

fn error(found: &Tensor, expected: &Tensor, floor: f32) -> Result<f32> {
    Ok(length(&(found - expected)?)? / length(expected)?.max(floor))
}
