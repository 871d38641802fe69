//! Arithmetic in a form that vectorises: no branches, no library calls, sums in fixed lanes.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use multiversion::multiversion;

/// Widths are multiples of this: one AVX-512 register, two of AVX2 or four of NEON.
pub const LANES: usize = 16;

/// `e^x` to about one part in five million, and zero below `e^-60`, well clear of slow denormals.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    /// Adding this rounds to an integer and leaves it, with the exponent's bias, in the low bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    const POLYNOMIAL: [f32; 5] = [0.041_917_5, 0.166_676_31, 0.499_988_7, 0.999_999_7, 1.0];
    let capped = if x > 60.0 { 60.0 } else { x };
    let rounded = capped.mul_add(LOG2_E, ROUNDER);
    let rest = (rounded - ROUNDER).mul_add(-LN_2, capped);
    let power = POLYNOMIAL
        .iter()
        .fold(0.008_297_9_f32, |sum, &term| sum.mul_add(rest, term));
    if x < -60.0 {
        0.0
    } else {
        power * f32::from_bits(rounded.to_bits() << 23)
    }
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    sigmoid(2.0 * x).mul_add(2.0, -1.0)
}

/// GELU and its slope, by Abramowitz and Stegun's formula 7.1.26 for the error function.
#[inline(always)]
fn gelu_with_slope(x: f32) -> (f32, f32) {
    const POLYNOMIAL: [f32; 4] = [-1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6];
    const FRAC_1_SQRT_2PI: f32 = 0.398_942_3;
    let bell = exp(-0.5 * x * x);
    let t = 1.0 / x.abs().mul_add(0.327_591_1 * FRAC_1_SQRT_2, 1.0);
    let tail = POLYNOMIAL.iter().fold(0.5 * 1.061_405_4_f32, |sum, &term| {
        sum.mul_add(t, 0.5 * term)
    }) * t
        * bell;
    let below = if x < 0.0 { tail } else { 1.0 - tail };
    (x * below, (x * FRAC_1_SQRT_2PI).mul_add(bell, below))
}

/// Applies GELU in place, and writes its slopes unless that buffer is empty.
#[multiversion(targets = "simd")]
pub fn gelu(values: &mut [f32], slopes: &mut [f32]) {
    if slopes.is_empty() {
        for value in values {
            *value = gelu_with_slope(*value).0;
        }
    } else {
        for (value, slope) in values.iter_mut().zip(slopes) {
            (*value, *slope) = gelu_with_slope(*value);
        }
    }
}

#[inline(always)]
pub fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// Reduces `term(a[i], b[i])` with `merge`, lane by lane and then across the lanes.
#[inline(always)]
pub fn reduce(
    a: &[f32],
    b: &[f32],
    start: f32,
    term: impl Fn(f32, f32) -> f32,
    merge: impl Fn(f32, f32) -> f32,
) -> f32 {
    const HALF: usize = LANES / 2;
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<HALF>(), b.as_chunks::<HALF>());
    let mut lanes = [start; HALF];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..HALF {
            lanes[lane] = merge(lanes[lane], term(a[lane], b[lane]));
        }
    }
    // Hiding the lanes from the optimiser keeps it from splitting the loop to suit what follows.
    let lanes = std::hint::black_box(lanes);
    let pair = |lane: usize| merge(lanes[lane], lanes[lane + HALF / 2]);
    let total = merge(merge(pair(0), pair(2)), merge(pair(1), pair(3)));
    a_rest
        .iter()
        .zip(b_rest)
        .fold(total, |total, (&a, &b)| merge(total, term(a, b)))
}

#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    reduce(values, values, 0.0, |a, _| a, |a, b| a + b)
}

#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    reduce(a, b, 0.0, |a, b| a * b, |a, b| a + b)
}

/// `target += factor * source`.
#[inline(always)]
pub fn add_scaled(target: &mut [f32], source: &[f32], factor: f32) {
    for (target, source) in target.iter_mut().zip(source) {
        *target = source.mul_add(factor, *target);
    }
}

/// Replaces `values` with the softmax of `scale` times them. Returns the largest exponent, and
/// the sum of the powers relative to it.
#[inline(always)]
pub fn softmax(values: &mut [f32], scale: f32) -> (f32, f32) {
    let top = reduce(values, values, f32::NEG_INFINITY, |a, _| a, larger);
    for value in values.iter_mut() {
        *value = exp((*value - top) * scale);
    }
    let total = sum(values);
    let share = 1.0 / total;
    for value in values {
        *value *= share;
    }
    (top * scale, total)
}

#[multiversion(targets = "simd")]
pub fn log_sum_exp(logits: &[f32]) -> f32 {
    let (top, total) = softmax(&mut logits.to_vec(), 1.0);
    top + total.ln()
}
