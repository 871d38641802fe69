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
    /// Read only the requests of this last stretch of time, such as `14d` or `36h`. A request
    /// whose log gives no time has that of its file.
    #[arg(long, value_name = "AGE")]
    #[schemars(
        with = "Option<String>",
        length(max = 6),
        regex(pattern = "^[1-9][0-9]{0,4}[dh]$")
    )]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    /// Of more requests than this with one label, a sample is kept; 100,000 by default. It may hold
    /// 1 KB for each.
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1000..))]
    #[schemars(range(min = 1000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample_size: Option<u32>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Window {
    hours: u32,
}

impl Window {
    /// In seconds since 1970. It moves once an hour, so that a quick refresh finds nothing changed.
    pub fn start(self, now: jiff::Timestamp) -> i64 {
        (now.as_second() / 3600 - i64::from(self.hours)) * 3600
    }
}

impl FromStr for Window {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let count = |unit| {
            text.strip_suffix(unit)?
                .parse::<u32>()
                .ok()
                .filter(|&count| count > 0)
        };
        let hours = count('d')
            .and_then(|days| days.checked_mul(24))
            .or_else(|| count('h'));
        hours
            .map(|hours| Self { hours })
            .ok_or("give days or hours, such as 14d or 36h")
    }
}

impl TryFrom<String> for Window {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Window> for String {
    fn from(window: Window) -> Self {
        format!("{}h", window.hours)
    }
}

/// The column of a table, or key of a JSON log, that holds one field of a request.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct ColumnMapping {
    /// `method`, `url`, `query`, `body`, `headers`, `label`, `attack`, `status`, `time`, `client`,
    /// `header:` and a name, or `ignore`.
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
