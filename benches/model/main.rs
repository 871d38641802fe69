//! Scoring and training, side by side with the same model in ONNX Runtime and `PyTorch`.
//!
//! `cargo bench --bench model -- WORK [DATA] [--preset paper] [--gpu]`. `PYTHON` names an
//! interpreter that has `torch`, `safetensors`, `onnx` and `onnxruntime`.

mod agreement;
mod ceiling;
mod peer;

use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use parapet::dataset::{self, Record, Source};
use parapet::model::{Layout, Model, Pieces};
use parapet::nn::{self, AdamW, Device, Tape, Weights};
use parapet::progress::Progress;
use parapet::request::Parsed;
use parapet::settings::{ModelSettings, Preset};
use parapet::train::{Example, Objective, Start, Supervised};

use self::peer::Peer;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 3;
const BATCH: usize = 32;
const RATE: f32 = 2e-5;
const DROPOUT: f32 = 0.1;

#[derive(Parser)]
struct Arguments {
    work: Work,
    #[arg(default_value = Source::SAMPLE)]
    data: String,
    #[arg(long, value_enum, default_value_t)]
    preset: Preset,
    #[arg(long)]
    gpu: bool,
    /// Requests in each round. The default suits the preset and the device.
    #[arg(long)]
    rows: Option<usize>,
    /// Leaves the peer out, for profiling.
    #[arg(long)]
    alone: bool,
    /// Passed by Cargo.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Work {
    /// With the cache off, one request at a time and in batches.
    Scoring,
    Training,
    /// Checks the GPU's scores, gradients and steps against the CPU's.
    Agreement,
}

fn main() -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let _for_reading = runtime.enter();
    let arguments = Arguments::parse();
    let device = if arguments.gpu {
        nn::device(true)?
    } else {
        Device::Cpu
    };
    let records = dataset::read(
        &[Source::open(&arguments.data, None)?],
        &Progress::default(),
    )?;
    let settings = ModelSettings {
        preset: arguments.preset,
        ..ModelSettings::default()
    };
    let examples: Vec<Example> = records
        .iter()
        .map(|record| Example::new(record, Layout::Set))
        .collect();
    let readings: Vec<&Pieces> = examples.iter().map(|example| &example.reading).collect();
    let start = Start::new(&settings, Layout::Set, &readings)?;
    // Speed does not depend on the weights' values, so they are left untrained.
    let model = untrained(&start, &device)?;

    let rows = arguments
        .rows
        .unwrap_or(if arguments.preset == Preset::Paper && !arguments.gpu {
            64
        } else {
            1024
        });
    let spread = (examples.len() / rows).max(1);
    let examples: Vec<Example> = examples.into_iter().step_by(spread).take(rows).collect();
    match arguments.work {
        Work::Scoring => time_scoring(&frozen(&model)?, &examples, arguments.alone),
        Work::Training => time_training(&model, &examples, arguments.alone),
        Work::Agreement => agreement::check(&start, &examples[..8], &nn::device(true)?),
    }
}

fn untrained(start: &Start, device: &Device) -> Result<Model> {
    let weights = Weights::trainable(start.weights.clone(), nn::random(0, 0), device);
    Model::load(start.config.clone(), start.tokenizers.clone(), weights)
}

fn frozen(model: &Model) -> Result<Model> {
    let weights = Weights::frozen(model.weights.clone(), model.weights.device());
    Model::load(model.config.clone(), model.tokenizers.clone(), weights)
}

/// The seconds of the fastest round.
fn fastest(device: &Device, mut work: impl FnMut() -> Result<()> + Send) -> Result<f64> {
    let mut best = f64::INFINITY;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        nn::on_all_cores(&mut work)?;
        device.synchronize()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    Ok(best)
}

fn time_scoring(model: &Model, examples: &[Example], alone: bool) -> Result<()> {
    let peer = (!alone)
        .then(|| Peer::new("scoring", model, examples))
        .transpose()?;
    let records = examples.iter().map(|example| example.record);
    let requests: Vec<Parsed> = records
        .map(|record: &Record| record.request.parse())
        .collect();
    for size in [1, BATCH] {
        let seconds = fastest(model.weights.device(), || {
            requests.chunks(size).try_for_each(|batch| {
                let readings: Vec<Pieces> =
                    batch.iter().map(|request| model.read(request)).collect();
                model
                    .score(&readings.iter().collect::<Vec<_>>(), None)
                    .map(drop)
            })
        })?;
        report(
            &format!("scoring {size} at a time, a request"),
            seconds,
            examples.len(),
            peer.as_ref(),
            size,
        )?;
        ceiling::report(model, examples, size, seconds, false)?;
    }
    Ok(())
}

fn time_training(model: &Model, examples: &[Example], alone: bool) -> Result<()> {
    let peer = (!alone)
        .then(|| Peer::new("training", model, examples))
        .transpose()?;
    let (objective, optimizer) = (
        Supervised::new(model, examples, &[]),
        AdamW::new(&model.weights)?,
    );
    // Small trains with noise, which makes more of a batch's pieces distinct. The peer is spared it.
    let objective = if model.config.width() > 128 {
        objective
    } else {
        objective.with_noise()
    };
    let rows: Vec<usize> = (0..examples.len()).collect();
    let seconds = fastest(model.weights.device(), || {
        rows.chunks(BATCH).enumerate().try_for_each(|(step, rows)| {
            let mut tape = Tape::learning(DROPOUT, nn::random(0, step as u64));
            let (logits, losses) = objective.losses(&mut tape, rows, &mut nn::random(0, 0))?;
            optimizer.step(step, RATE, tape.backward(&logits, &losses)?.1)
        })
    })?;
    report(
        &format!("training, a step of {BATCH}"),
        seconds,
        rows.len().div_ceil(BATCH),
        peer.as_ref(),
        BATCH,
    )?;
    ceiling::report(model, examples, BATCH, seconds, true)
}

fn report(
    title: &str,
    seconds: f64,
    count: usize,
    peer: Option<&Peer>,
    batch: usize,
) -> Result<()> {
    let each = |seconds: f64| 1e3 * seconds / count as f64;
    println!(
        "{title} ({} threads)\n  {:<32}{:9.3} ms",
        rayon::current_num_threads(),
        "Parapet",
        each(seconds)
    );
    for (name, theirs) in peer
        .map(|peer| peer.time(batch))
        .transpose()?
        .unwrap_or_default()
    {
        println!(
            "  {name:<32}{:9.3} ms  {:.2}x",
            each(theirs),
            theirs / seconds
        );
    }
    Ok(())
}
