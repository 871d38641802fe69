//! Inference with large weights quantised to eight bits and packed ahead of time.
//!
//! Each output column of the weight and each row of the input has a scale of its own, so a row's
//! result does not depend on the rest of its batch.

use anyhow::{Result, ensure};
use multiversion::multiversion;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_tensor::NdTensorView;

use super::math::{gelu, larger, reduce};
use super::{Activation, Packed, Tensor, floats, matrix, spread};

type Library = GemmExecutor<u8, i8, i32>;

pub struct Int8 {
    packed: PackedBMatrix<i8>,
    scales: Vec<f32>,
    /// The sum of each dequantised column, which a row's offset multiplies.
    sums: Vec<f32>,
}

/// A row's values are `lowest + step * byte`.
#[derive(Clone, Copy)]
struct RowScale {
    lowest: f32,
    step: f32,
}

impl Int8 {
    pub fn new(weight: &Tensor) -> Result<Self> {
        let (inputs, outputs) = weight.dims2()?;
        let weight = floats(weight)?;
        // Without VNNI, pairs of products are summed in 16 bits, where only 7-bit weights are safe.
        let limit = if Library::new().may_saturate() {
            63.0
        } else {
            127.0
        };
        let mut scales = vec![f32::MIN_POSITIVE; outputs];
        for row in weight.chunks_exact(outputs) {
            for (scale, value) in scales.iter_mut().zip(row) {
                *scale = larger(*scale, value.abs() / limit);
            }
        }
        let mut sums = vec![0.0; outputs];
        let mut bytes = Vec::with_capacity(weight.len());
        for row in weight.chunks_exact(outputs) {
            bytes.extend(
                row.iter()
                    .zip(&scales)
                    .zip(&mut sums)
                    .map(|((value, scale), sum)| {
                        let byte = nearest(value / scale) as i8;
                        *sum += f32::from(byte) * scale;
                        byte
                    }),
            );
        }
        let packed =
            Library::new().prepack_b(NdTensorView::from_data([inputs, outputs], bytes.as_slice()));
        Ok(Self {
            packed,
            scales,
            sums,
        })
    }
}

impl Packed for Int8 {
    fn linear(&self, x: &Tensor, bias: &Tensor, activation: Activation) -> Result<Tensor> {
        /// Rows whose bytes and sums stay in the cache from one stage to the next.
        const ROWS: usize = 192;
        let ((rows, inputs), outputs) = (x.dims2()?, self.scales.len());
        ensure!(
            inputs == self.packed.rows(),
            "cannot multiply {:?} by {} rows",
            x.dims(),
            self.packed.rows()
        );
        let (x, bias) = (floats(x)?, floats(bias)?);
        let bias: &[f32] = &bias;
        let mut result = vec![0.0; rows * outputs];
        spread(
            x.chunks(ROWS * inputs)
                .zip(result.chunks_mut(ROWS * outputs)),
            |(x, result)| {
                let mut bytes = vec![0; x.len()];
                let rows: Vec<RowScale> = x
                    .chunks_exact(inputs)
                    .zip(bytes.chunks_exact_mut(inputs))
                    .map(|(x, bytes)| quantise(x, bytes))
                    .collect();
                let bytes = GemmInputA::Unpacked(NdTensorView::from_data(
                    [rows.len(), inputs],
                    bytes.as_slice(),
                ));
                let mut products = vec![0; result.len()];
                Library::new()
                    .gemm(
                        &mut products,
                        bytes,
                        GemmInputB::Packed(&self.packed),
                        GemmOptions::default(),
                    )
                    .expect("the shapes agree");
                for ((result, products), row) in result
                    .chunks_exact_mut(outputs)
                    .zip(products.chunks_exact(outputs))
                    .zip(rows)
                {
                    dequantise(result, products, row, self, bias);
                    if activation == Activation::Gelu {
                        gelu(result, &mut []);
                    }
                }
            },
        );
        matrix(result, outputs)
    }
}

/// The low byte of the nearest integer. Unlike a saturating cast, this vectorises.
#[inline(always)]
fn nearest(value: f32) -> u8 {
    (value + 12_582_912.0).to_bits() as u8
}

#[multiversion(targets = "simd")]
fn quantise(values: &[f32], bytes: &mut [u8]) -> RowScale {
    let highest = reduce(values, values, f32::NEG_INFINITY, |value, _| value, larger);
    let lowest = -reduce(values, values, f32::NEG_INFINITY, |value, _| -value, larger);
    let step = larger((highest - lowest) / 255.0, f32::MIN_POSITIVE);
    let steps_in_one = 1.0 / step;
    for (byte, value) in bytes.iter_mut().zip(values) {
        *byte = nearest((value - lowest) * steps_in_one);
    }
    RowScale { lowest, step }
}

#[multiversion(targets = "simd")]
fn dequantise(result: &mut [f32], products: &[i32], row: RowScale, weight: &Int8, bias: &[f32]) {
    let columns = weight.scales.iter().zip(&weight.sums).zip(bias);
    for ((result, &product), ((scale, sum), &bias)) in result.iter_mut().zip(products).zip(columns)
    {
        *result = (product as f32).mul_add(scale * row.step, sum.mul_add(row.lowest, bias));
    }
}
