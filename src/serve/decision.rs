//! What a proxy is told.

use super::upload::Interruption;
use crate::detect::{Overloaded, Verdict};
use crate::settings::{Mode, ProxySettings};

/// The header of a 403 by which its event can be found.
pub const REQUEST_ID: &str = "x-request-id";

/// What became of a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    Benign,
    Malicious,
    /// Some of it was not read, and no attack was found in the rest.
    Unread,
    Excluded,
    Overloaded,
    Failed,
}

impl Finding {
    pub const ALL: [Self; 6] = [
        Self::Benign,
        Self::Malicious,
        Self::Unread,
        Self::Excluded,
        Self::Overloaded,
        Self::Failed,
    ];

    pub fn of(verdict: &Verdict) -> Self {
        match &verdict.reason {
            _ if verdict.malicious => Self::Malicious,
            _ if verdict.is_excluded() => Self::Excluded,
            Some(_) => Self::Unread,
            None => Self::Benign,
        }
    }

    pub fn of_error(error: &anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(Interruption::TooSlow | Interruption::TooLarge) => Self::Unread,
            Some(Interruption::Overloaded) => Self::Overloaded,
            _ if error.is::<Overloaded>() => Self::Overloaded,
            _ => Self::Failed,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Benign => "benign",
            Self::Malicious => "malicious",
            Self::Unread => "unread",
            Self::Excluded => "excluded",
            Self::Overloaded => "overloaded",
            Self::Failed => "failed",
        }
    }

    /// Whether it is logged, and stored as an event.
    pub fn is_noteworthy(self) -> bool {
        matches!(self, Self::Malicious | Self::Unread)
    }

    pub fn action(self, mode: Mode, proxies: &ProxySettings) -> Action {
        match self {
            _ if mode == Mode::Monitor => Action::Allow,
            Self::Benign | Self::Excluded => Action::Allow,
            Self::Unread if proxies.allow_unread => Action::Allow,
            Self::Malicious | Self::Unread => Action::Block,
            Self::Overloaded | Self::Failed => Action::Abstain,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Allow,
    Block,
    /// Report a failure, so that the proxy's own fail-open setting decides.
    Abstain,
}

pub struct Decision {
    pub finding: Finding,
    pub action: Action,
    /// Empty unless the request was flagged or unread.
    pub request_id: String,
    pub score: Option<f32>,
    /// Why some of the request was not read.
    pub reason: Option<String>,
    /// The bytes of files that were passed over.
    pub skipped: usize,
    /// Whether the body came to its end, so that its connection can bring another request.
    pub is_received: bool,
}

impl Decision {
    /// For the application. All are always given, so that they replace any that a client sent.
    pub fn headers(&self) -> [(&'static str, String); 3] {
        let score = self
            .score
            .map_or_else(|| "none".into(), |score| format!("{score:.4}"));
        // A dictionary, as in RFC 9651. No text of the request is in it.
        let reason = self
            .reason
            .iter()
            .map(|reason| format!("reason=\"{reason}\""));
        let skipped = (self.skipped > 0).then(|| format!("skipped={}", self.skipped));
        let unjudged = reason.chain(skipped).reduce(|a, b| format!("{a}, {b}"));
        [
            ("x-parapet-verdict", self.finding.name().into()),
            ("x-parapet-score", score),
            (
                "x-parapet-unjudged",
                unjudged.unwrap_or_else(|| "none".into()),
            ),
        ]
    }

    /// For a client that is turned away. It tells neither score nor parameter.
    pub fn refusal(&self) -> String {
        let id = &self.request_id;
        match (self.finding, &self.reason) {
            (Finding::Unread, Some(reason)) => format!("Blocked: {reason}.\nRequest id: {id}\n"),
            (Finding::Overloaded, _) => "The detector is overloaded.\n".into(),
            (Finding::Failed, _) => "The request could not be checked.\n".into(),
            _ => format!("Blocked.\nRequest id: {id}\n"),
        }
    }
}
