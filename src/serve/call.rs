//! A call of the API, whatever its protocol: from its body to its verdicts, or to an error.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::checker::Checker;
use super::connections::Connections;
use super::decision::Finding;
use super::isolation::{surviving, work_on};
use super::metrics::Route;
use super::upload::{Interruption, LIGHT_BYTES, Upload};
use crate::detect::Verdict;
use crate::redact::without_quoted_input;
use crate::request::Request;

/// A third of the API's memory budget, and over ten thousand usual requests.
pub const MAX_CALL_BYTES: usize = 16 << 20;

/// Bounds the answer, which lists every parameter.
const MAX_CALL_PARAMETERS: usize = 1 << 18;

/// A long list is judged in portions, so that other callers get their turns between them.
const PORTION: usize = 64;

const PORTION_BYTES: usize = 64 << 10;

/// With `connections` it asks for readiness, which ends when they begin to close.
pub async fn probe(
    State(checker): State<Arc<Checker>>,
    connections: Option<Connections>,
) -> StatusCode {
    if connections.is_some_and(|connections| connections.are_closing()) {
        return StatusCode::SERVICE_UNAVAILABLE;
    }
    match work_on(false, move || checker.detector.is_healthy()).await {
        Ok(true) => StatusCode::OK,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    }
}

/// Turns a call's body into requests, and into what else its answer needs.
type Reader<T> = fn(&[u8]) -> Result<(Vec<Request>, T), Failure>;

pub async fn answer<T: Send + 'static>(
    checker: &Checker,
    route: Route,
    body: Body,
    read: Reader<T>,
    write: impl FnOnce(&[Verdict], T) -> Response + Send + 'static,
) -> Response {
    let answer = async {
        let mut upload = Upload::new(body, MAX_CALL_BYTES, &checker.api_budget);
        upload.collect(MAX_CALL_BYTES).await;
        if let Some(interruption) = upload.interruption {
            return Err(interruption.into());
        }
        let (start, text) = (Instant::now(), std::mem::take(&mut upload.held));
        let is_light = text.len() <= LIGHT_BYTES;
        let (requests, rest) = work_on(is_light, move || read(&text)).await??;
        let verdicts = judge_in_portions(checker, route, requests).await?;
        let response = work_on(is_light, move || write(&verdicts, rest)).await?;
        checker.metrics.time(start);
        Ok(response)
    };
    surviving(answer).await.unwrap_or_else(|failure: Failure| {
        match failure.0 {
            StatusCode::SERVICE_UNAVAILABLE => checker.metrics.count(route, Finding::Overloaded),
            StatusCode::INTERNAL_SERVER_ERROR => checker.metrics.count(route, Finding::Failed),
            _ => {}
        }
        failure.into_response()
    })
}

async fn judge_in_portions(
    checker: &Checker,
    route: Route,
    requests: Vec<Request>,
) -> Result<Vec<Verdict>, Failure> {
    let (mut verdicts, mut parameters) = (Vec::new(), 0);
    let mut requests = requests.into_iter().peekable();
    while requests.peek().is_some() {
        let mut bytes = 0;
        let fitting = std::iter::from_fn(|| {
            let request = requests.next_if(|_| bytes < PORTION_BYTES)?;
            bytes += request.size();
            Some(request)
        });
        let judged = checker
            .judge(route, fitting.take(PORTION).collect())
            .await?;
        parameters += judged
            .iter()
            .map(|verdict| verdict.parameters.len())
            .sum::<usize>();
        if parameters > MAX_CALL_PARAMETERS {
            return Err(Failure::too_large("has more than 262,144 parameters"));
        }
        verdicts.extend(judged);
    }
    Ok(verdicts)
}

pub fn from_json<T: DeserializeOwned>(text: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(text).map_err(|error| {
        Failure::invalid(format!(
            "the JSON is not as expected: {}",
            without_quoted_input(&error)
        ))
    })
}

/// A status, and a message for the caller.
pub struct Failure(pub StatusCode, pub String);

impl Failure {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }

    fn too_large(cause: &str) -> Self {
        Self(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the call {cause}; send fewer requests at once"),
        )
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let status = if Checker::failure(&error) == Finding::Overloaded {
            StatusCode::SERVICE_UNAVAILABLE
        } else {
            StatusCode::INTERNAL_SERVER_ERROR
        };
        Self(status, error.to_string())
    }
}

impl From<Interruption> for Failure {
    fn from(interruption: Interruption) -> Self {
        let status = match interruption {
            Interruption::TooLarge => return Self::too_large("is larger than 16 MiB"),
            Interruption::TooSlow | Interruption::Broken => StatusCode::BAD_REQUEST,
            Interruption::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, interruption.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.1}))).into_response()
    }
}
