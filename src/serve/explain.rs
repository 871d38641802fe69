//! What the try-it page asks: a verdict on pasted text, with the request as it was understood.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::call::{self, Failure};
use super::checker::Checker;
use super::curl;
use super::metrics::Route;
use crate::dataset;
use crate::detect::Verdict;
use crate::redact::masked_name;
use crate::request::{Location, Request};
use crate::text::clipped;

/// The page shows the heaviest parameters, and the start of their values.
const SHOWN_PARAMETERS: usize = 200;
const SHOWN_BYTES: usize = 2000;

pub async fn explain(State(checker): State<Arc<Checker>>, body: Body) -> Response {
    let read = |text: &[u8]| {
        let request = understand(&String::from_utf8_lossy(text))
            .map_err(|error| Failure::invalid(format!("{error:#}")))?;
        Ok((vec![request.clone()], request))
    };
    let served = checker.clone();
    call::answer(
        &checker,
        Route::Detect,
        body,
        read,
        move |verdicts, request| describe(&served, &verdicts[0], &request),
    )
    .await
}

fn describe(checker: &Checker, verdict: &Verdict, request: &Request) -> Response {
    let parsed = checker.policy.parse(request).unwrap_or_default();
    let parameters = verdict.parameters.iter().take(SHOWN_PARAMETERS).map(|shown| {
        let namesakes = parsed.parameters.iter().filter(|found| found.location == shown.location && masked_name(&found.name) == shown.name);
        let mut values: Vec<_> = namesakes.take(SHOWN_PARAMETERS).map(|found| found.value.as_str()).collect();
        values.extend((shown.location == Location::Path && values.is_empty()).then(|| request.path()));
        let value = values.join("\n");
        json!({"in": shown.location, "name": shown.name, "weight": shown.weight, "value": clipped(&value, SHOWN_BYTES)})
    });
    Json(json!({
        "request": request,
        "verdict": super::decision::Finding::of(verdict).name(),
        "score": verdict.score,
        "threshold": checker.detector.bundle().threshold.probability(),
        "model": verdict.model,
        "reason": verdict.reason,
        "skipped": verdict.skipped,
        "parameters": parameters.collect::<Vec<_>>(),
    }))
    .into_response()
}

/// Takes a `curl` command, a request with or without its version, a URL, or a line of any log.
fn understand(text: &str) -> Result<Request> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let command = text.trim_prefix("$ ");
    let (first, _) = command
        .split_once(char::is_whitespace)
        .unwrap_or((command, ""));
    if matches!(first, "curl" | "curl.exe") {
        return curl::read(command);
    }
    let is_method = first.len() >= 3 && first.bytes().all(|byte| byte.is_ascii_uppercase());
    if is_method
        && text[first.len()..]
            .trim_start()
            .starts_with(['/', 'h', '*'])
    {
        return raw_request(first, text[first.len()..].trim_start());
    }
    let is_bare_address =
        !text.contains(char::is_whitespace) && text.split(['/', '?']).next().is_some_and(is_host);
    if !text.contains('\n')
        && (text.starts_with('/')
            || text.starts_with("http://")
            || text.starts_with("https://")
            || is_bare_address)
    {
        return Ok(Request::new("GET", curl::absolute(text)));
    }
    // A record that is laid out over several lines.
    let one_line =
        if text.starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() {
            text.replace(['\r', '\n'], " ")
        } else {
            text.into()
        };
    match dataset::decode("the text", one_line.as_bytes()) {
        Ok(records) if records.len() > 1 => bail!(
            "these are {} requests; paste one, or use `parapet scan`",
            records.len()
        ),
        Ok(mut records) if !records.is_empty() => Ok(records.remove(0).request),
        Err(error) if text.starts_with('{') => Err(error),
        _ => bail!(
            "this is no request, URL, curl command or log line. To try a value, put it in a URL, as in /search?q=VALUE"
        ),
    }
}

fn is_host(text: &str) -> bool {
    (text.contains('.') || text.starts_with("localhost"))
        && text.starts_with(char::is_alphanumeric)
        && text
            .chars()
            .all(|symbol| symbol.is_alphanumeric() || ".-:".contains(symbol))
}

/// What follows the method. `Content-Length` plays no part, since people edit the body.
fn raw_request(method: &str, text: &str) -> Result<Request> {
    let text = text.replace("\r\n", "\n");
    let (head, body) = text.split_once("\n\n").unwrap_or((&text, ""));
    let mut lines = head.lines();
    let line = lines.next().unwrap_or_default().trim();
    let mut request = Request::new(
        method,
        line.rsplit_once(" HTTP/")
            .map_or(line, |(target, _)| target.trim()),
    );
    for (number, line) in (2..).zip(lines) {
        let (name, value) = line.split_once(':').with_context(|| {
            format!("line {number} is no header; a body needs an empty line before it")
        })?;
        ensure!(
            !name.trim().contains([' ', '"']),
            "line {number} is no header; a body needs an empty line before it"
        );
        request = request.with_header(name.trim(), value.trim());
    }
    // A text area drops the carriage returns that multipart bodies are made with.
    let is_multipart = crate::request::boundary(&request).is_some();
    Ok(request.with_body(if is_multipart {
        body.replace('\n', "\r\n")
    } else {
        body.into()
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_writing_a_request_gives_the_same_one() {
        let expected = Request::new("GET", "/item?id=17").parse();
        for text in [
            "/item?id=17",
            " https://shop.example/item?id=17#reviews\n",
            "shop.example/item?id=17",
            "GET /item?id=17",
            "GET /item?id=17 HTTP/2\r\nHost: shop.example\r\n\r\n",
            "$ curl -s 'http://shop.example/item?id=17'",
            "{\n  \"method\": \"GET\",\n  \"url\": \"/item?id=17\"\n}",
            r#"192.0.2.1 - - [10/Oct/2030:13:55:36 +0000] "GET /item?id=17 HTTP/1.1" 200 12 "-" "-""#,
        ] {
            let parsed = understand(text).unwrap().parse();
            assert_eq!(
                (&parsed.url, &parsed.parameters),
                (&expected.url, &expected.parameters),
                "{text}"
            );
        }
    }

    #[test]
    fn other_text_is_not_taken_for_a_url() {
        for text in [
            "",
            "hello there",
            "' or 1=1--",
            "SELECT * FROM t\nWHERE 1",
            "POST /a\n{\"a\": 1}",
            "{\"url\": 1}",
        ] {
            assert!(understand(text).is_err(), "{text}");
        }
    }
}
