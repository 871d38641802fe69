//! How a source of traffic is read.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What is done to requests before they are stored or learned from.
#[derive(
    clap::Args, Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize,
)]
#[serde(default, rename_all = "camelCase")]
pub struct Screening {
    /// Keep passwords, tokens and session cookies as they are, instead of replacing them with
    /// stand-ins of the same shape.
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keep_secrets: bool,
    /// Keep requests that look like attacks in a source that is labelled benign as a whole, instead
    /// of setting them aside.
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keep_suspects: bool,
}

/// The column of a table, or key of a JSON log, that holds one field of a request.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct ColumnMapping {
    /// `method`, `url`, `query`, `body`, `headers`, `label`, `attack`, `status`, or `header:` and a name.
    #[schemars(length(max = 128))]
    pub field: String,
    /// The column's name. Nested keys are joined with dots.
    #[schemars(length(max = 256))]
    pub column: String,
}

impl FromStr for ColumnMapping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (field, column) = text
            .split_once('=')
            .ok_or("write FIELD=COLUMN, such as url=Page")?;
        Ok(Self {
            field: field.into(),
            column: column.into(),
        })
    }
}
