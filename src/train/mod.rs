//! From labelled requests to a bundle.
//!
//! ```text
//! Records ─► Examples ─► start: tokenizers and first weights ─► Run::fit ─► threshold ─► Bundle
//! ```

mod blame;
mod checkpoint;
mod evaluate;
mod examples;
mod fetch;
mod fit;
pub mod language;
mod live;
#[cfg(test)]
mod pretrained_tests;
mod recipe;
#[cfg(test)]
mod reference;
mod scramble;
mod start;
mod supervised;
#[cfg(test)]
mod tests;
mod threshold;
mod vary;

use anyhow::{Context, Result, ensure};
pub use checkpoint::Checkpoints;
pub use evaluate::{AttackRecall, Evaluation, evaluate};
pub use examples::Example;
pub use fetch::{encoder_digest, fetch_encoder, input_digests};
pub use fit::{Objective, Run};
pub use recipe::Recipe;
pub use start::Start;
pub use supervised::Supervised;

use crate::dataset::{Record, Split};
use crate::invalid;
use crate::model::{Bundle, BundleMetrics, Config, Epoch, Lineage, Model};
use crate::nn::{Device, Tensors, Weights};
use crate::progress::Progress;
use crate::settings::{Architecture, ModelSettings, OodScore, Pooling, TrainingSettings};

/// Of requests that are new to the model. Most of a site's traffic is not, so its rate is lower.
const OOD_FALSE_POSITIVE_RATE: f64 = 0.02;

/// Trains on records that are split already. Blocks, and needs a Tokio runtime if the settings
/// name a pretrained encoder or a teacher.
pub fn train(
    records: &[Record],
    settings: &ModelSettings,
    training: &TrainingSettings,
    device: &Device,
    progress: &Progress,
    checkpoints: Option<&dyn Checkpoints>,
) -> Result<Bundle> {
    let part = |part| -> Vec<&Record> {
        records
            .iter()
            .filter(|record| record.split == Some(part))
            .collect()
    };
    let (learning, validation, test) = (
        part(Split::Train),
        part(Split::Validation),
        part(Split::Test),
    );
    check_labels(&learning, &validation, settings.architecture)?;
    check_settings(training)?;

    progress.begin("preparing", 0);
    let is_ood = settings.architecture == Architecture::Ood;
    let is_log = live::is_log(&learning);
    let layout = start::layout(settings, is_log);
    let live;
    // What is normal depends on how often it happens, and what is an attack does not.
    let mut examples = if is_ood {
        examples::all(&learning, layout)
    } else {
        live = is_log.then(|| live::requests(&learning, training.seed));
        let shown: Vec<&Record> = learning
            .iter()
            .copied()
            .chain(live.iter().flatten())
            .collect();
        examples::with_few_repeats(&shown, layout)
    };
    let held_back = examples::all(&validation, layout);
    let mut start = Start::new(settings, layout, &examples)?;
    if start.config.pooling() == Pooling::Max && !is_ood {
        blame::narrow(&mut examples)?;
    }
    let mut inputs = std::mem::take(&mut start.inputs);
    if let Some(name) = &training.teacher {
        let (teacher, digest) =
            fetch::fetch_teacher(name, device).context("loading the teacher")?;
        examples::consult(&teacher, &mut examples)?;
        inputs.insert(fetch::TEACHER.into(), digest);
    }

    let mut run = Run::new(training.seed, device, progress, checkpoints)?;
    let recipe = Recipe::new(settings.preset, start.pretrained_width, training);
    let (weights, epochs) = fit(&mut run, &start, recipe, &examples, &held_back)?;

    // Packed weights score a little differently, so the threshold is chosen on what will serve.
    let model = Model::load(
        start.config,
        start.tokenizers,
        Weights::frozen(weights, device),
    )?;
    let default_target = is_ood.then_some(OOD_FALSE_POSITIVE_RATE);
    let scored = examples::scored(&model, &held_back)?;
    let threshold = threshold::choose(
        &scored,
        training.target_false_positive_rate.or(default_target),
    );
    let test_metrics =
        (!test.is_empty()).then(|| evaluate::evaluate_model(&model, threshold, &test, progress));
    let metrics = BundleMetrics {
        validation: threshold::metrics_at(&scored, threshold),
        test: test_metrics
            .transpose()?
            .map(|evaluation| evaluation.metrics),
        synthetic: validation
            .iter()
            .chain(&test)
            .any(|record| record.origin.is_some()),
    };
    let lineage = Lineage {
        parapet_version: env!("CARGO_PKG_VERSION").into(),
        model: settings.clone(),
        training: training.clone(),
        training_rows: learning.len() as u64,
        inputs,
        epochs,
    };
    Ok(Bundle {
        model,
        threshold,
        metrics,
        lineage,
    })
}

/// Runs the phases that the architecture needs. Returns the last one's weights and history.
fn fit(
    run: &mut Run,
    start: &Start,
    recipe: Recipe,
    examples: &[Example],
    held_back: &[Example],
) -> Result<(Tensors, Vec<Epoch>)> {
    let mut given = start.weights.clone();
    if let Config::Roberta { encoder } | Config::Ood { encoder, .. } = &start.config {
        let corpus = start.normal_corpus(*encoder, examples)?;
        let language = corpus.train_language_model(run, given, recipe)?;
        match start.config {
            Config::Ood {
                score: OodScore::Likelihood,
                ..
            } => return Ok(language),
            Config::Ood {
                score: OodScore::MaxSoftmax,
                ..
            } => return corpus.train_discriminator(run, language.0, recipe),
            _ => given = language.0,
        }
    }
    let model = Model::load(
        start.config.clone(),
        start.tokenizers.clone(),
        run.weights(given),
    )?;
    let objective = Supervised::new(&model, examples, held_back);
    let objective = if recipe.follows_paper {
        objective
    } else {
        objective.with_noise()
    };
    let epochs = run.fit("training", &model.weights, recipe, &objective)?;
    Ok((model.weights, epochs))
}

fn check_labels(
    learning: &[&Record],
    validation: &[&Record],
    architecture: Architecture,
) -> Result<()> {
    ensure!(
        learning
            .iter()
            .chain(validation)
            .all(|record| record.label.is_some()),
        invalid::data("every request needs a label to be trained on")
    );
    let has = |records: &[&Record], malicious| {
        records
            .iter()
            .any(|record| record.is_malicious() == malicious)
    };
    ensure!(
        has(learning, false),
        invalid::data(
            "the data has no benign requests: add some, so that the model can learn what is normal"
        )
    );
    let needs_attacks = architecture != Architecture::Ood;
    ensure!(
        !needs_attacks || has(learning, true),
        invalid::data(
            "the data has no attacks. Plant some with `parapet augment --graft builtin` (an AugmentationJob with \
         `graft.donors: [builtin]`), or use the architecture `ood`, which needs none"
        )
    );
    ensure!(
        has(validation, false) && (!needs_attacks || has(validation, true)),
        invalid::data(
            "too few different requests to hold some of each label back for validation: add more"
        )
    );
    Ok(())
}

fn check_settings(training: &TrainingSettings) -> Result<()> {
    ensure!(
        training
            .learning_rate
            .is_none_or(|rate| rate > 0.0 && rate <= 1.0),
        invalid::settings("the learning rate must be above 0 and at most 1")
    );
    ensure!(
        training
            .target_false_positive_rate
            .is_none_or(|rate| (0.0..=1.0).contains(&rate)),
        invalid::settings("the target false-positive rate is a fraction from 0 to 1, such as 0.01")
    );
    ensure!(
        training.epochs != Some(0) && training.batch_size != Some(0),
        invalid::settings("epochs and batch size must be at least 1")
    );
    Ok(())
}
