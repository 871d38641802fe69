use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GraftSettings, Preset};

/// How to make new training requests.
#[derive(Args, Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AugmentationSettings {
    /// The size of the generator and the discriminator.
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub preset: Preset,
    /// A pretrained BERT or `RoBERTa` to start both from, as a hub name, a folder or a store URL.
    #[arg(long)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoder: Option<String>,
    /// Passes over the training part for each of the two. By default, more for little data and
    /// fewer for much.
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epochs: Option<u32>,
    /// Seeds training and generation.
    #[arg(long, default_value_t)]
    pub seed: u32,
    /// Whether GIAAD makes requests; true by default. Without it there is only grafting.
    #[arg(
        long = "no-giaad",
        num_args = 0,
        default_missing_value = "false",
        help = "Only graft, and leave GIAAD out"
    )]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub giaad: Option<bool>,
    /// Planting attack values in benign requests, beside GIAAD.
    #[command(flatten)]
    pub graft: GraftSettings,
}
