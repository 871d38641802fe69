use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How to train a model. What is left out follows the preset and the amount of data.
#[derive(Args, Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TrainingSettings {
    /// Rounds of training. By default, more for little data and fewer for much.
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epochs: Option<u32>,
    /// Examples in each step. The default is 64 pieces, or 32 requests for a model that reads them whole.
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_size: Option<u32>,
    /// The highest learning rate, reached after the warm-up.
    #[arg(long)]
    #[schemars(range(min = 0.0, max = 1.0))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learning_rate: Option<f64>,
    /// Seeds the first weights, the order of the rows and dropout.
    #[arg(long, default_value_t)]
    pub seed: u32,
    /// The fraction of ordinary requests that may be flagged: by default 0.001, and 0.02 for Ood. It
    /// can raise the threshold, but not lower it under a safe floor.
    #[arg(long)]
    #[schemars(range(min = 0.0, max = 1.0))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_false_positive_rate: Option<f64>,
    /// A trained bundle, as a folder or a store URL, whose scores this model learns beside the labels.
    #[arg(long)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub teacher: Option<String>,
    /// What training starts from: a bundle's folder or store URL, `builtin`, or `none` for random
    /// weights. By default `builtin`, if the model has the default architecture.
    #[arg(long, value_name = "MODEL")]
    #[schemars(length(max = 1024))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Labelled requests whose attack values are planted beside Parapet's own.
    #[arg(long, value_name = "DATA")]
    #[schemars(length(max = 16), inner(length(max = 1024)))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub graft: Vec<String>,
}
