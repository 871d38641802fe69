//! From requests to a bundle.
//!
//! ```text
//!            ┌─► pieces: distinct ones, planted ones, mined each epoch ─┐
//! Records ───┤                                                          ├─► threshold ─► Bundle
//!            └─► whole requests, for the models that need them ─────────┘
//! ```

mod checkpoint;
mod examples;
mod fetch;
mod fit;
pub mod language;
mod pieces;
mod plan;
mod pools;
mod prefilter;
#[cfg(test)]
mod pretrained_tests;
mod recipe;
#[cfg(test)]
mod reference;
mod sampler;
mod start;
mod supervised;
#[cfg(test)]
mod tests;
mod whole;

use anyhow::{Result, ensure};
pub use checkpoint::{Checkpoint, Checkpoints};
pub use examples::Example;
pub use fetch::{encoder_digest, fetch_encoder, input_digests};
pub use fit::{Objective, Trainer};
use rayon::prelude::*;
pub use recipe::Recipe;
pub use start::Start;
pub use supervised::Supervised;

use self::fetch::Inputs;
use crate::dataset::{CaseLabels, Record, Split};
use crate::eval::threshold::{self, EVEN_ODDS, OOD_BUDGET, PLANTED_FLOOR};
use crate::eval::{self, Scored};
use crate::invalid;
use crate::model::{Bundle, BundleMetrics, Epoch, Lineage, Metrics, Model};
use crate::nn::{Device, Weights};
use crate::plant::{self, Payloads};
use crate::progress::Progress;
use crate::settings::{Architecture, ModelSettings, TrainingSettings};

/// How many attacks are planted in a held-back part: one for each request, within these bounds.
const PLANTED_IN_HELD_BACK: (usize, usize) = (200, 1000);

pub struct Trained {
    pub bundle: Bundle,
    /// The test part, or the validation part if there is none, and the model's score of each row.
    pub held_back: Vec<Record>,
    pub scored: Vec<Scored>,
    /// How the model judges the cases that it was trained on.
    pub cases: Metrics,
}

/// What a model is to learn, and how.
struct TrainingData<'a> {
    records: &'a [&'a Record],
    validation: &'a [&'a Record],
    settings: &'a ModelSettings,
    training: &'a TrainingSettings,
    inputs: &'a Inputs,
    /// What to plant anywhere. Nothing for a labelled set, and for `ood`.
    payloads: Option<Payloads>,
}

/// Trains on records that are split already. Blocks, and needs a Tokio runtime if the settings
/// name anything that is stored.
pub fn train(
    records: &[Record],
    settings: &ModelSettings,
    training: &TrainingSettings,
    device: &Device,
    progress: &Progress,
    checkpoints: Option<&dyn Checkpoints>,
) -> Result<Trained> {
    let case_labels = CaseLabels::of(records);
    let records: Vec<_> = records
        .par_iter()
        .filter(|record| !case_labels.overrule(record))
        .collect();
    let part = |part| -> Vec<&Record> {
        records
            .iter()
            .copied()
            .filter(|record| record.part() == Some(part))
            .collect()
    };
    let learning = part(Split::Train);
    let cases: Vec<_> = learning
        .iter()
        .copied()
        .filter(|record| record.case.is_some())
        .collect();
    check_settings(training)?;
    let inputs = Inputs::fetch(settings, training, device, progress)?;
    let settings = inputs
        .start
        .as_ref()
        .map_or(settings, |start| &start.lineage.model);
    let is_ood = settings.architecture == Architecture::Ood;
    let plants = !is_ood && (!plant::is_labelled_set(&learning) || !training.graft.is_empty());
    check_labels(&learning, &part(Split::Validation), !plants && !is_ood)?;

    progress.begin("preparing", 0);
    let payloads = plants.then(|| Payloads::new(true, &inputs.donated, &learning));
    let (payloads, for_held_back) = payloads.transpose()?.map(Payloads::divide).unzip();
    let [validation, test] = [Split::Validation, Split::Test]
        .map(|split| held_back(&part(split), for_held_back.as_ref(), training.seed));
    let data = TrainingData {
        records: &learning,
        validation: &Vec::from_iter(&validation),
        settings,
        training,
        inputs: &inputs,
        payloads,
    };
    let mut run = Trainer::new(training.seed, device, progress, checkpoints)?;
    let (trained, epochs, encoders) =
        if start::judges_pieces_alone(settings) && inputs.teacher.is_none() {
            pieces::fit(&data, &mut run)?
        } else {
            whole::fit(&data, &mut run)?
        };

    // A GPU's arithmetic and packed weights both score a little differently, so the threshold is
    // chosen on what a CPU pod will serve.
    let weights = Weights::frozen(trained.weights, &Device::Cpu);
    let model =
        Model::load(trained.config, trained.tokenizers, weights)?.with_reader(trained.reader);
    let on_validation = eval::score(&model, data.validation, progress)?;
    let on_test = eval::score(&model, &Vec::from_iter(&test), progress)?;
    let target = training
        .target_false_positive_rate
        .or(is_ood.then_some(OOD_BUDGET));
    let floor = (!is_ood).then_some(if plants { PLANTED_FLOOR } else { EVEN_ODDS });
    let on_cases = eval::score(&model, &cases, progress)?;
    let (threshold, calibration) =
        threshold::choose(&[&on_validation[..], &on_cases].concat(), target, floor);
    let metrics = BundleMetrics {
        validation: eval::metrics(&on_validation, threshold),
        test: (!test.is_empty()).then(|| eval::metrics(&on_test, threshold)),
        synthetic: validation
            .iter()
            .chain(&test)
            .any(|record| record.origin.is_some()),
        calibration: Some(calibration),
    };
    let lineage = Lineage {
        parapet_version: env!("CARGO_PKG_VERSION").into(),
        model: settings.clone(),
        training: training.clone(),
        training_rows: learning.len() as u64,
        inputs: inputs.digests.clone().into_iter().chain(encoders).collect(),
        epochs,
    };
    let (held_back, scored) = if test.is_empty() {
        (validation, on_validation)
    } else {
        (test, on_test)
    };
    let bundle = Bundle {
        model,
        threshold,
        metrics,
        lineage,
    };
    Ok(Trained {
        bundle,
        held_back,
        scored,
        cases: eval::metrics(&on_cases, threshold),
    })
}

/// A trained model, the history of its last phase, and the digests of any pretrained encoders.
type Fitted = (
    Model,
    Vec<Epoch>,
    std::collections::BTreeMap<String, String>,
);

/// The rows that a model is judged on. Generated benign ones are left out, since they are no traffic.
fn held_back(part: &[&Record], payloads: Option<&Payloads>, seed: u32) -> Vec<Record> {
    let kept = part
        .iter()
        .filter(|record| record.origin.is_none() || record.is_malicious());
    let mut rows: Vec<Record> = kept.copied().cloned().collect();
    if let Some(payloads) = payloads.filter(|_| rows.iter().all(|row| row.origin.is_none())) {
        let count = rows
            .len()
            .clamp(PLANTED_IN_HELD_BACK.0, PLANTED_IN_HELD_BACK.1);
        rows.extend(plant::graft_attacks(part, payloads, count, seed.into()));
    }
    rows
}

fn check_labels(learning: &[&Record], validation: &[&Record], needs_attacks: bool) -> Result<()> {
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
