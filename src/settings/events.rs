//! What a detector stores of the traffic that it sees.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fraction;

/// Storing each flagged or unread request, with stand-ins for its secrets, for `parapet review`.
#[derive(Args, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[command(next_help_heading = "Events")]
pub struct EventSettings {
    /// The folder that gets them. The detector must be allowed to write there.
    #[arg(
        id = "events_to",
        long = "events-to",
        value_name = "DIR",
        required = false
    )]
    #[schemars(length(max = 1024))]
    pub url: String,
    /// Store each client's address too, where the proxy gives it.
    #[arg(long = "events-with-address", requires = "events_to")]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub with_address: bool,
}

impl EventSettings {
    /// The flags that give these settings.
    pub fn arguments(&self) -> Vec<String> {
        let address = self.with_address.then(|| "--events-with-address".into());
        std::iter::once(format!("--events-to={}", self.url))
            .chain(address)
            .collect()
    }
}

/// Keeping a share of the requests that proxies ask about, with stand-ins for their secrets.
#[derive(Args, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[command(next_help_heading = "Sampling")]
pub struct Sampling {
    /// The folder that gets them, under `passed/` and `flagged/`. The detector must be allowed to
    /// write there.
    #[arg(long = "sample-to", value_name = "DIR", required = false)]
    #[schemars(length(max = 1024))]
    pub url: String,
    /// The share of requests to keep.
    #[arg(long = "sample-rate", default_value_t = default_rate(), value_parser = fraction, requires = "url")]
    #[schemars(range(min = 0.0, max = 1.0))]
    #[serde(default = "default_rate")]
    pub rate: f64,
}

fn default_rate() -> f64 {
    0.01
}

impl Sampling {
    /// The flags that give these settings.
    pub fn arguments(&self) -> Vec<String> {
        vec![
            format!("--sample-to={}", self.url),
            format!("--sample-rate={}", self.rate),
        ]
    }
}
