//! Kernels for NVIDIA GPUs.
//!
//! Weights and activations are `f32`, and are rounded to `bf16` on their way into a matrix product.
//! All work is queued on one stream, and nothing here waits for it.

mod gru;
mod launch;
mod linear;

use std::sync::OnceLock;

use anyhow::{Result, ensure};
use candle_core::cuda::cudarc::driver::result;
use candle_core::cuda::cudarc::driver::sys::CUmemPool_attribute;
use candle_core::{CudaDevice, DType};

use self::launch::{Argument, Grid, blank, blank_like, launch};
use super::kernels::{
    Activation, Attention, Choice, Computed, Dropout, Kernels, Packed, Step, Update,
};
use super::{Device, Mix, Spans, Tensor};

/// The first GPU. Every caller gets the same stream.
pub fn open() -> Result<Device> {
    static OPENED: OnceLock<Device> = OnceLock::new();
    if let Some(device) = OPENED.get() {
        return Ok(device.clone());
    }
    let gpu = CudaDevice::new_with_stream(0)?;
    let mut keep_all = u64::MAX;
    // SAFETY: with one stream there is nothing for events to order. The attribute is a `u64`, and
    // keeps freed memory in the pool for the next step.
    unsafe {
        gpu.disable_event_tracking();
        let pool = result::device::get_default_mem_pool(gpu.cuda_stream().context().cu_device())?;
        result::mem_pool::set_attribute(
            pool,
            CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            (&raw mut keep_all).cast(),
        )?;
    }
    Ok(OPENED.get_or_init(|| Device::Cuda(gpu)).clone())
}

impl Kernels for CudaDevice {
    fn linear(&self, inputs: [&Tensor; 3], activation: Activation, learn: bool) -> Computed {
        linear::forward(inputs, activation, learn)
    }

    fn pack(&self, weight: &Tensor) -> Result<Option<Packed>> {
        Ok(Some(Packed::Bf16(linear::narrow(weight)?)))
    }

    fn norm(
        &self,
        inputs: &[&Tensor],
        epsilon: f32,
        Dropout { rate, seed }: Dropout,
        learn: bool,
    ) -> Computed {
        let (x, scale, residual) = (inputs[0], inputs[1].clone(), inputs.get(3).copied());
        let (rows, width) = x.dims2()?;
        ensure!(
            scale.elem_count() == width
                && residual.is_none_or(|residual| residual.dims() == x.dims()),
            "the sizes do not fit"
        );
        let result = blank_like(x)?;
        let saved = learn
            .then(|| blank(x.device(), rows * (width + 1), DType::F32))
            .transpose()?;
        launch(
            x.device(),
            "normalise",
            Grid::warps(rows),
            &[
                x,
                &residual,
                &scale,
                inputs[2],
                &result,
                &saved.as_ref(),
                &rows,
                &width,
                &epsilon,
                &rate,
                &seed,
            ],
        )?;
        let backward = move |gradient: &Tensor| {
            ensure!(saved.is_some(), "an inference pass has no gradients");
            let (device, saved) = (gradient.device(), saved.as_ref());
            let (of_x, of_residual) = (blank_like(gradient)?, blank_like(gradient)?);
            let (of_scale, of_shift) = (blank_like(&scale)?, blank_like(&scale)?);
            launch(
                device,
                "normalise_back",
                Grid::warps(rows),
                &[
                    gradient,
                    &saved,
                    &scale,
                    &of_x,
                    &of_residual,
                    &rows,
                    &width,
                    &rate,
                    &seed,
                ],
            )?;
            launch(
                device,
                "normalise_back_weights",
                Grid::columns(width),
                &[gradient, &saved, &of_scale, &of_shift, &rows, &width],
            )?;
            Ok(vec![of_x, of_scale, of_shift, of_residual])
        };
        Ok((result, Box::new(backward)))
    }

    fn attention(&self, queries: &Tensor, keys_values: &Tensor, layout: &Attention) -> Computed {
        let (rows, width) = queries.dims2()?;
        ensure!(
            rows == layout.queries.rows()
                && keys_values.dims2()? == (layout.keys.rows(), 2 * width),
            "the spans do not fit"
        );
        let (context, saved) = (
            blank_like(queries)?,
            blank(queries.device(), 2 * rows * layout.heads, DType::F32)?,
        );
        let (queries, keys_values, layout, result) = (
            queries.clone(),
            keys_values.clone(),
            layout.clone(),
            context.clone(),
        );
        let run = move |name, rows: &Tensor, tensors: &[&dyn Argument]| {
            let device = rows.device();
            let sizes: [&dyn Argument; 5] = [
                layout.queries.on(device)?,
                layout.keys.on(device)?,
                &layout.keys.count(),
                &layout.heads,
                &width,
            ];
            launch(
                device,
                name,
                Grid::warps(rows.dim(0)? * layout.heads),
                &[tensors, &sizes].concat(),
            )
        };
        run(
            "attend",
            &queries,
            &[&queries, &keys_values, &context, &saved],
        )?;
        let backward = move |gradient: &Tensor| {
            let (of_queries, of_keys_values) = (blank_like(&queries)?, blank_like(&keys_values)?);
            run(
                "attend_back_queries",
                &queries,
                &[
                    &queries,
                    &keys_values,
                    &context,
                    gradient,
                    &saved,
                    &of_queries,
                ],
            )?;
            run(
                "attend_back_keys",
                &keys_values,
                &[&queries, &keys_values, gradient, &saved, &of_keys_values],
            )?;
            Ok(vec![of_queries, of_keys_values])
        };
        Ok((result, Box::new(backward)))
    }

    fn gru(&self, inputs: [&Tensor; 3], symbols: Vec<u32>, spans: &Spans, learn: bool) -> Computed {
        gru::forward(inputs, symbols, spans, learn)
    }

    fn mix(&self, x: &Tensor, mix: Mix) -> Computed {
        let rows = x.dim(0)?;
        ensure!(
            mix.sources.iter().all(|&source| (source as usize) < rows),
            "a row is out of range"
        );
        let mix = UploadedMix::new(&mix, x.device())?;
        Ok((
            mix.gather(x)?,
            Box::new(move |gradient| Ok(vec![mix.scatter(gradient, rows)?])),
        ))
    }

    fn add(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let (sum, count) = (blank_like(a)?, a.elem_count());
        launch(
            a.device(),
            "add",
            Grid::elements(count),
            &[a, b, &sum, &count],
        )?;
        Ok(sum)
    }

    fn choose(&self, logits: &Tensor, choices: &[Choice]) -> Result<(Tensor, Tensor)> {
        let device = logits.device();
        let fields = |Choice {
                          options,
                          right,
                          weight,
                      }: &Choice| {
            [
                options.start as u32,
                options.end as u32,
                right.start as u32,
                right.end as u32,
                weight.to_bits(),
            ]
        };
        let table = Tensor::from_iter(choices.iter().flat_map(fields), device)?;
        let (loss, gradient) = (Tensor::zeros(1, DType::F32, device)?, logits.zeros_like()?);
        launch(
            device,
            "choose",
            Grid::warps(choices.len()),
            &[logits, &gradient, &loss, &table, &choices.len()],
        )?;
        Ok((loss, gradient))
    }

    fn adamw(&self, updates: &[Update], step: Step) -> Result<()> {
        const CHUNK: usize = 8192;
        let device = &Device::Cuda(self.clone());
        let (mut table, mut chunks) = (Vec::new(), 0);
        for Update {
            weight,
            gradient,
            mean,
            variance,
            decay,
        } in updates
        {
            let count = weight.elem_count();
            ensure!(
                gradient.elem_count() == count,
                "a gradient does not fit its weight"
            );
            table.extend([
                chunks as u64,
                count as u64,
                weight.word()?,
                gradient.word()?,
                mean.word()?,
                variance.word()?,
                f64::from(*decay).to_bits(),
            ]);
            chunks += count.div_ceil(CHUNK);
        }
        let table = Tensor::from_iter(table.into_iter().map(u64::cast_signed), device)?;
        let total = Tensor::zeros(1, DType::F32, device)?;
        let Step {
            rate,
            max_norm,
            betas,
            corrections,
            epsilon,
        } = step;
        let common: [&dyn Argument; 4] = [&table, &updates.len(), &CHUNK, &total];
        let numbers: [&dyn Argument; 7] = [
            &rate,
            &max_norm,
            &betas[0],
            &betas[1],
            &corrections[0],
            &corrections[1],
            &epsilon,
        ];
        launch(device, "squared_norm", Grid::blocks(chunks), &common)?;
        launch(
            device,
            "adamw",
            Grid::blocks(chunks),
            &[&common[..], &numbers].concat(),
        )
    }
}

/// A [`Mix`] as `mix.cuh` reads it.
struct UploadedMix {
    table: Tensor,
    rows: usize,
    terms: usize,
}

impl UploadedMix {
    fn new(mix: &Mix, device: &Device) -> Result<Self> {
        let words = mix
            .ends
            .iter()
            .chain(&mix.sources)
            .copied()
            .chain(mix.factors.iter().map(|factor| factor.to_bits()));
        Ok(Self {
            table: Tensor::from_iter(words, device)?,
            rows: mix.rows(),
            terms: mix.sources.len(),
        })
    }

    fn gather(&self, x: &Tensor) -> Result<Tensor> {
        self.run(
            "gather",
            x,
            blank(x.device(), (self.rows, x.dim(1)?), DType::F32)?,
        )
    }

    fn scatter(&self, gradient: &Tensor, rows: usize) -> Result<Tensor> {
        self.run(
            "scatter",
            gradient,
            Tensor::zeros((rows, gradient.dim(1)?), DType::F32, gradient.device())?,
        )
    }

    fn run(&self, name: &'static str, source: &Tensor, target: Tensor) -> Result<Tensor> {
        let width = source.dim(1)?;
        launch(
            source.device(),
            name,
            Grid::elements(self.rows * width),
            &[
                source,
                &target,
                &self.table,
                &self.rows,
                &self.terms,
                &width,
            ],
        )?;
        Ok(target)
    }
}
