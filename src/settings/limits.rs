//! How much of one request is read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Bounds on the work that one request can cause. A request that passes one is reported as not
/// wholly judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Bytes of text in the URL, headers and body together. Uploaded files do not count.
    #[arg(long, default_value_t = Self::default().max_text_bytes)]
    pub max_text_bytes: usize,
    /// Bytes of a body that holds uploaded files.
    #[arg(long, default_value_t = Self::default().max_body_bytes)]
    pub max_body_bytes: usize,
    /// Query, body, cookie and header parameters together.
    #[arg(long, default_value_t = Self::default().max_parameters)]
    pub max_parameters: usize,
    /// Levels of nesting in a JSON or XML document.
    #[arg(long, default_value_t = Self::default().max_depth)]
    pub max_depth: usize,
    /// Layers of percent-encoding, HTML entities, base64 and JSON around one value.
    #[arg(long, default_value_t = Self::default().max_decoding_rounds)]
    pub max_decoding_rounds: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_text_bytes: 256 << 10,
            max_body_bytes: 64 << 20,
            max_parameters: 8192,
            max_depth: 64,
            max_decoding_rounds: 16,
        }
    }
}

impl Limits {
    /// The flags for the limits that are not the defaults.
    pub(super) fn arguments(self) -> impl Iterator<Item = String> {
        let flags = |limits: Self| {
            [
                ("text-bytes", limits.max_text_bytes),
                ("body-bytes", limits.max_body_bytes),
                ("parameters", limits.max_parameters),
                ("depth", limits.max_depth),
                ("decoding-rounds", limits.max_decoding_rounds),
            ]
        };
        let changed = flags(self)
            .into_iter()
            .filter(move |flag| !flags(Self::default()).contains(flag));
        changed.map(|(name, limit)| format!("--max-{name}={limit}"))
    }
}
