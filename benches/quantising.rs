//! What int8 costs a trained model: its verdicts as served, against those of the same weights in f32.
//!
//! `cargo bench --bench quantising -- MODEL DATA...`

use anyhow::{Context, Result};
use parapet::dataset::{self, Record, Source};
use parapet::model::{Bundle, Metrics, Model, Pieces};
use parapet::nn::{self, Device, Weights};
use parapet::progress::Progress;
use parapet::store::{StorePath, artifact};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let _for_reading = runtime.enter();
    let mut arguments = std::env::args().skip(1).filter(|word| word != "--bench");
    let folder = arguments
        .next()
        .context("usage: cargo bench --bench quantising -- MODEL DATA...")?;
    let stored = runtime.block_on(artifact::read(&StorePath::open(&folder)?))?;
    let Bundle {
        model: served,
        threshold,
        ..
    } = Bundle::from_files(&stored.files, &Device::Cpu)?;
    let threshold = threshold.probability();
    // Weights that can be trained are never quantised.
    let weights = Weights::trainable(served.weights.clone(), nn::random(0, 0), &Device::Cpu);
    let exact = Model::load(served.config.clone(), served.tokenizers.clone(), weights)?;

    for file in arguments {
        let records = dataset::read(&[Source::open(&file, None)?], &Progress::default())?;
        let (served, exact) = (scores(&served, &records)?, scores(&exact, &records)?);
        let f1 = |scores: &[f32]| {
            let verdicts = scores.iter().map(|&score| score >= threshold);
            100.0
                * Metrics::from_verdicts(records.iter().map(Record::is_malicious).zip(verdicts)).f1
        };
        let pairs = served.iter().zip(&exact);
        let changed = pairs
            .clone()
            .filter(|&(&a, &b)| (a >= threshold) != (b >= threshold));
        let distance: f32 = pairs.map(|(a, b)| (a - b).abs()).sum();
        println!(
            "{file}: F1 {:.3} in int8 and {:.3} in f32; {} of {} verdicts differ, and scores by {:.6} on average",
            f1(&served),
            f1(&exact),
            changed.count(),
            records.len(),
            distance / records.len() as f32
        );
    }
    Ok(())
}

fn scores(model: &Model, records: &[Record]) -> Result<Vec<f32>> {
    let read = |record: &Record| model.read(&record.request.parse());
    let readings: Vec<Pieces> = records.iter().map(read).collect();
    let scores = model.score(&readings.iter().collect::<Vec<_>>(), None)?;
    Ok(scores.iter().map(|score| score.probability).collect())
}
