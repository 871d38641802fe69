//! Matrix products in `f32`.
//!
//! A right-hand matrix that fits in the cache is read where it lies: at these sizes a library
//! spends as long packing and dispatching as multiplying. Larger ones go to `rten-gemm`.

use std::ops::Range;

use multiversion::multiversion;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_tensor::NdTensorView;

use super::math::{LANES, add_scaled};
use super::{WORTH_A_THREAD, cut, runs, spread};

/// The most elements in a matrix that counts as small.
pub const FITS_CACHE: usize = 1 << 16;

/// A matrix within a slice.
#[derive(Clone, Copy)]
pub struct View<'a> {
    values: &'a [f32],
    pub rows: usize,
    pub columns: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn new(values: &'a [f32], columns: usize) -> Self {
        Self {
            values,
            rows: values.len() / columns,
            columns,
            row_stride: columns,
            column_stride: 1,
        }
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        let Self {
            values,
            rows,
            columns,
            row_stride,
            column_stride,
        } = self;
        Self {
            values,
            rows: columns,
            columns: rows,
            row_stride: column_stride,
            column_stride: row_stride,
        }
    }

    #[inline(always)]
    pub fn rows(self, rows: Range<usize>) -> Self {
        let values = self
            .values
            .get(rows.start * self.row_stride..)
            .unwrap_or_default();
        Self {
            values,
            rows: rows.len(),
            ..self
        }
    }

    #[inline(always)]
    pub fn columns(self, columns: Range<usize>) -> Self {
        self.transposed().rows(columns).transposed()
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [f32] {
        &self.values[row * self.row_stride..][..self.columns]
    }

    /// Copies the transpose into `target`, whose rows are `stride` apart.
    #[inline(always)]
    pub fn transpose_into(&self, target: &mut [f32], stride: usize) {
        for row in 0..self.rows {
            for (target, &value) in target.chunks_exact_mut(stride).zip(self.row(row)) {
                target[row] = value;
            }
        }
    }

    pub fn transpose(&self) -> Vec<f32> {
        let mut transpose = vec![0.0; self.rows * self.columns];
        self.transpose_into(&mut transpose, self.rows);
        transpose
    }

    fn is_in_bounds(&self) -> bool {
        (self.rows - 1) * self.row_stride + (self.columns - 1) * self.column_stride
            < self.values.len()
    }

    fn for_library(&self) -> NdTensorView<'a, f32, 2> {
        NdTensorView::from_slice_with_strides(
            [self.rows, self.columns],
            self.values,
            [self.row_stride, self.column_stride],
        )
        .expect("a view lies within its slice")
    }
}

/// `c += a · b` for large matrices in any layout, on all threads.
pub fn accumulate_large(c: &mut [f32], a: View, b: View) {
    let (a, b) = (
        GemmInputA::Unpacked(a.for_library()),
        GemmInputB::Unpacked(b.for_library()),
    );
    GemmExecutor::<f32>::new()
        .gemm(
            c,
            a,
            b,
            GemmOptions {
                beta: 1.0,
                ..GemmOptions::default()
            },
        )
        .expect("the shapes agree");
}

/// `a · b`, on all threads.
pub fn multiply(a: View, b: View) -> Vec<f32> {
    let mut c = vec![0.0; a.rows * b.columns];
    let rest = &mut c.as_mut_slice();
    let rows = (WORTH_A_THREAD / (b.rows * b.columns).max(1))
        .max(16)
        .next_multiple_of(4);
    let pieces = runs(a.rows, rows).map(|rows| (cut(rest, rows.len() * b.columns), a.rows(rows)));
    spread(pieces, |(c, a)| accumulate(c, b.columns, a, b));
    c
}

/// `c += a · b` on this thread. The rows of `c` are `stride` apart, and those of `b` contiguous.
#[multiversion(targets = "simd")]
pub fn accumulate(c: &mut [f32], stride: usize, a: View<'_>, b: View<'_>) {
    /// Rows of `b` that stay in the cache while every row of `a` passes over them.
    const DEPTH: usize = 128;
    if a.rows == 0 || a.columns == 0 {
        return;
    }
    assert!(a.columns == b.rows && b.column_stride == 1 && a.is_in_bounds() && b.is_in_bounds());
    let tiled = b.columns - b.columns % LANES;
    for depth in runs(a.columns, DEPTH) {
        let (a, b) = (a.columns(depth.clone()), b.rows(depth));
        let mut row = 0;
        while row < a.rows {
            let (c, a) = (&mut c[row * stride..], a.rows(row..a.rows));
            // Six rows fill AVX2's registers. Eight are done as four and four, not six and two.
            row += match a.rows {
                1 => band::<1>(c, stride, a, b, tiled),
                2 => band::<2>(c, stride, a, b, tiled),
                3 => band::<3>(c, stride, a, b, tiled),
                4 | 7 | 8 => band::<4>(c, stride, a, b, tiled),
                5 => band::<5>(c, stride, a, b, tiled),
                _ => band::<6>(c, stride, a, b, tiled),
            };
        }
    }
    for column in tiled..b.columns {
        for row in 0..a.rows {
            let terms = (0..a.columns).map(|k| {
                (
                    a.values[row * a.row_stride + k * a.column_stride],
                    b.row(k)[column],
                )
            });
            let target = &mut c[row * stride + column];
            *target = terms.fold(*target, |sum, (a, b)| a.mul_add(b, sum));
        }
    }
}

/// Does the first `ROWS` rows of `a`, a register tile at a time, and returns that count.
#[inline(always)]
fn band<const ROWS: usize>(
    c: &mut [f32],
    stride: usize,
    a: View,
    b: View,
    columns: usize,
) -> usize {
    for column in (0..columns).step_by(LANES) {
        let mut sums = [[0.0; LANES]; ROWS];
        for (row, sums) in sums.iter_mut().enumerate() {
            sums.copy_from_slice(&c[row * stride + column..][..LANES]);
        }
        for k in 0..a.columns {
            // SAFETY: `accumulate` checked that both views lie within their slices, and these
            // rows and columns lie within the views.
            let right = unsafe {
                b.values
                    .as_ptr()
                    .add(k * b.row_stride + column)
                    .cast::<[f32; LANES]>()
                    .read()
            };
            for (row, sums) in sums.iter_mut().enumerate() {
                // SAFETY: as above.
                let left = unsafe {
                    *a.values
                        .as_ptr()
                        .add(row * a.row_stride + k * a.column_stride)
                };
                for lane in 0..LANES {
                    sums[lane] = left.mul_add(right[lane], sums[lane]);
                }
            }
        }
        for (row, sums) in sums.iter().enumerate() {
            c[row * stride + column..][..LANES].copy_from_slice(sums);
        }
    }
    ROWS
}

/// The sum of all rows.
#[multiversion(targets = "simd")]
pub fn column_sums(rows: View<'_>) -> Vec<f32> {
    let mut sums = vec![0.0; rows.columns];
    for row in 0..rows.rows {
        add_scaled(&mut sums, rows.row(row), 1.0);
    }
    sums
}
