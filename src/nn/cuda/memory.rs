//! Tensors for kernels to fill or to read.

use anyhow::Result;
use candle_core::{DType, Shape};

use crate::nn::{Device, Tensor};

/// A tensor that a kernel is about to fill.
pub fn uninit(device: &Device, shape: impl Into<Shape>, kind: DType) -> Result<Tensor> {
    let shape = shape.into();
    if shape.elem_count() == 0 {
        return crate::nn::empty(shape, kind, device);
    }
    super::backend::allocate(device, shape, kind)
}

pub fn uninit_like(tensor: &Tensor) -> Result<Tensor> {
    uninit(tensor.device(), tensor.shape(), DType::F32)
}

pub fn zeros(device: &Device, shape: impl Into<Shape>) -> Result<Tensor> {
    match shape.into() {
        shape if shape.elem_count() == 0 => crate::nn::empty(shape, DType::F32, device),
        shape => Ok(Tensor::zeros(shape, DType::F32, device)?),
    }
}

pub fn upload(words: impl IntoIterator<Item = u32>, device: &Device) -> Result<Tensor> {
    let words = Vec::from_iter(words);
    let count = words.len();
    crate::nn::upload(words, count, device)
}
