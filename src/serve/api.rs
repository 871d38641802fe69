//! The port for programs and people: verdicts, probes, metrics and a page to try requests on.

use std::sync::Arc;

use anyhow::Result;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};

use super::call::{self, Failure, from_json, probe};
use super::checker::Checker;
use super::connections::Connections;
use super::metrics::Route;
use super::{explain, inference};
use crate::detect::Verdict;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const PAGE_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; \
                           connect-src 'self'; img-src data:; frame-ancestors 'none'";

pub fn routes(checker: Arc<Checker>, connections: &Connections) -> Router {
    let own = Some(connections.clone());
    let page = (
        [(CONTENT_SECURITY_POLICY, PAGE_POLICY)],
        Html(include_str!("page.html")),
    );
    Router::new()
        .route("/", get(page))
        .route(
            "/openapi.json",
            get((
                [(CONTENT_TYPE, "application/json")],
                include_str!("openapi.json"),
            )),
        )
        .route(
            "/page.js",
            get(([(CONTENT_TYPE, "text/javascript")], include_str!("page.js"))),
        )
        .route("/v1/detect", post(detect))
        .route("/explain", post(explain::explain))
        .route("/healthz", get(|checker| probe(checker, None)))
        .route("/readyz", get(|checker| probe(checker, own)))
        .route("/metrics", get(metrics))
        .merge(inference::routes(connections))
        .with_state(checker)
}

async fn metrics(State(checker): State<Arc<Checker>>) -> Result<Response, Failure> {
    Ok((
        [(CONTENT_TYPE, OPEN_METRICS)],
        checker.metrics.encode(&checker.detector)?,
    )
        .into_response())
}

async fn detect(State(checker): State<Arc<Checker>>, body: Body) -> Response {
    let read = |text: &[u8]| match text.trim_ascii_start() {
        [b'[', ..] => Ok((from_json(text)?, true)),
        _ => Ok((vec![from_json(text)?], false)),
    };
    let write = |verdicts: &[Verdict], is_list: bool| match verdicts {
        [only] if !is_list => Json(only).into_response(),
        _ => Json(verdicts).into_response(),
    };
    call::answer(&checker, Route::Detect, body, read, write).await
}
