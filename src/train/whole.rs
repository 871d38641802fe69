//! Training on whole requests: the paper's pooling, GIAAD's detectors, and distillation.

use anyhow::Result;

use super::start::{self, Start};
use super::{Example, Fitted, Recipe, Supervised, Trainer, TrainingData, examples};
use crate::dataset::Record;
use crate::model::{Config, Model};
use crate::nn::Tensors;
use crate::plant;
use crate::settings::{Architecture, OodScore, Pooling};

/// How often a case is shown in an epoch.
const CASE_COPIES: usize = 8;

pub fn fit(data: &TrainingData, trainer: &mut Trainer) -> Result<Fitted> {
    let &TrainingData {
        records,
        settings,
        training,
        inputs,
        ..
    } = data;
    let (is_ood, is_log) = (
        settings.architecture == Architecture::Ood,
        plant::is_log(records),
    );
    let layout = inputs
        .start
        .as_ref()
        .map_or(start::layout(settings, is_log), |bundle| {
            bundle.model.config.layout()
        });
    let seed = training.seed.into();
    let is_grafted = records
        .iter()
        .any(|record| record.origin.is_some() && record.is_malicious());
    let grafts = match &data.payloads {
        Some(payloads) if !is_grafted || !training.graft.is_empty() => {
            plant::graft_anywhere(records, payloads, None, seed)
        }
        None if is_log && !is_ood => plant::graft_live_fields(records, seed),
        _ => Vec::new(),
    };
    let shown: Vec<&Record> = records.iter().copied().chain(&grafts).collect();
    // What is normal depends on how often it happens, and what is an attack does not.
    let mut examples = if is_ood {
        examples::all(&shown, layout)
    } else {
        examples::with_few_repeats(&shown, layout)
    };
    let cases = records.iter().filter(|record| record.case.is_some());
    examples
        .extend(cases.flat_map(|case| (1..CASE_COPIES).map(move |_| Example::new(case, layout))));
    let known = examples
        .iter()
        .filter(|example| !(is_ood && example.record.is_malicious()));
    let readings: Vec<_> = known.map(|example| &example.reading).collect();
    let start = match &inputs.start {
        Some(bundle) => Start::from_bundle(bundle),
        None => Start::new(settings, layout, &readings)?,
    };
    if start.config.pooling() == Pooling::Max && !is_ood {
        examples::localise(&mut examples, &plant::profile_of(records));
    }
    if let Some(teacher) = &inputs.teacher {
        examples::distil(teacher, &mut examples)?;
    }

    let recipe = Recipe::new(settings.preset, start.pretrained_width, training);
    let load = |trainer: &Trainer, given: Tensors| {
        Model::load(
            start.config.clone(),
            start.tokenizers.clone(),
            trainer.weights(given),
        )
    };
    let mut given = start.weights.clone();
    if let Config::Roberta { encoder } | Config::Ood { encoder, .. } = &start.config {
        let corpus = start.normal_corpus(*encoder, &examples)?;
        let mut language = corpus.train_language_model(trainer, given, recipe)?;
        if let Config::Ood { score, .. } = start.config {
            if score == OodScore::MaxSoftmax {
                language = corpus.train_discriminator(trainer, language.0, recipe)?;
            }
            return Ok((load(trainer, language.0)?, language.1, start.inputs));
        }
        given = language.0;
    }
    let model = load(trainer, given)?;
    let objective = Supervised::new(&model, &examples, data.validation);
    let objective = if recipe.follows_paper {
        objective
    } else {
        objective.with_noise()
    };
    let epochs = trainer.fit("training", &model.weights, recipe, &objective)?;
    Ok((model, epochs, start.inputs))
}
