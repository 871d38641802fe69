//! How attack values are planted in benign requests.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Grafting plants attack values, and harmless values in the same places, in benign requests.
#[derive(clap::Args, Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GraftSettings {
    /// Where values come from besides the data's own attacks: `builtin` for Parapet's own set, or
    /// the URL of labelled requests.
    #[arg(long = "graft", value_name = "DATA")]
    #[schemars(length(max = 16), inner(length(max = 1024)))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub donors: Vec<String>,
    /// How many attacks to plant in the training part, each with a harmless twin; 0 turns grafting
    /// off. By default 20,000 with donors, and otherwise 20 for each training row, up to 4,000.
    #[arg(long = "graft-pairs", value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pairs: Option<u32>,
}
