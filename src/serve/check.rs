//! The routes that proxies ask. Each has one source for the original method and URL, since a
//! fallback would let a client choose what is judged.

use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::{HeaderMap, StatusCode, Version};

use super::checker::Checker;
use super::connections::closing;
use super::decision::{Action, REQUEST_ID};
use super::grpc;
use super::input::is_marked_partial;
use super::input::{COLLECTED_BYTES, CheckInput, Source};
use super::metrics::Route;
use super::upload::Upload;
use crate::request::{Request, bytes_as_text};

/// Envoy puts this before the original target.
const ENVOY: &str = "/envoy";

/// The headers with the original method and target.
const FORWARDED: [&str; 2] = ["x-forwarded-method", "x-forwarded-uri"];
const ORIGINAL: [&str; 2] = ["x-original-method", "x-original-uri"];

type Refusal = (StatusCode, String);

pub async fn answer(checker: Arc<Checker>, call: hyper::Request<Incoming>) -> Result<Response, !> {
    let (head, body) = call.into_parts();
    if head.uri.path() == grpc::CHECK {
        return Ok(Box::pin(grpc::answer(&checker, Body::new(body))).await);
    }
    let (response, was_received_whole) = match original(&head, &checker) {
        Ok((route, request)) => check(&checker, route, request, Body::new(body)).await,
        Err(refusal) => (refusal.into_response(), false),
    };
    Ok(if was_received_whole || head.version == Version::HTTP_2 {
        response
    } else {
        closing(response)
    })
}

async fn check(checker: &Checker, route: Route, request: Request, body: Body) -> (Response, bool) {
    let input = async {
        let mut upload = Upload::new(
            body,
            checker.policy.limits.max_body_bytes,
            &checker.check_budget,
        );
        upload.collect(COLLECTED_BYTES).await;
        // These two proxies put the detector's own address in `Host`.
        let host = match route {
            Route::Traefik | Route::Caddy => request.only_header("x-forwarded-host"),
            _ => request.host(),
        };
        Ok(CheckInput {
            host: host.map(String::from),
            peer: None,
            is_partial: route == Route::Envoy && is_marked_partial(&request),
            request,
            upload,
            source: Source::Upload,
        })
    };
    let decision = checker.decide(route, input).await;
    let response = match decision.action {
        Action::Allow => decision.headers().into_response(),
        Action::Block => {
            let id = [(REQUEST_ID, decision.request_id.as_str())];
            (StatusCode::FORBIDDEN, id, decision.refusal()).into_response()
        }
        Action::Abstain => (StatusCode::SERVICE_UNAVAILABLE, decision.refusal()).into_response(),
    };
    (response, decision.is_received)
}

/// The request as the client sent it, but for its body.
fn original(head: &Parts, checker: &Checker) -> Result<(Route, Request), Refusal> {
    let target = head
        .uri
        .path_and_query()
        .map_or("", |target| target.as_str());
    if let Some(url) = target.strip_prefix(ENVOY) {
        let mut headers = headers_except(&head.headers, &[]);
        // HTTP/2 has the host in the target.
        let authority = head
            .uri
            .authority()
            .filter(|_| head.version == Version::HTTP_2);
        headers.extend(authority.map(|host| ("host".into(), host.as_str().into())));
        return Ok((
            Route::Envoy,
            Request {
                headers,
                ..Request::new(head.method.as_str(), url)
            },
        ));
    }
    let (route, names) = match head.uri.path() {
        "/traefik" => (Route::Traefik, FORWARDED),
        "/caddy" => (Route::Caddy, FORWARDED),
        "/nginx" => (Route::Nginx, ORIGINAL),
        "/mirror" => (Route::Mirror, ORIGINAL),
        _ => {
            let advice = "This port answers /envoy/..., /traefik, /caddy, /nginx and /mirror.\n";
            return Err((StatusCode::NOT_FOUND, advice.into()));
        }
    };
    if matches!(route, Route::Caddy | Route::Nginx) && !checker.proxies.allow_bodyless {
        let advice = "This proxy sends no bodies. To accept that, start the detector with \
                      --allow-bodyless (proxies.allowBodyless).\n";
        return Err((StatusCode::NOT_FOUND, advice.into()));
    }
    let [method, url] = names.map(|name| only_value(&head.headers, name));
    let headers = headers_except(&head.headers, &names);
    Ok((
        route,
        Request {
            headers,
            ..Request::new(method?, url?)
        },
    ))
}

fn only_value(headers: &HeaderMap, name: &str) -> Result<String, Refusal> {
    let mut values = headers.get_all(name).iter();
    match (values.next(), values.next()) {
        (Some(value), None) if !value.is_empty() => Ok(bytes_as_text(value.as_bytes())),
        _ => Err((
            StatusCode::BAD_REQUEST,
            format!("The proxy must send exactly one {name} header.\n"),
        )),
    }
}

fn headers_except(headers: &HeaderMap, left_out: &[&str]) -> Vec<(String, String)> {
    let mut kept = Vec::with_capacity(headers.len());
    let wanted = headers
        .iter()
        .filter(|(name, _)| !left_out.contains(&name.as_str()));
    kept.extend(
        wanted.map(|(name, value)| (name.as_str().to_owned(), bytes_as_text(value.as_bytes()))),
    );
    kept
}
