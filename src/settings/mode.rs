//! Where a detector blocks, and where it only watches.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Exclusion;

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

/// The mode for one part of a site.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ModeRule {
    /// A path with everything below it, written as in an exclusion. By default, every path.
    #[schemars(length(max = 512), transform = &Exclusion::PATH)]
    #[serde(default = "root")]
    pub path: String,
    /// Only on this host, written as in an exclusion.
    #[schemars(length(max = 253), transform = &Exclusion::HOST)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The mode there.
    pub mode: Mode,
}

fn root() -> String {
    "/".into()
}

/// `[HOST]PATH=MODE`
impl FromStr for ModeRule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXAMPLES: &str =
            "give a place and a mode, as in /admin=enforce or blog.example/=monitor";
        let (place, mode) = text.rsplit_once('=').ok_or(EXAMPLES)?;
        let mode = <Mode as ValueEnum>::from_str(mode, true).map_err(|_| EXAMPLES)?;
        let Exclusion {
            path,
            host,
            parameter,
            methods,
        } = place.parse()?;
        (parameter.is_none() && methods.is_empty()).ok_or(EXAMPLES)?;
        Ok(Self { path, host, mode })
    }
}

impl fmt::Display for ModeRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = Exclusion {
            path: self.path.clone(),
            host: self.host.clone(),
            parameter: None,
            methods: Vec::new(),
        };
        write!(formatter, "{place}={:?}", self.mode)
    }
}
