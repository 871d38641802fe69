//! Stands in for the driver in tests. Each launch goes to the program that `scripts/kernel-tests`
//! builds from the kernels' source. `tests/kernels/host.cpp` describes the messages.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Shape};
use safetensors::View;

use super::launch::{Argument, Gemm, Grid};
use crate::nn::{Device, Tensor};

/// Filled with NaN, so that an element which no thread writes shows.
pub fn allocate(device: &Device, shape: Shape, kind: DType) -> Result<Tensor> {
    let values = vec![f32::NAN; shape.elem_count()];
    Ok(Tensor::from_vec(values, shape, device)?.to_dtype(kind)?)
}

/// # Safety
/// Nothing is asked. It is unsafe only because the driver's is.
pub unsafe fn launch(
    _: &Device,
    name: &'static str,
    grid: Grid,
    arguments: &[Argument],
) -> Result<()> {
    if grid.blocks == 0 {
        return Ok(());
    }
    let (mut message, mut tensors) = (Vec::new(), Vec::new());
    encode(arguments, &mut message, &mut tensors);
    let mut host = Command::new(std::env::var("KERNEL_HOST").context("KERNEL_HOST")?)
        .arg(name)
        .args([grid.blocks, grid.threads, grid.shared_floats].map(|size| size.to_string()))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    host.stdin.take().context("no pipe")?.write_all(&message)?;
    let output = host.wait_with_output()?;
    ensure!(output.status.success(), "the kernel {name} failed");
    let mut reply = output.stdout.as_slice();
    for tensor in tensors.into_iter().filter(|tensor| tensor.elem_count() > 0) {
        let bytes = reply
            .split_off(..tensor.data_len())
            .context("the reply is short")?;
        let after = Tensor::from_raw_buffer(bytes, tensor.dtype(), tensor.dims(), &Device::Cpu)?;
        tensor.slice_set(&after, 0, 0)?;
    }
    Ok(())
}

fn encode<'a>(arguments: &[Argument<'a>], message: &mut Vec<u8>, tensors: &mut Vec<&'a Tensor>) {
    message.extend((arguments.len() as i64).to_le_bytes());
    for argument in arguments {
        let (kind, word) = match *argument {
            Argument::Int(value) => (b'i', value.into()),
            Argument::Unsigned(value) => (b'u', value.into()),
            Argument::Index(value) => (b'l', value),
            Argument::Float(value) => (b'f', value.to_bits().into()),
            Argument::Pointer(tensor) => {
                let kind = match tensor.dtype() {
                    DType::F32 => b'F',
                    DType::BF16 => b'B',
                    _ => b'U',
                };
                (kind, tensor.data_len() as i64)
            }
            Argument::Null => (b'0', 0),
            Argument::Table(_) => (b'T', 0),
        };
        message.push(kind);
        message.extend(word.to_le_bytes());
        match argument {
            Argument::Pointer(tensor) => message.extend(&*tensors.push_mut(tensor).data()),
            Argument::Table(fields) => encode(fields, message, tensors),
            _ => {}
        }
    }
}

/// # Safety
/// As for [`launch`].
pub unsafe fn gemm(Gemm { sizes, a, b, c }: &Gemm) -> Result<()> {
    let mut arguments = Vec::from(sizes.map(Argument::Int));
    for factor in [a, b] {
        arguments.push(Argument::Pointer(factor.values));
        arguments
            .extend([factor.is_transposed.into(), factor.leading_dimension].map(Argument::Int));
    }
    arguments.push(Argument::Pointer(c));
    let alone = Grid {
        blocks: 1,
        threads: 1,
        shared_floats: 0,
    };
    // SAFETY: nothing is asked.
    unsafe { launch(c.device(), "gemm", alone, &arguments) }
}
