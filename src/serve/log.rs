//! The log line of a flagged or unread request. It holds none of the request's values.

use super::decision::{Action, Decision};
use crate::detect::Verdict;
use crate::redact::{masked_name, masked_path};
use crate::request::Request;
use crate::text::clipped;

/// The most bytes of any text from a request.
const LOGGED: usize = 200;

pub fn flagged(request: &Request, decision: &Decision, verdict: Option<&Verdict>, model: &str) {
    let guilty = verdict
        .filter(|verdict| verdict.malicious)
        .and_then(|verdict| verdict.parameters.first());
    let path = request.path();
    tracing::warn!(
        request_id = decision.request_id,
        method = &*masked_name(clipped(&request.method, LOGGED)),
        path = clipped(&masked_path(clipped(path, 8 * LOGGED)), LOGGED),
        verdict = decision.finding.name(),
        blocked = decision.action == Action::Block,
        score = decision.score,
        "in" = guilty.map(|guilty| tracing::field::display(guilty.location)),
        parameter = guilty.map(|guilty| clipped(&guilty.name, LOGGED)),
        reason = decision.reason,
        model,
        "flagged"
    );
}
