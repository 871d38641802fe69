//! What a detector does with its verdicts.

use clap::{Args, ValueEnum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Exclusion, Limits};

/// Whether proxies are told to block.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum,
)]
pub enum Mode {
    /// Log and count attacks, but allow every request.
    #[default]
    Monitor,
    /// Block attacks.
    Enforce,
}

/// What is judged and what counts as an attack. None of it needs a new model.
#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[command(next_help_heading = "Policy")]
pub struct Policy {
    /// The lowest score that counts as an attack. By default, the one chosen in training.
    #[arg(long, value_parser = fraction)]
    #[schemars(range(min = 0.0, max = 1.0))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    /// Paths and parameters that are not judged.
    #[arg(long = "exclude", value_name = "[METHODS ][HOST]PATH[?PARAMETER]")]
    #[schemars(length(max = 256))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclusions: Vec<Exclusion>,
    /// How much of one request is read.
    #[command(flatten)]
    pub limits: Limits,
}

/// What proxies are told about requests that the detector cannot see whole.
#[derive(Args, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[command(next_help_heading = "Proxies")]
pub struct ProxySettings {
    /// Under Enforce, allow a request that passes a limit or whose body came only in part, if the
    /// part that was read is harmless. By default it is blocked.
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_unread: bool,
    /// Answer proxies that send no body: Caddy, nginx's `auth_request`, and Envoy over gRPC without
    /// `with_request_body`. Attacks in bodies then go unseen.
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_bodyless: bool,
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

pub fn fraction(text: &str) -> Result<f64, &'static str> {
    let number = text
        .parse()
        .ok()
        .filter(|number| (0.0..=1.0).contains(number));
    number.ok_or("give a number from 0 to 1")
}

impl Policy {
    /// The flags that give this policy.
    pub fn arguments(&self) -> Vec<String> {
        let threshold = self
            .threshold
            .map(|threshold| format!("--threshold={threshold}"));
        let exclusions = self
            .exclusions
            .iter()
            .map(|exclusion| format!("--exclude={exclusion}"));
        threshold
            .into_iter()
            .chain(exclusions)
            .chain(self.limits.arguments())
            .collect()
    }
}

impl ProxySettings {
    /// The flags that give these settings.
    pub fn arguments(self) -> Vec<String> {
        let flags = [
            ("--allow-unread", self.allow_unread),
            ("--allow-bodyless", self.allow_bodyless),
        ];
        flags
            .into_iter()
            .filter(|&(_, is_set)| is_set)
            .map(|(flag, _)| flag.into())
            .collect()
    }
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

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Debug, Parser, PartialEq)]
    struct Flags {
        #[command(flatten)]
        policy: Policy,
        #[command(flatten)]
        proxies: ProxySettings,
        #[command(flatten)]
        sampling: Option<Sampling>,
    }

    #[test]
    fn settings_survive_the_command_line() {
        let policy = r#"{"threshold": 0.25, "exclusions": [{"path": "/a"}, {"path": "/", "parameter": "cookie:b"},
            {"path": "/t/*/c", "parameter": "d e.*", "host": "*.example:8443", "methods": ["POST", "PUT"]}],
            "limits": {"maxTextBytes": 1, "maxBodyBytes": 2, "maxParameters": 3, "maxDepth": 4, "maxDecodingRounds": 5}}"#;
        let sampling = Sampling {
            url: "s3://b/live".into(),
            rate: 0.5,
        };
        let proxies = ProxySettings {
            allow_unread: true,
            allow_bodyless: true,
        };
        let policy: Policy = serde_json::from_str(policy).unwrap();
        let line = [
            vec!["serve".into()],
            policy.arguments(),
            proxies.arguments(),
            sampling.arguments(),
        ];
        assert_eq!(
            Flags::parse_from(line.concat()),
            Flags {
                policy,
                proxies,
                sampling: Some(sampling)
            }
        );

        let defaults = Flags::parse_from(["serve"]);
        assert!(defaults.sampling.is_none() && defaults.policy.arguments().is_empty());
    }
}
