//! Choosing a device and its kernels.

use anyhow::{Context, Result};

use super::kernels::Kernels;
use super::{Device, cpu};

/// What to tell of an error that [`is_out_of_memory`].
pub const OUT_OF_MEMORY: &str = "the GPU has too little free memory for this model and batch; \
    lower `batchSize` (--batch-size), or use a larger GPU";

/// The GPU if this build can use one, else the CPU unless a GPU is required.
pub fn device(require_gpu: bool) -> Result<Device> {
    match gpu() {
        Err(error) if !require_gpu => {
            if cfg!(feature = "cuda") {
                tracing::warn!("working on the CPU, since no GPU can be used: {error:#}");
            }
            Ok(Device::Cpu)
        }
        found => found.context("a GPU was requested, but none can be used"),
    }
}

#[cfg(feature = "cuda")]
use super::cuda::open as gpu;

#[cfg(not(feature = "cuda"))]
fn gpu() -> Result<Device> {
    anyhow::bail!(
        "this build has no CUDA support: use the CUDA image, or build with `--features cuda`"
    )
}

pub fn kernels_of(device: &Device) -> &'static dyn Kernels {
    match device {
        #[cfg(feature = "cuda")]
        Device::Cuda(_) => &super::cuda::Cuda,
        _ => &cpu::Cpu,
    }
}

/// Candle boxes the errors of the driver and of cuBLAS, so only their names are left to go by.
pub fn is_out_of_memory(error: &anyhow::Error) -> bool {
    let text = format!("{error:#}");
    ["CUDA_ERROR_OUT_OF_MEMORY", "CUBLAS_STATUS_ALLOC_FAILED"]
        .iter()
        .any(|name| text.contains(name))
}
