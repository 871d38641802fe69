//! Each fused op against the same op composed from candle's, and against finite differences.

use anyhow::Result;
use candle_core::{D, Var};
use rand::RngExt;

use super::kernels::{Attention, Kernels};
use super::*;

type Composed = candle_core::Result<Tensor>;

fn noise(rows: usize, columns: usize, stream: u64) -> Tensor {
    let mut random = random(7, stream);
    let values = (0..rows * columns).map(|_| random.random_range(-1.0..1.0_f32));
    Tensor::from_vec(values.collect(), (rows, columns), &Device::Cpu).unwrap()
}

fn inputs(shapes: &[(usize, usize)]) -> Vec<Tensor> {
    (0..)
        .zip(shapes)
        .map(|(stream, &(rows, columns))| noise(rows, columns, stream))
        .collect()
}

fn dot(a: &Tensor, b: &Tensor) -> f64 {
    let values = |tensor: &Tensor| tensor.flatten_all().unwrap().to_vec1::<f32>().unwrap();
    values(a)
        .into_iter()
        .zip(values(b))
        .map(|(a, b)| f64::from(a) * f64::from(b))
        .sum()
}

#[track_caller]
fn assert_close(ours: &Tensor, expected: &Tensor, tolerance: f64) {
    assert_eq!(ours.dims(), expected.dims());
    let difference = (ours - expected).unwrap();
    let error = (dot(&difference, &difference) / dot(expected, expected)).sqrt();
    assert!(error < tolerance, "relative error {error}");
}

/// Returns the result and the gradients for a fixed probe, once they agree with finite differences.
fn differentiate(
    inputs: &[Tensor],
    dropout: f32,
    op: impl Fn(&mut Tape, &[Tensor]) -> Result<Tensor> + Sync,
) -> (Tensor, Tensor, Vec<Tensor>) {
    let tape = || Tape::learning(dropout, random(1, 1));
    let mut learning = tape();
    let result = on_all_cores(|| op(&mut learning, inputs)).unwrap();
    let probe = noise(result.dim(0).unwrap(), result.dim(1).unwrap(), 100);
    let mut found = on_all_cores(|| learning.backward_from(&result, probe.clone())).unwrap();
    let gradients: Vec<Tensor> = inputs
        .iter()
        .map(|input| found.take(input).unwrap())
        .collect();
    for (index, gradient) in gradients.iter().enumerate() {
        let length = dot(gradient, gradient).sqrt();
        let at = |distance: f64| {
            let mut moved = inputs.to_vec();
            moved[index] = (&inputs[index] + gradient * (distance / length)).unwrap();
            dot(&op(&mut tape(), &moved).unwrap(), &probe)
        };
        let slope = (at(0.01) - at(-0.01)) / 0.02;
        assert!(
            (slope / length - 1.0).abs() < 0.01,
            "input {index}: slope {slope}, gradient {length}"
        );
    }
    (result, probe, gradients)
}

fn check(
    inputs: &[Tensor],
    ours: impl Fn(&mut Tape, &[Tensor]) -> Result<Tensor> + Sync,
    composed: impl Fn(&[Tensor]) -> Composed,
) {
    let (result, probe, gradients) = differentiate(inputs, 0.0, ours);
    let variables: Vec<Tensor> = inputs
        .iter()
        .map(|input| Var::from_tensor(input).unwrap().into_inner())
        .collect();
    let expected = composed(&variables).unwrap();
    assert_close(&result, &expected, 1e-5);
    let expected = (expected * probe)
        .unwrap()
        .sum_all()
        .unwrap()
        .backward()
        .unwrap();
    for (gradient, variable) in gradients.iter().zip(&variables) {
        assert_close(gradient, expected.get(variable).unwrap(), 1e-4);
    }
}

fn softmax(x: &Tensor) -> Composed {
    let powers = x.exp()?;
    powers.broadcast_div(&powers.sum_keepdim(D::Minus1)?)
}

fn sigmoid(x: &Tensor) -> Composed {
    (x.neg()?.exp()? + 1.0)?.recip()
}

#[test]
fn linear_matches_at_every_size() {
    for (rows, from, to) in [(1, 16, 1), (7, 32, 50), (301, 64, 256), (9, 260, 272)] {
        let mut inputs = inputs(&[(rows, from), (from, to), (1, to)]);
        inputs[1] = (&inputs[1] * 0.3).unwrap();
        let product = |x: &[Tensor]| x[0].matmul(&x[1])?.broadcast_add(&x[2]);
        check(
            &inputs,
            |tape, x| tape.linear([&x[0], &x[1], &x[2]], Activation::None),
            product,
        );
        check(
            &inputs,
            |tape, x| tape.linear([&x[0], &x[1], &x[2]], Activation::Gelu),
            |x| product(x)?.gelu_erf(),
        );
    }
}

#[test]
fn int8_is_near_f32_and_blind_to_other_rows() {
    let [x, weight, bias] = &inputs(&[(200, 300), (300, 400), (1, 400)])[..] else {
        unreachable!()
    };
    let packed = cpu::Cpu.pack(weight).unwrap().unwrap();
    let all = packed.linear(x, bias, Activation::None).unwrap();
    assert_close(
        &all,
        &x.matmul(weight).unwrap().broadcast_add(bias).unwrap(),
        0.02,
    );
    let alone = packed
        .linear(&x.narrow(0, 5, 1).unwrap(), bias, Activation::None)
        .unwrap();
    assert_eq!(
        alone.to_vec2::<f32>().unwrap()[0],
        all.to_vec2::<f32>().unwrap()[5]
    );
}

#[test]
fn norm_matches() {
    let inputs = inputs(&[(700, 48), (1, 48), (1, 48), (700, 48)]);
    let ours = |tape: &mut Tape, x: &[Tensor]| tape.norm(&x.iter().collect::<Vec<_>>(), 1e-5);
    let composed = |x: &[Tensor]| {
        let sum = x
            .get(3)
            .map_or(Ok(x[0].clone()), |residual| &x[0] + residual)?;
        let centred = sum.broadcast_sub(&sum.mean_keepdim(1)?)?;
        let deviation = (centred.sqr()?.mean_keepdim(1)? + 1e-5)?.sqrt()?;
        centred
            .broadcast_div(&deviation)?
            .broadcast_mul(&x[1])?
            .broadcast_add(&x[2])
    };
    check(&inputs, ours, composed);
    check(&inputs[..3], ours, composed);

    let (_, _, gradients) = differentiate(&inputs, 0.25, ours);
    let dropped = gradients[0]
        .eq(0.0)
        .unwrap()
        .to_dtype(candle_core::DType::F32)
        .unwrap();
    assert!((dropped.mean_all().unwrap().to_scalar::<f32>().unwrap() - 0.25).abs() < 0.01);
}

#[test]
fn attention_stays_within_spans() {
    let (queries, keys) = (
        Spans::new([3, 0, 1, 100, 2]),
        Spans::new([3, 2, 17, 400, 1]),
    );
    let layout = Attention {
        heads: 2,
        queries: queries.clone(),
        keys: keys.clone(),
    };
    let composed = |x: &[Tensor]| {
        let spans = queries
            .iter()
            .zip(keys.iter())
            .filter(|(queries, _)| !queries.is_empty())
            .map(|(queries, keys)| {
                let part = |x: &Tensor, rows: &std::ops::Range<usize>, column| {
                    x.narrow(0, rows.start, rows.len())?
                        .narrow(1, column, 16)?
                        .contiguous()
                };
                let head = |column| {
                    let scores = (part(&x[0], &queries, column)?
                        .matmul(&part(&x[1], &keys, column)?.t()?)?
                        / 4.0)?;
                    softmax(&scores)?.matmul(&part(&x[1], &keys, 32 + column)?)
                };
                Tensor::cat(&[head(0)?, head(16)?], 1)
            });
        Tensor::cat(&spans.collect::<candle_core::Result<Vec<_>>>()?, 0)
    };
    check(
        &inputs(&[(queries.rows(), 32), (keys.rows(), 64)]),
        |tape, x| tape.attention(&x[0], &x[1], &layout),
        composed,
    );
}

#[test]
fn attention_takes_one_vector_as_key_and_value() {
    let layout = Attention {
        heads: 1,
        queries: Spans::new([4]),
        keys: Spans::new([19]),
    };
    check(
        &inputs(&[(4, 16), (19, 16)]),
        |tape, x| tape.attention(&x[0], &x[1], &layout),
        |x| softmax(&(x[0].matmul(&x[1].t()?)? / 4.0)?)?.matmul(&x[1]),
    );
}

#[test]
fn gru_matches_a_step_by_step_scan() {
    const HIDDEN: usize = 16;
    let spans = Spans::new([3, 1, 0, 9, 4]);
    let symbols: Vec<u32> = (0..spans.rows() as u32)
        .map(|position| position * 7 % 5)
        .collect();
    let composed = |x: &[Tensor]| {
        let mut states = vec![None; 2 * symbols.len()];
        for (span, direction) in spans.iter().flat_map(|span| [(span.clone(), 0), (span, 1)]) {
            let mut state = Tensor::zeros((1, HIDDEN), x[0].dtype(), &Device::Cpu)?;
            let positions: Vec<usize> = if direction == 0 {
                span.collect()
            } else {
                span.rev().collect()
            };
            for position in positions {
                let input = x[0]
                    .narrow(0, symbols[position] as usize, 1)?
                    .narrow(1, direction * 3 * HIDDEN, 3 * HIDDEN)?
                    .chunk(3, 1)?;
                let recurrent = (state.matmul(&x[1].narrow(0, direction * HIDDEN, HIDDEN)?)?
                    + x[2].narrow(0, direction, 1)?)?
                .chunk(3, 1)?;
                let (reset, update) = (
                    sigmoid(&(&input[0] + &recurrent[0])?)?,
                    sigmoid(&(&input[1] + &recurrent[1])?)?,
                );
                let new = (&input[2] + reset * &recurrent[2])?.tanh()?;
                state = (&new + update * (state - &new)?)?;
                states[2 * position + direction] = Some(state.clone());
            }
        }
        Tensor::cat(&states.into_iter().flatten().collect::<Vec<_>>(), 0)
    };
    let inputs = inputs(&[(5, 6 * HIDDEN), (2 * HIDDEN, 3 * HIDDEN), (2, 3 * HIDDEN)]);
    check(
        &inputs,
        |tape, x| tape.gru([&x[0], &x[1], &x[2]], symbols.clone(), &spans),
        composed,
    );
}

#[test]
fn mix_is_a_sparse_product() {
    let mut mix = SparseRows::pick([2, 2]);
    mix.push([]);
    mix.push_mean(0..2);
    let dense = Tensor::new(
        &[
            [0.0, 0.0, 1.0],
            [0.0, 0.0, 1.0],
            [0.0; 3],
            [0.5, 0.5, 0.0_f32],
        ],
        &Device::Cpu,
    )
    .unwrap();
    check(
        &inputs(&[(3, 20)]),
        |tape, x| tape.mix(&x[0], mix.clone()),
        |x| dense.matmul(&x[0]),
    );
}

#[test]
fn a_choice_costs_the_log_of_its_right_options() {
    let logits = Var::from_tensor(&noise(2, 5, 0)).unwrap();
    let targets = [
        SoftmaxTarget {
            options: 0..5,
            right: 1..2,
            weight: 0.5,
        },
        SoftmaxTarget {
            options: 5..10,
            right: 6..9,
            weight: 2.0,
        },
    ];
    let (loss, gradient) = cpu::Cpu.cross_entropy(&logits, &targets).unwrap();
    let expected = || {
        let shares = softmax(&logits)?.flatten_all()?;
        (shares.narrow(0, 1, 1)?.log()? * -0.5)?
            + (shares.narrow(0, 6, 3)?.sum_keepdim(0)?.log()? * -2.0)?
    };
    let expected = expected().unwrap();
    assert_close(&loss, &expected, 1e-5);
    assert_close(
        &gradient,
        expected.backward().unwrap().get(&logits).unwrap(),
        1e-5,
    );
}

#[test]
fn a_weight_without_a_gradient_is_an_error() {
    let weights = Tensors([("idle".to_owned(), noise(2, 2, 0))].into());
    let error = AdamW::new(&weights)
        .unwrap()
        .step(0, 0.1, Gradients::default())
        .unwrap_err();
    assert_eq!(error.to_string(), "weight idle got no gradient");
}

#[test]
fn a_frozen_encoder_gives_the_first_rows_of_a_trainable_one() {
    let config = EncoderConfig {
        width: 32,
        layers: 2,
        heads: 2,
        feed_forward: 48,
        positions: 40,
        epsilon: 1e-12,
    };
    let mut drawn = Weights::trainable(Tensors::default(), random(0, 0), &Device::Cpu);
    Encoder::load(drawn.root(), &config, 9).unwrap();
    let mut tensors = drawn.finish();
    for (stream, tensor) in (0..).zip(tensors.0.values_mut()) {
        *tensor = (noise(tensor.dim(0).unwrap(), tensor.dim(1).unwrap(), stream) * 0.5).unwrap();
    }
    let spans = Spans::new([5, 1, 37]);
    let ids: Vec<_> = (0..43).map(|position| position * 5 % 9).collect();
    let [plain, frozen] = [
        Weights::trainable(tensors.clone(), random(0, 0), &Device::Cpu),
        Weights::frozen(tensors, &Device::Cpu),
    ]
    .map(|mut weights| {
        let encoder = Encoder::load(weights.root(), &config, 9).unwrap();
        encoder
            .forward(&mut Tape::inference(), &ids, &spans, None, Keep::First)
            .unwrap()
    });
    assert_close(&frozen, &plain, 1e-5);
}
