//! WADBERT against an independent implementation. `benches/pytorch/fixture.py` made the fixture.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Example, Objective, Supervised};
use crate::dataset::{Label, Record};
use crate::model::{Channel, Config, Model, Tokenizer};
use crate::nn::{self, AdamW, Device, Tape, Tensor, Tensors, Weights};
use crate::request::Request;

#[derive(Deserialize)]
struct Fixture {
    vocabulary: Vec<String>,
    requests: Vec<(String, Vec<String>, bool)>,
    rate: f32,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    config: Config,
    scores: Vec<f32>,
    gradients: BTreeMap<String, Vec<f32>>,
    losses: Vec<f32>,
}

fn formula(name: &str, like: &Tensor) -> Tensor {
    let phase: u32 = (1..)
        .zip(name.bytes())
        .map(|(place, byte)| place * u32::from(byte))
        .sum();
    let value = |index: f64| {
        0.25 * (0.37 * index * index + f64::from(phase)).sin()
            + f64::from(name.ends_with("norm.weight"))
    };
    let values = (0..like.elem_count()).map(|index| value(index as f64) as f32);
    Tensor::from_vec(values.collect(), like.shape(), &Device::Cpu).unwrap()
}

fn model_of(config: Config, vocabulary: &[String]) -> Model {
    let tokenizer = Tokenizer::from_vocabulary(&vocabulary.join("\n")).unwrap();
    let tokenizers = [Channel::Url, Channel::Payload].map(|channel| (channel, tokenizer.clone()));
    let weights = Weights::trainable(Tensors::default(), nn::random(0, 0), &Device::Cpu);
    let model = Model::load(config, tokenizers.into(), weights).unwrap();
    let values = model
        .weights
        .0
        .iter()
        .map(|(name, weight)| (name.clone(), formula(name, weight)));
    model.weights.restore(&Tensors(values.collect())).unwrap();
    model
}

#[track_caller]
fn assert_close(what: &str, ours: f32, theirs: f32) {
    assert!(
        (ours - theirs).abs() <= 2e-6 + 5e-4 * theirs.abs(),
        "{what}: {ours}, but PyTorch has {theirs}"
    );
}

#[test]
fn scores_gradients_and_steps_match_pytorch() {
    let fixture: Fixture =
        serde_json::from_str(include_str!("../../tests/fixtures/pytorch.json")).unwrap();
    let records = fixture.requests.iter().map(|(path, fields, malicious)| {
        let request = Request::new("GET", format!("{path}?{}", fields.join("&")));
        Record::labelled(
            request,
            if *malicious {
                Label::Malicious
            } else {
                Label::Benign
            },
        )
    });
    let records: Vec<Record> = records.collect();
    assert_eq!(fixture.cases.len(), 2);
    for case in fixture.cases {
        let model = model_of(case.config, &fixture.vocabulary);
        let examples: Vec<Example> = records
            .iter()
            .map(|record| Example::new(record, model.config.layout()))
            .collect();
        let readings: Vec<_> = examples.iter().map(|example| &example.reading).collect();
        for (ours, theirs) in model
            .score(&readings, None)
            .unwrap()
            .into_iter()
            .zip(case.scores)
        {
            assert_close("score", ours.probability, theirs);
        }

        let objective = Supervised::new(&model, &examples, &[]);
        let differentiate = || {
            let mut tape = Tape::learning(0.0, nn::random(0, 0));
            let (logits, losses) = objective
                .losses(&mut tape, &[0, 1, 2, 3], &mut nn::random(0, 0))
                .unwrap();
            tape.backward(&logits, &losses).unwrap()
        };
        let mut gradients = differentiate().1;
        assert!(model.weights.0.keys().eq(case.gradients.keys()));
        for (name, weight) in &model.weights.0 {
            let gradient = gradients.take(weight).unwrap();
            assert!(
                gradient
                    .abs()
                    .unwrap()
                    .sum_all()
                    .unwrap()
                    .to_scalar::<f32>()
                    .unwrap()
                    > 0.0,
                "{name} gets no gradient"
            );
            for (probe, &theirs) in case.gradients[name].iter().enumerate() {
                let product = (&gradient * formula(&probe.to_string(), weight))
                    .unwrap()
                    .sum_all()
                    .unwrap();
                assert_close(name, product.to_scalar().unwrap(), theirs);
            }
        }

        let optimizer = AdamW::new(&model.weights).unwrap();
        for (step, theirs) in case.losses.into_iter().enumerate() {
            let (loss, gradients) = differentiate();
            assert_close("loss", loss.to_vec1().unwrap()[0], theirs);
            optimizer.step(step, fixture.rate, gradients).unwrap();
        }
    }
}
