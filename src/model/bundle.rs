//! A trained model with all that is needed to serve it and to say where it came from.

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Config, Metrics, Model, Prefilter, Reader, Threshold};
use crate::nn::{Device, Tensors, Weights};
use crate::profile::SyntaxFields;
use crate::settings::{Architecture, ModelSettings, Pooling, TrainingSettings};
use crate::store::Files;

/// Raised whenever stored weights would score differently, which includes a change to the pieces.
/// Format 1 has no syntax fields, no first stage and no threshold on logits.
const FORMAT_VERSION: u32 = 2;
const DESCRIPTION: &str = "bundle.json";
const PREFILTER: &str = "prefilter.bin";
const TOKENIZERS: &str = "tokenizers.json";
const WEIGHTS: &str = "model.safetensors";

pub struct Bundle {
    pub model: Model,
    pub threshold: Threshold,
    pub metrics: BundleMetrics,
    pub lineage: Lineage,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct BundleMetrics {
    pub validation: Metrics,
    pub test: Option<Metrics>,
    /// Whether some of the attacks behind these figures were generated.
    pub synthetic: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calibration: Option<Calibration>,
}

impl BundleMetrics {
    /// The largest share of ordinary requests that the model should flag: its budget, or more if
    /// the held-back requests could not vouch for that.
    pub fn promised_rate(&self) -> f64 {
        self.calibration
            .map_or(self.validation.false_positive_rate, |calibration| {
                calibration.budget.max(calibration.upper_bound)
            })
    }
}

/// How a threshold came from real benign requests that were held back.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Calibration {
    /// The fraction of ordinary requests that may be flagged.
    pub budget: f64,
    pub requests: u64,
    pub flagged: u64,
    /// The true fraction is at most this, with 95% confidence.
    pub upper_bound: f64,
    pub basis: Basis,
}

/// What decided a threshold.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Basis {
    /// The requests gave no reason to go above the lowest safe threshold.
    Floor,
    Budget,
    /// Keeping to the budget would have let too many attacks pass.
    Recall,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Lineage {
    pub parapet_version: String,
    pub model: ModelSettings,
    pub training: TrainingSettings,
    pub training_rows: u64,
    /// The digests of what it was made from, by role.
    pub inputs: std::collections::BTreeMap<String, String>,
    pub epochs: Vec<Epoch>,
}

/// In `f32`, which comes back from a checkpoint's JSON to the bit.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Epoch {
    pub loss: f32,
    pub validation_f1: Option<f32>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Description {
    format_version: u32,
    config: Config,
    threshold: f32,
    /// Decides, where it is given. The probability above is then for people to read.
    threshold_logit: Option<Threshold>,
    #[serde(default, skip_serializing_if = "SyntaxFields::is_empty")]
    syntax_fields: SyntaxFields,
    #[serde(skip_serializing_if = "Option::is_none")]
    prefilter_cutoffs: Option<[i32; 2]>,
    metrics: BundleMetrics,
    lineage: Lineage,
}

impl Bundle {
    pub fn to_files(&self) -> Result<Files> {
        let prefilter = self.model.reader.prefilter.as_ref();
        let description = Description {
            format_version: FORMAT_VERSION,
            config: self.model.config.clone(),
            threshold: self.threshold.probability(),
            threshold_logit: Some(self.threshold),
            syntax_fields: self.model.reader.syntax_fields.clone(),
            prefilter_cutoffs: prefilter.map(|prefilter| prefilter.cutoffs),
            metrics: self.metrics.clone(),
            lineage: self.lineage.clone(),
        };
        let files = [
            (DESCRIPTION, serde_json::to_vec_pretty(&description)?),
            (TOKENIZERS, serde_json::to_vec(&self.model.tokenizers)?),
            (WEIGHTS, self.model.weights.to_safetensors()?),
        ];
        Ok(files
            .into_iter()
            .chain(prefilter.map(|prefilter| (PREFILTER, prefilter.to_bytes())))
            .map(|(name, content)| (name.to_owned(), content.into()))
            .collect())
    }

    pub fn from_files(files: &Files, device: &Device) -> Result<Self> {
        let Description {
            config,
            threshold,
            threshold_logit,
            syntax_fields,
            prefilter_cutoffs,
            metrics,
            lineage,
            ..
        } = Self::describe(files)?;
        let weights = weights_file(files, WEIGHTS)?;
        let names: Vec<_> = weights.0.keys().cloned().collect();
        let model = Model::load(
            config,
            json_file(files, TOKENIZERS)?,
            Weights::frozen(weights, device),
        )?;
        if let Some(name) = names
            .iter()
            .find(|name| !model.weights.0.contains_key(*name))
        {
            bail!("{DESCRIPTION} describes a model that has no use for the weight {name}");
        }
        // Past 1, nothing is ever flagged.
        ensure!(
            (0.0..=1.0_f32.next_up()).contains(&threshold),
            "the threshold {threshold} is not from 0 to 1"
        );
        model.check()?;
        let prefilter = prefilter_cutoffs
            .map(|cutoffs| Prefilter::from_bytes(file(files, PREFILTER)?, cutoffs));
        let reader = Reader {
            layout: model.reader.layout,
            syntax_fields,
            prefilter: prefilter.transpose()?,
        };
        ensure!(
            reader.prefilter.is_none() || model.config.pooling() == Pooling::Max,
            "only a model with max pooling can have a first stage"
        );
        Ok(Self {
            model: model.with_reader(reader),
            threshold: threshold_logit.unwrap_or_else(|| Threshold::from_probability(threshold)),
            metrics,
            lineage,
        })
    }

    /// Refuses files that are more than a bundle of a known format. A damaged one may be replaced.
    pub fn check_replaceable(files: &Files) -> Result<()> {
        ensure!(
            files
                .keys()
                .filter(|name| *name != PREFILTER)
                .eq([DESCRIPTION, WEIGHTS, TOKENIZERS]),
            "it is another kind of artifact"
        );
        let description = json_file::<serde_json::Value>(files, DESCRIPTION);
        description.map_or(Ok(()), |description| check_version(&description))
    }

    /// Why the model is of no use, if it tells held-back requests apart no better than chance.
    pub fn check_learned(
        metrics: &BundleMetrics,
        architecture: Architecture,
    ) -> Result<(), String> {
        let Metrics {
            mcc,
            rows,
            f1,
            false_positive_rate,
            ..
        } = metrics.validation;
        // Ood learns from no attacks, so missing some says little about it.
        let has_learned = if architecture == Architecture::Ood {
            false_positive_rate < 1.0
        } else {
            metrics.validation.is_better_than_chance()
        };
        has_learned.ok_or_else(|| {
            format!(
                "the model has learned nothing: on {rows} held-back requests it does no better than chance \
                 (F1 {f1:.2}, MCC {mcc:.2}). Check the labels, or train for longer"
            )
        })
    }

    /// The figures and lineage of a stored bundle, whose weights are not loaded.
    pub fn facts(files: &Files) -> Result<(BundleMetrics, Lineage)> {
        Self::describe(files).map(|description| (description.metrics, description.lineage))
    }

    fn describe(files: &Files) -> Result<Description> {
        check_version(&json_file(files, DESCRIPTION)?)?;
        json_file(files, DESCRIPTION)
    }
}

fn check_version(description: &serde_json::Value) -> Result<()> {
    let version = &description["formatVersion"];
    ensure!(
        (1..=FORMAT_VERSION).any(|known| *version == known),
        "the bundle has format {version}, and this release reads up to {FORMAT_VERSION}: upgrade Parapet"
    );
    Ok(())
}

fn file<'a>(files: &'a Files, name: &str) -> Result<&'a [u8]> {
    Ok(files
        .get(name)
        .with_context(|| format!("this is another kind of artifact: it has no {name}"))?)
}

pub fn json_file<T: DeserializeOwned>(files: &Files, name: &'static str) -> Result<T> {
    serde_json::from_slice(file(files, name)?).context(name)
}

pub fn weights_file(files: &Files, name: &'static str) -> Result<Tensors> {
    Tensors::from_safetensors(file(files, name)?).context(name)
}
