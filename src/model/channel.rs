//! The two inputs of WADBERT, each with an encoder of its own.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    Url,
    Payload,
}

impl Channel {
    /// The prefix of its weights' names.
    pub fn name(self) -> &'static str {
        match self {
            Self::Url => "url",
            Self::Payload => "payload",
        }
    }
}
