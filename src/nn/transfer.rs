//! Values from the host, which may be none at all.

use anyhow::Result;
use candle_core::{DType, Device, Shape, Tensor, WithDType};

/// Unlike `Tensor::from_vec`, this takes no values at all on any device.
pub fn upload<T: WithDType>(
    values: Vec<T>,
    shape: impl Into<Shape>,
    device: &Device,
) -> Result<Tensor> {
    if values.is_empty() {
        return empty(shape.into(), T::DTYPE, device);
    }
    Ok(Tensor::from_vec(values, shape.into(), device)?)
}

/// A view of no elements, since a GPU's driver need not allocate zero bytes.
pub fn empty(shape: Shape, kind: DType, device: &Device) -> Result<Tensor> {
    Ok(Tensor::zeros(1, kind, device)?
        .narrow(0, 0, 0)?
        .reshape(shape)?)
}
