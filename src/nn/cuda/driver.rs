//! The real card: opening it, launching a kernel, and cuBLAS.

use std::ffi::c_void;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use candle_core::cuda::CudaStorageSlice;
use candle_core::cuda::cudarc::cublas::result::gemm_ex;
use candle_core::cuda::cudarc::cublas::sys::{
    cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t, cudaDataType,
};
use candle_core::cuda::cudarc::driver::sys::CUmemPool_attribute;
use candle_core::cuda::cudarc::driver::{DevicePtr, result};
use candle_core::{CudaDevice, DType, Shape, Storage};

use super::launch::{Argument, Factor, Gemm, Grid};
use crate::nn::{Device, Tensor};

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));

/// The first GPU, and its name.
pub fn open() -> Result<(Device, String)> {
    let gpu = CudaDevice::new_with_stream(0)?;
    let context = gpu.cuda_stream().context().clone();
    let mut keep_all = u64::MAX;
    // SAFETY: with one stream there is nothing for events to order. The attribute is a `u64`, and
    // keeps freed memory in the pool for the next step.
    unsafe {
        gpu.disable_event_tracking();
        let pool = result::device::get_default_mem_pool(context.cu_device())?;
        result::mem_pool::set_attribute(
            pool,
            CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            (&raw mut keep_all).cast(),
        )?;
    }
    Ok((Device::Cuda(gpu), context.name()?))
}

pub fn allocate(device: &Device, shape: Shape, kind: DType) -> Result<Tensor> {
    // SAFETY: every bit pattern is a number, and the memory is the GPU's.
    Ok(unsafe { Tensor::empty(shape, kind, device) }?)
}

/// Queues a kernel.
///
/// # Safety
/// The arguments must be those that the kernel declares, and must keep each of its accesses within
/// their tensors. Nothing else may be using a tensor that it writes to.
pub unsafe fn launch(
    device: &Device,
    name: &'static str,
    grid: Grid,
    arguments: &[Argument],
) -> Result<()> {
    if grid.blocks == 0 {
        return Ok(());
    }
    let gpu = device.as_cuda_device()?;
    let stream = gpu.cuda_stream();
    stream.context().bind_to_thread()?;
    let function = gpu.get_or_load_custom_func(name, "parapet", PTX)?;
    let mut tables = Vec::new();
    let mut words = words(device, arguments, &mut tables)?;
    // The driver reads as many of a word's low bytes as the parameter has.
    let mut pointers: Vec<*mut c_void> = words
        .iter_mut()
        .map(|word| std::ptr::from_mut(word).cast())
        .collect();
    // SAFETY: left to the caller.
    unsafe {
        result::launch_kernel(
            function.cu_function(),
            (grid.blocks.try_into()?, 1, 1),
            (grid.threads as u32, 1, 1),
            (size_of::<f32>() * grid.shared_floats) as u32,
            stream.cu_stream(),
            &mut pointers,
        )
    }
    .context(name)
}

/// Each argument in eight bytes. `tables` keeps the uploaded ones alive.
fn words(device: &Device, arguments: &[Argument], tables: &mut Vec<Tensor>) -> Result<Vec<i64>> {
    let word = |argument: &Argument| {
        Ok(match argument {
            &Argument::Int(value) => value.into(),
            &Argument::Unsigned(value) => value.into(),
            &Argument::Index(value) => value,
            Argument::Float(value) => value.to_bits().into(),
            Argument::Pointer(tensor) => address(tensor)?.cast_signed(),
            Argument::Null => 0,
            Argument::Table(fields) => {
                let table = Tensor::from_iter(words(device, fields, tables)?, device)?;
                address(tables.push_mut(table))?.cast_signed()
            }
        })
    };
    arguments.iter().map(word).collect()
}

/// That of its first element. Memory is freed in stream order, so the address stays good for a
/// kernel that is launched while the tensor lives.
fn address(tensor: &Tensor) -> Result<u64> {
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cuda(storage) = &*storage else {
        bail!("expected values on the GPU")
    };
    let base = match &storage.slice {
        CudaStorageSlice::F32(slice) => slice.device_ptr(slice.stream()).0,
        CudaStorageSlice::BF16(slice) => slice.device_ptr(slice.stream()).0,
        CudaStorageSlice::U32(slice) => slice.device_ptr(slice.stream()).0,
        CudaStorageSlice::I64(slice) => slice.device_ptr(slice.stream()).0,
        _ => bail!("no kernel takes {:?}", tensor.dtype()),
    };
    Ok(base + (layout.start_offset() * tensor.dtype().size_in_bytes()) as u64)
}

/// # Safety
/// The factors must be `bf16` and the product `f32`, each contiguous and of the sizes given.
pub unsafe fn gemm(Gemm { sizes, a, b, c }: &Gemm) -> Result<()> {
    /// A product may be several kernels that share the handle's workspace.
    static HANDLE: Mutex<()> = Mutex::new(());
    let operation = |factor: &Factor| {
        if factor.is_transposed {
            cublasOperation_t::CUBLAS_OP_T
        } else {
            cublasOperation_t::CUBLAS_OP_N
        }
    };
    let (one, zero, &[rows, columns, depth]) = (1_f32, 0_f32, sizes);
    let _alone = HANDLE.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: left to the caller.
    unsafe {
        gemm_ex(
            *c.device().as_cuda_device()?.cublas_handle().handle(),
            operation(a),
            operation(b),
            rows,
            columns,
            depth,
            (&raw const one).cast(),
            address(a.values)? as _,
            cudaDataType::CUDA_R_16BF,
            a.leading_dimension,
            address(b.values)? as _,
            cudaDataType::CUDA_R_16BF,
            b.leading_dimension,
            (&raw const zero).cast(),
            address(c)? as _,
            cudaDataType::CUDA_R_32F,
            rows,
            cublasComputeType_t::CUBLAS_COMPUTE_32F,
            cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
        )?;
    }
    Ok(())
}
