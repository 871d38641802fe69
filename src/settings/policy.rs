//! What a detector does with its verdicts.

use std::net::IpAddr;
use std::str::FromStr;

use clap::Args;
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Exclusion, Limits, ModeRule};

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
    /// Under Enforce, the mode for parts of the site. The rule with the longest path decides, and
    /// any doubt gives Enforce.
    #[arg(long = "mode-for", value_name = "[HOST]PATH=MODE")]
    #[schemars(length(max = 256))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modes: Vec<ModeRule>,
    /// Addresses or ranges whose requests are not judged, such as those of your own scanners.
    #[arg(long = "exempt", value_name = "ADDRESS[/BITS]")]
    #[schemars(
        length(max = 256),
        with = "Vec<String>",
        inner(
            length(max = 49),
            regex(pattern = "^[0-9A-Fa-f]*[.:][0-9A-Fa-f.:]+(/[0-9]{1,3})?$")
        )
    )]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exempt_addresses: Vec<Network>,
    /// How much of one request is read.
    #[command(flatten)]
    pub limits: Limits,
}

/// An address, or a range in CIDR notation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Network(pub IpNet);

impl FromStr for Network {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let network = text
            .parse::<IpAddr>()
            .map(IpNet::from)
            .or_else(|_| text.parse());
        network
            .map(Self)
            .map_err(|_| "give an address or a range, as in 192.0.2.7 or 2001:db8::/48")
    }
}

impl TryFrom<String> for Network {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Network> for String {
    fn from(network: Network) -> Self {
        network.0.to_string()
    }
}

/// What proxies tell the detector, and what they are told of requests that it cannot see whole.
#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// Paths, with all below them, whose requests stream: the proxy sends no body for them, and only
    /// their URL and headers are judged.
    #[arg(long = "streamed", value_name = "PATH", value_parser = path)]
    #[schemars(length(max = 64), inner(length(max = 512), regex(pattern = "^/")))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub streamed_paths: Vec<String>,
    /// A header that your proxy always sets, or adds to, with the client's address, such as
    /// `x-forwarded-for`. Its last entry counts. Without one, only Envoy over gRPC gives an address.
    #[arg(long, value_name = "NAME")]
    #[schemars(length(min = 1, max = 128))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_header: Option<String>,
}

fn path(text: &str) -> Result<String, &'static str> {
    Exclusion::PATH
        .allows(text)
        .then(|| text.into())
        .ok_or(Exclusion::PATH.message)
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
            .chain(self.modes.iter().map(|rule| format!("--mode-for={rule}")))
            .chain(
                self.exempt_addresses
                    .iter()
                    .map(|network| format!("--exempt={}", network.0)),
            )
            .chain(self.limits.arguments())
            .collect()
    }
}

impl ProxySettings {
    /// The flags that give these settings.
    pub fn arguments(&self) -> Vec<String> {
        let flags = [
            ("--allow-unread", self.allow_unread),
            ("--allow-bodyless", self.allow_bodyless),
        ];
        flags
            .into_iter()
            .filter(|&(_, is_set)| is_set)
            .map(|(flag, _)| flag.into())
            .chain(
                self.streamed_paths
                    .iter()
                    .map(|path| format!("--streamed={path}")),
            )
            .chain(
                self.address_header
                    .iter()
                    .map(|name| format!("--address-header={name}")),
            )
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::settings::Sampling;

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
            "modes": [{"mode": "Monitor"}, {"path": "/a=b", "host": "shop", "mode": "Enforce"}],
            "exemptAddresses": ["192.0.2.7", "2001:db8::/48"],
            "limits": {"maxTextBytes": 1, "maxBodyBytes": 2, "maxParameters": 3, "maxDepth": 4, "maxDecodingRounds": 5}}"#;
        let sampling = Sampling {
            url: "s3://b/live".into(),
            rate: 0.5,
        };
        let proxies = ProxySettings {
            allow_unread: true,
            allow_bodyless: true,
            streamed_paths: vec!["/chat".into()],
            address_header: Some("x-real-ip".into()),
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
