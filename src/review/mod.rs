//! The page, and its JSON API, on which a person turns events into cases.
//!
//! ```text
//! events ─► groups of like ones ─► a label ─► cases
//!                               └► an exclusion or a limit, to copy
//! ```

mod folder;
mod group;
mod remedy;
mod state;

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::rejection::JsonRejection;
use axum::extract::{Path, Query, Request, State};
use axum::http::header::{self, HeaderMap};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

pub use self::state::ReviewState;
use self::state::{Filter, Refusal};
use crate::dataset::Label;

type Shared = State<Arc<Mutex<ReviewState>>>;

const HEADERS: [(header::HeaderName, &str); 3] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
         frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];

pub fn routes(state: ReviewState) -> Router {
    let asset = |kind, text: &'static str| get(([(header::CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/", get(Html(include_str!("page.html"))))
        .route(
            "/page.js",
            asset("text/javascript", include_str!("page.js")),
        )
        .route("/page.css", asset("text/css", include_str!("page.css")))
        .route("/v1/notes", get(notes))
        .route("/v1/groups", get(groups))
        .route("/v1/groups/{id}", get(group).post(label).delete(undo))
        .layer(middleware::from_fn(only_for_own_page))
        .with_state(Arc::new(Mutex::new(state)))
}

async fn only_for_own_page(request: Request, next: Next) -> Response {
    let mut response = if is_own(request.method(), request.headers()) {
        next.run(request).await
    } else {
        failure(
            StatusCode::FORBIDDEN,
            "this API answers only its own page, and programs on this machine",
        )
    };
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Another website can make a browser send a request here, but not with our `Origin`. It can point
/// its own name at loopback, but that name is then in `Host`.
fn is_own(method: &Method, headers: &HeaderMap) -> bool {
    let text = |name: &str| {
        headers
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    let Some(host) = text("host").filter(|host| !host.contains('@')) else {
        return false;
    };
    let is_loopback = host.parse::<Authority>().is_ok_and(|authority| {
        let address = authority.host().trim_matches(['[', ']']).parse::<IpAddr>();
        authority.host().eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|address| address.is_loopback())
    });
    let is_link = method == Method::GET && text("sec-fetch-dest") == Some("document");
    is_loopback
        && text("origin").is_none_or(|origin| origin.strip_prefix("http://") == Some(host))
        && (is_link || matches!(text("sec-fetch-site"), None | Some("same-origin" | "none")))
}

async fn notes(State(state): Shared) -> Response {
    Json(state.lock().await.notes()).into_response()
}

async fn groups(State(state): Shared, Query(filter): Query<Filter>) -> Result<Response, Refusal> {
    let mut state = state.lock().await;
    state.refresh().await?;
    Ok(Json(state.groups(&filter)).into_response())
}

async fn group(
    State(state): Shared,
    Path(id): Path<String>,
    Query(filter): Query<Filter>,
) -> Result<Response, Refusal> {
    Ok(Json(state.lock().await.details(&id, &filter)?).into_response())
}

#[derive(Deserialize)]
struct Labelling {
    label: Label,
}

async fn label(
    State(state): Shared,
    Path(id): Path<String>,
    body: Result<Json<Labelling>, JsonRejection>,
) -> Result<Response, Refusal> {
    let label = match body {
        Ok(Json(body)) => body.label,
        Err(mistake) => {
            return Ok(failure(
                mistake.status(),
                r#"send {"label": "benign"} or {"label": "malicious"} as application/json"#,
            ));
        }
    };
    let cases = state.lock().await.label(&id, label).await?;
    Ok(Json(json!({"id": id, "label": label, "cases": cases})).into_response())
}

async fn undo(State(state): Shared, Path(id): Path<String>) -> Result<Response, Refusal> {
    let label = state.lock().await.undo(&id).await?;
    Ok(Json(json!({"id": id, "label": label})).into_response())
}

fn failure(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({"error": message}))).into_response()
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self {
            Self::NoSuchGroup | Self::NoLabel => StatusCode::NOT_FOUND,
            Self::Unread => StatusCode::CONFLICT,
            Self::Store(_) => StatusCode::BAD_GATEWAY,
        };
        failure(status, &format!("{self:#}"))
    }
}
