//! Training on single pieces, for a model whose most suspicious piece decides.

use anyhow::Result;

use super::plan;
use super::pools::Pools;
use super::prefilter::Distillation;
use super::sampler::{self, Sampler};
use super::{Fitted, Objective, Recipe, Start, Trainer, TrainingData};
use crate::dataset::Record;
use crate::eval::{self, threshold::EVEN_ODDS};
use crate::model::{Layout, Model, Reader};
use crate::plant::Planter;
use crate::profile::{Route, SyntaxFields, SyntaxTally};
use crate::request::digest;

/// Planted pairs that a new vocabulary is learned from, beside the site's own pieces.
const PAIRS_FOR_VOCABULARY: usize = 30_000;

/// Short further phases, while a case is not right by this many logits.
const MOST_CORRECTIONS: usize = 3;
const SETTLED_MARGIN: f32 = 0.25;

pub fn fit(data: &TrainingData, trainer: &mut Trainer) -> Result<Fitted> {
    let &TrainingData {
        records,
        settings,
        training,
        inputs,
        ..
    } = data;
    let syntax_fields = match (&inputs.start, &data.payloads) {
        (Some(bundle), Some(_)) => syntax_fields(&bundle.model, records)?,
        (Some(bundle), None) => bundle.model.reader.syntax_fields.clone(),
        (None, _) => SyntaxFields::default(),
    };
    let reader = Reader {
        layout: Layout::Set,
        syntax_fields,
        prefilter: None,
    };
    let (pools, site) = Pools::gather(records, &reader, super::fetch::channels(settings));
    let planter = match &data.payloads {
        Some(payloads) => Planter::new(site, payloads.clone()),
        None => Planter::of_labelled_set(site, records),
    };
    let start = if let Some(bundle) = &inputs.start {
        Start::from_bundle(bundle)
    } else {
        let pairs = if data.payloads.is_some() {
            PAIRS_FOR_VOCABULARY
        } else {
            0
        };
        let generated = sampler::planted_pairs(&planter, &reader, training.seed, pairs);
        let readings: Vec<_> = pools.with_repeats().chain(&generated).collect();
        Start::new(settings, reader.layout, &readings)?
    };
    let model = Model::load(
        start.config,
        start.tokenizers,
        trainer.weights(start.weights),
    )?
    .with_reader(reader);
    let plan = match (&data.payloads, &inputs.start) {
        (None, _) => plan::LABELLED_SET,
        (Some(_), Some(_)) => plan::FINE_TUNING,
        (Some(_), None) => plan::FROM_NOTHING,
    };
    let recipe =
        Recipe::new(settings.preset, start.pretrained_width, training).for_pieces(&plan, training);
    let sampler = Sampler::new(
        &model,
        &pools,
        &planter,
        &plan,
        data.validation,
        training.seed,
    );
    let mut epochs = trainer.fit("training", &model.weights, recipe, &sampler)?;
    // The gate asks for every case. A resumed run skips ahead, since its weights are not loaded yet.
    for _ in 0..MOST_CORRECTIONS {
        if !trainer.has_yet_to_resume() && sampler.unlearned_cases(SETTLED_MARGIN)?.is_empty() {
            break;
        }
        epochs.extend(trainer.fit(
            "learning the cases",
            &model.weights,
            recipe.for_correction(),
            &sampler,
        )?);
    }
    // In a labelled set anything new may be an attack, which no table of n-grams can tell.
    if data.payloads.is_none() {
        return Ok((model, epochs, start.inputs));
    }
    let base = inputs
        .start
        .as_ref()
        .and_then(|bundle| bundle.model.reader.prefilter.as_ref());
    let distillation = Distillation {
        model: &model,
        pools: &pools,
        planter: &planter,
        base,
        seed: training.seed,
        progress: trainer.progress,
    };
    let shown = sampler.rows() * recipe.epochs(sampler.rows().div_ceil(recipe.batch));
    let reader = Reader {
        prefilter: distillation.run(shown)?,
        ..model.reader.clone()
    };
    Ok((model.with_reader(reader), epochs, start.inputs))
}

/// The model's own syntax fields, and those in which it flags much of the site's traffic.
fn syntax_fields(model: &Model, records: &[&Record]) -> Result<SyntaxFields> {
    let traffic: Vec<_> = records
        .iter()
        .copied()
        .filter(|record| record.is_traffic())
        .collect();
    let mut tally = SyntaxTally::default();
    eval::for_each_score(model, &traffic, |_, request, score| {
        let route = Route::of(&request.parsed);
        for (parameter, logit) in request
            .parsed
            .parameters
            .iter()
            .zip(score.logits_of_parts().skip(1))
        {
            tally.add(
                route.field(parameter),
                digest([parameter.value.as_str()]),
                EVEN_ODDS.flags(logit),
            );
        }
        Ok(())
    })?;
    let mut fields = model.reader.syntax_fields.clone();
    tally.add_to(&mut fields);
    Ok(fields)
}
