//! What a kernel is launched with: its grid, and arguments that know their C types.

use anyhow::{Result, ensure};
use candle_core::DType;

use crate::nn::Tensor;

/// The threads in a block, which `common.cuh` tells the compiler as `THREADS` and `MOST_THREADS`.
const THREADS: usize = 256;
pub const MOST_THREADS: usize = 1024;
const WARP: usize = 32;
const TILE_COLUMNS: usize = 16;

/// How many threads a kernel runs on.
#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: usize,
    pub threads: usize,
    pub shared_floats: usize,
}

impl Grid {
    pub fn blocks(blocks: usize) -> Self {
        Self {
            blocks,
            threads: THREADS,
            shared_floats: 0,
        }
    }

    /// For a kernel whose threads share out its elements, about four each.
    pub fn elements(count: usize) -> Self {
        Self::blocks(count.div_ceil(4 * THREADS))
    }

    pub fn warps(count: usize) -> Self {
        Self::blocks(count.div_ceil(THREADS / WARP))
    }

    /// For a kernel that sums columns, in the tiles of `common.cuh`.
    pub fn columns(width: usize) -> Self {
        Self {
            threads: MOST_THREADS,
            ..Self::blocks(width.div_ceil(TILE_COLUMNS))
        }
    }
}

#[derive(Clone)]
pub enum Argument<'a> {
    Int(i32),
    Unsigned(u32),
    Index(i64),
    Float(f32),
    Pointer(&'a Tensor),
    Null,
    /// A pointer to a list of structs, in which each of these takes eight bytes.
    Table(Vec<Self>),
}

pub fn int(value: usize) -> Result<Argument<'static>> {
    Ok(Argument::Int(value.try_into()?))
}

pub fn index(value: usize) -> Argument<'static> {
    Argument::Index(value as i64)
}

/// A `float *` to this many numbers, or a null pointer.
pub fn f32s<'a>(tensor: impl Into<Option<&'a Tensor>>, count: usize) -> Result<Argument<'a>> {
    tensor.into().map_or(Ok(Argument::Null), |tensor| {
        pointer(tensor, DType::F32, count)
    })
}

pub fn bf16s(tensor: &Tensor, count: usize) -> Result<Argument<'_>> {
    pointer(tensor, DType::BF16, count)
}

pub fn u32s(tensor: &Tensor, count: usize) -> Result<Argument<'_>> {
    pointer(tensor, DType::U32, count)
}

fn pointer(tensor: &Tensor, kind: DType, count: usize) -> Result<Argument<'_>> {
    ensure!(
        tensor.dtype() == kind && tensor.elem_count() == count && tensor.is_contiguous(),
        "expected {count} contiguous {kind:?} values, not {:?} of {:?}",
        tensor.dims(),
        tensor.dtype()
    );
    Ok(Argument::Pointer(tensor))
}

/// A product `c = a · b` in the terms of BLAS, whose matrices are stored by columns.
pub struct Gemm<'a> {
    /// The rows of `c`, its columns, and the length of each sum.
    pub sizes: [i32; 3],
    pub a: Factor<'a>,
    pub b: Factor<'a>,
    pub c: &'a Tensor,
}

pub struct Factor<'a> {
    pub values: &'a Tensor,
    pub is_transposed: bool,
    pub leading_dimension: i32,
}
