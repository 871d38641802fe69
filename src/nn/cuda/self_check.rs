//! Compares every kernel with the CPU's op, forward and backward, on ragged, empty and the largest shapes.
//!
//! A GPU runs this before any work, so that an untried card or driver cannot train a wrong model.

use anyhow::{Context, Result, ensure};
use rand::RngExt;

use super::{
    Activation, Attention, Computed, Cuda, Dropout, Kernels, SoftmaxTarget, Spans, SparseRows,
    Step, Tensor, Update,
};
use crate::nn::cpu::Cpu;
use crate::nn::{self, Device};

/// The most relative error: from sums in another order, and from factors of eight bits.
const F32: f32 = 1e-4;
const BF16: f32 = 0.015;

type Shapes<'a> = &'a [(usize, usize)];

pub fn run(device: &Device) -> Result<()> {
    [linear, norm, attention, gru, mix, cross_entropy, adamw]
        .iter()
        .try_for_each(|check| check(device))
}

fn linear(device: &Device) -> Result<()> {
    for (rows, from, to, activation) in [
        (70, 48, 50, Activation::Gelu),
        (1, 16, 1, Activation::None),
        (0, 16, 16, Activation::Gelu),
        (2, 3072, 768, Activation::None),
    ] {
        let shapes = [(rows, from), (from, to), (1, to)];
        compare("linear", device, &shapes, BF16, |kernels, x| {
            kernels.linear([x[0], x[1], x[2]], activation, true)
        })?;
    }
    compare(
        "packed linear",
        device,
        &[(5, 32), (32, 20), (1, 20)],
        BF16,
        |kernels, x| {
            let result = match kernels.pack(x[1])? {
                Some(packed) => packed.linear(x[0], x[2], Activation::Gelu)?,
                None => {
                    kernels
                        .linear([x[0], x[1], x[2]], Activation::Gelu, false)?
                        .0
                }
            };
            Ok(with_gradients(result, Vec::new()))
        },
    )
}

fn norm(device: &Device) -> Result<()> {
    for (rows, width, has_residual) in [(67, 48, true), (3, 1024, false), (0, 16, true)] {
        let shapes = [(rows, width), (1, width), (1, width), (rows, width)];
        let dropout = Dropout {
            rate: if has_residual { 0.25 } else { 0.0 },
            seed: 7,
        };
        let shapes = &shapes[..3 + usize::from(has_residual)];
        compare("norm", device, shapes, F32, |kernels, x| {
            kernels.norm(x, 1e-5, dropout, true)
        })?;
    }
    Ok(())
}

fn attention(device: &Device) -> Result<()> {
    let cases: [(usize, usize, Shapes); 4] = [
        (2, 16, &[(3, 3), (0, 2), (1, 17), (0, 0), (34, 5)]),
        (1, 128, &[(1, 128)]),
        (2, 48, &[(2, 35)]),
        (2, 16, &[(0, 0)]),
    ];
    for (heads, size, spans) in cases {
        let queries = Spans::new(spans.iter().map(|span| span.0));
        let keys = Spans::new(spans.iter().map(|span| span.1));
        let shapes = [
            (queries.rows(), heads * size),
            (keys.rows(), 2 * heads * size),
        ];
        let layout = Attention {
            heads,
            queries,
            keys,
        };
        compare("attention", device, &shapes, F32, |kernels, x| {
            kernels.attention(x[0], x[1], &layout)
        })?;
    }
    Ok(())
}

fn gru(device: &Device) -> Result<()> {
    const ALPHABET: usize = 5;
    for (hidden, lengths) in [
        (16, &[3, 1, 0, 9][..]),
        (32, &[126]),
        (384, &[2, 1]),
        (1024, &[2]),
        (16, &[0]),
    ] {
        let spans = Spans::new(lengths.iter().copied());
        let symbols: Vec<_> = (0..spans.rows())
            .map(|position| (position * 7 % ALPHABET) as u32)
            .collect();
        let shapes = [
            (ALPHABET, 6 * hidden),
            (2 * hidden, 3 * hidden),
            (2, 3 * hidden),
        ];
        compare("gru", device, &shapes, BF16, |kernels, x| {
            kernels.gru([x[0], x[1], x[2]], symbols.clone(), &spans, true)
        })?;
    }
    Ok(())
}

fn mix(device: &Device) -> Result<()> {
    let (mut ragged, mut of_nothing) = (SparseRows::pick([2, 2, 40]), SparseRows::default());
    ragged.push([]);
    ragged.push_mean(0..37);
    of_nothing.push([]);
    for (rows, mix) in [(41, ragged), (0, of_nothing), (3, SparseRows::default())] {
        compare("mix", device, &[(rows, 300)], F32, |kernels, x| {
            kernels.mix(x[0], mix.clone())
        })?;
    }
    [9, 0].iter().try_for_each(|&rows| {
        compare("add", device, &[(rows, 130); 2], F32, |kernels, x| {
            Ok(with_gradients(kernels.add(x[0], x[1])?, Vec::new()))
        })
    })
}

fn cross_entropy(device: &Device) -> Result<()> {
    let targets = [
        (0..2, 1..2, 0.5),
        (2..9, 4..7, 2.0),
        (10..52_010, 777..778, 1.0),
    ];
    let targets = targets.map(|(options, right, weight)| SoftmaxTarget {
        options,
        right,
        weight,
    });
    [&targets[..], &[]].iter().try_for_each(|targets| {
        compare(
            "cross_entropy",
            device,
            &[(2, 26_010)],
            F32,
            |kernels, x| {
                let (loss, gradient) = kernels.cross_entropy(x[0], targets)?;
                Ok(with_gradients(loss.reshape((1, 1))?, vec![gradient]))
            },
        )
    })
}

fn adamw(device: &Device) -> Result<()> {
    let step = Step {
        rate: 0.1,
        max_norm: 1.0,
        betas: [0.9, 0.999],
        corrections: [5.0, 500.0],
        epsilon: 1e-8,
    };
    // Each weight with its gradient. The first takes two blocks.
    compare(
        "adamw",
        device,
        &[(3, 2800), (3, 2800), (1, 7), (1, 7)],
        F32,
        |kernels, x| {
            let state = |weight: &Tensor| {
                anyhow::Ok([weight.copy()?, weight.zeros_like()?, weight.zeros_like()?])
            };
            let states = [state(x[0])?, state(x[2])?];
            let updates = [(0, 0.5), (1, 0.0)].map(|(index, decay)| {
                let [weight, mean, variance] = &states[index];
                Update {
                    weight,
                    gradient: x[2 * index + 1].clone(),
                    mean,
                    variance,
                    decay,
                }
            });
            kernels.adamw(&updates, step)?;
            kernels.adamw(&updates, step)?;
            Ok(with_gradients(states[1][0].clone(), states.concat()))
        },
    )
}

fn with_gradients(result: Tensor, gradients: Vec<Tensor>) -> <Computed as IntoIterator>::Item {
    (result, Box::new(|_| Ok(gradients)))
}

fn compare(
    name: &str,
    device: &Device,
    shapes: Shapes,
    most_error: f32,
    op: impl Fn(&dyn Kernels, &[&Tensor]) -> Computed,
) -> Result<()> {
    let outputs = |kernels: &dyn Kernels, device: &Device| -> Result<Vec<Vec<f32>>> {
        let inputs = (1..)
            .zip(shapes)
            .map(|(stream, &shape)| noise(shape, stream, device));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let (result, backward) = op(kernels, &Vec::from_iter(&inputs))?;
        let gradients = backward(&noise(result.dims2()?, 0, device)?)?;
        let values = |tensor: &Tensor| match tensor.elem_count() {
            0 => Ok(Vec::new()),
            _ => Ok(tensor.flatten_all()?.to_vec1()?),
        };
        [&result]
            .into_iter()
            .chain(&gradients)
            .map(values)
            .collect()
    };
    let case = || format!("{name} on {shapes:?}");
    let (expected, found) = (
        outputs(&Cpu, &Device::Cpu)?,
        outputs(&Cuda, device).with_context(case)?,
    );
    ensure!(
        found.len() >= expected.len(),
        "{}: a gradient is missing",
        case()
    );
    for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
        let squares =
            |values: &mut dyn Iterator<Item = f32>| values.map(|value| value * value).sum::<f32>();
        let difference = squares(&mut found.iter().zip(expected).map(|(a, b)| a - b));
        let error =
            (difference / squares(&mut expected.iter().copied()).max(f32::MIN_POSITIVE)).sqrt();
        ensure!(
            found.len() == expected.len() && error <= most_error,
            "{}: output {index} differs from the CPU's by {error:.2e}, and {most_error:.1e} is allowed",
            case()
        );
    }
    Ok(())
}

/// Scaled by its rows like a layer's first weights, so that no product saturates a gate.
fn noise((rows, columns): (usize, usize), stream: u64, device: &Device) -> Result<Tensor> {
    let (mut random, most) = (nn::random(0, stream), (4.0 / rows as f32).sqrt().min(1.0));
    let values = (0..rows * columns).map(|_| random.random_range(-most..most));
    nn::upload(values.collect(), (rows, columns), device)
}
