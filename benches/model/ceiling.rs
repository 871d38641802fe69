//! How near a model comes to the rate of its matrix products alone.

use std::collections::BTreeSet;

use anyhow::Result;
use parapet::model::{Channel, Config, Model};
use parapet::nn::Device;
use parapet::train::Example;
use rten_gemm::{GemmExecutor, GemmInT, GemmInputA, GemmInputB, GemmOptions, GemmOutT};
use rten_tensor::NdTensorView;

pub fn report(
    model: &Model,
    examples: &[Example],
    batch: usize,
    seconds: f64,
    is_training: bool,
) -> Result<()> {
    if model.weights.device().is_cpu() {
        let work = examples
            .chunks(batch)
            .map(|batch| multiply_adds(model, batch, is_training))
            .sum::<Result<usize>>()?;
        // The backward pass has two products for each one of the forward pass.
        let rate = 2e-9 * work as f64 * if is_training { 3.0 } else { 1.0 } / seconds;
        let (kind, ceiling) = if model.config.width() > 128 && !is_training {
            ("int8", ceiling::<u8, i8, i32>(1, 1)?)
        } else {
            ("f32", ceiling::<f32, f32, f32>(1.0, 1.0)?)
        };
        println!(
            "  {rate:.0} GOP/s: {:.0}% of the {ceiling:.0} of a large {kind} product",
            100.0 * rate / ceiling
        );
    }
    Ok(())
}

/// Those of the linear layers and the GRU, for the work that is not skipped.
fn multiply_adds(model: &Model, batch: &[Example], is_training: bool) -> Result<usize> {
    let Config::Wadbert { channels, .. } = &model.config else {
        return Ok(0);
    };
    let mut total = 0;
    for (&channel, config) in channels {
        let square = config.encoder.width.pow(2);
        let block = 4 * square + 2 * config.encoder.width * config.encoder.feed_forward;
        let texts: Vec<&str> = batch
            .iter()
            .flat_map(|example| example.reading.pieces(channel))
            .map(|piece| piece.text.as_str())
            .collect();
        total += if channel == Channel::Payload
            && model.config.pooling() == parapet::settings::Pooling::Mean
        {
            texts.len() * block
        } else {
            0
        };
        for text in BTreeSet::from_iter(texts) {
            // A narrow model that only scores has absorbed its last keys and values.
            let projections = if is_training || config.encoder.width > 128 {
                3
            } else {
                1
            };
            let for_each_token = (config.encoder.layers - 1) * block + projections * square;
            total += model.tokenizers[&channel].ids(text)?.len() * for_each_token + block
                - 2 * square
                + text.chars().count() * square * 3 / 2;
        }
    }
    Ok(total)
}

fn ceiling<A: GemmInT, B: GemmInT, C: GemmOutT>(a: A, b: B) -> Result<f64>
where
    GemmExecutor<A, B, C>: Default,
{
    const SIZES: (usize, usize, usize) = (1536, 768, 3072);
    let (rows, depth, columns) = SIZES;
    let (a, b, mut c) = (
        vec![a; rows * depth],
        vec![b; depth * columns],
        vec![C::default(); rows * columns],
    );
    let packed =
        GemmExecutor::default().prepack_b(NdTensorView::from_data([depth, columns], b.as_slice()));
    let seconds = super::fastest(&Device::Cpu, || {
        let a = GemmInputA::Unpacked(NdTensorView::from_data([rows, depth], a.as_slice()));
        Ok(GemmExecutor::default().gemm(
            &mut c,
            a,
            GemmInputB::Packed(&packed),
            GemmOptions::default(),
        )?)
    })?;
    Ok(2e-9 * (rows * depth * columns) as f64 / seconds)
}
