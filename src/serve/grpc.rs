//! Envoy's external authorization over gRPC.
//!
//! The service is one unary call, whose message may hold a large upload. So this follows the few
//! fields in use as they stream by, where a gRPC server would first collect the whole message.

use std::future::ready;
use std::io::{self, Read, Seek};
use std::net::IpAddr;

use anyhow::{Context, Result, bail, ensure};
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::HeaderMap;
use hyper::header::{CONTENT_TYPE, HeaderName};
use prost::Message;
use prost::encoding::{WireType, decode_varint, encode_key, encode_varint};

use super::checker::Checker;
use super::decision::Action;
use super::envoy::{CheckResponse, HttpRequest, OK, Peer, UNAVAILABLE};
use super::input::is_marked_partial;
use super::input::{COLLECTED_BYTES, CheckInput, Source, WORKING_BYTES};
use super::isolation::work_on;
use super::metrics::Route;
use super::upload::{Interruption, Upload};
use crate::request::{Request, bytes_as_text};
use crate::settings::ProxySettings;
use crate::temporary::TemporaryFile;

pub const CHECK: &str = "/envoy.service.auth.v3.Authorization/Check";

/// What a message may hold besides the body.
const ENVELOPE: usize = 1 << 20;
/// The fields that lead from `CheckRequest` to `HttpRequest`: `attributes`, `request` and `http`.
const TO_HTTP: [u32; 3] = [1, 4, 2];
/// The field `source` of `attributes`, which Envoy writes before `request`.
const PEER: u32 = 1;
const HEADERS: u32 = 3;
const BODY: [u32; 2] = [11, 12];
/// A byte in a temporary file counts as this much less than one in memory, so the budget bounds both.
const SPOOL_DISCOUNT: u64 = 16;

pub async fn answer(checker: &Checker, body: Body) -> Response {
    let input = async {
        let allowance = checker
            .policy
            .limits
            .max_body_bytes
            .saturating_add(ENVELOPE);
        let mut upload = Upload::new(body, allowance, &checker.check_budget);
        upload.collect(COLLECTED_BYTES).await;
        let (is_here, proxies) = (upload.has_ended(), checker.proxies.clone());
        if !is_here {
            upload.reserve(WORKING_BYTES);
        }
        work_on(is_here, move || input(upload, &proxies)).await?
    };
    let decision = checker.decide(Route::EnvoyGrpc, input).await;

    let content_type = [(CONTENT_TYPE, "application/grpc")];
    let status =
        |code: i32| HeaderMap::from_iter([(HeaderName::from_static("grpc-status"), code.into())]);
    if decision.action == Action::Abstain {
        return (content_type, status(UNAVAILABLE)).into_response();
    }
    let message = CheckResponse::from(&decision).encode_to_vec();
    let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let body = Full::new(Bytes::from(frame)).with_trailers(ready(Some(Ok(status(OK)))));
    (content_type, Body::new(body)).into_response()
}

fn varint(upload: &mut Upload) -> Result<u64> {
    let mut bytes = [0; 10];
    for index in 0..bytes.len() {
        upload.read_exact(&mut bytes[index..=index])?;
        if bytes[index] < 0x80 {
            break;
        }
    }
    Ok(decode_varint(&mut &bytes[..])?)
}

/// The tag and length of the next field that has a length, in a message that ends at `end`.
fn next_field(upload: &mut Upload, end: u64) -> Result<Option<(u32, u64)>> {
    while upload.position() < end {
        let key = varint(upload)?;
        match WireType::try_from(key & 7)? {
            WireType::LengthDelimited => return Ok(Some(((key >> 3) as u32, varint(upload)?))),
            WireType::Varint => _ = varint(upload)?,
            _ => bail!("the gRPC message is no CheckRequest"),
        }
    }
    Ok(None)
}

/// Reads the message up to a long body, or else to the end of its `HttpRequest`.
fn read_message(upload: &mut Upload) -> Result<(HttpRequest, Source, Option<IpAddr>)> {
    let mut head = [0; 5];
    upload.read_exact(&mut head)?;
    let [is_compressed, length @ ..] = head;
    ensure!(is_compressed == 0, "the gRPC message is compressed");
    let mut end = upload.position() + u64::from(u32::from_be_bytes(length));
    let mut peer = None;
    for (depth, wanted) in TO_HTTP.into_iter().enumerate() {
        end = loop {
            let field = next_field(upload, end)?;
            match field.context("the gRPC message describes no HTTP request")? {
                (tag, length) if tag == wanted => break upload.position().saturating_add(length),
                (PEER, length) if depth == 1 && length <= ENVELOPE as u64 => {
                    let mut message = Vec::new();
                    upload.take(length).read_to_end(&mut message)?;
                    peer = Peer::decode(&*message)
                        .ok()
                        .and_then(|peer| peer.address?.socket_address?.address.parse().ok());
                }
                (_, length) => _ = io::copy(&mut upload.take(length), &mut io::sink())?,
            }
        };
    }
    let (mut short, mut source, mut has_headers) = (Vec::new(), Source::Upload, false);
    while let Some((tag, length)) = next_field(upload, end)? {
        has_headers |= tag == HEADERS;
        if !BODY.contains(&tag) || length <= COLLECTED_BYTES as u64 {
            ensure!(
                length.saturating_add(short.len() as u64) <= ENVELOPE as u64,
                Interruption::TooLarge
            );
            encode_key(tag, WireType::LengthDelimited, &mut short);
            encode_varint(length, &mut short);
            upload.take(length).read_to_end(&mut short)?;
        } else if has_headers {
            source = Source::Within(length);
            break;
        } else {
            // Raw headers come after the body, which cannot be read without them.
            upload.reserve(WORKING_BYTES + (length / SPOOL_DISCOUNT) as usize);
            let mut file = TemporaryFile::new()?;
            io::copy(&mut upload.take(length), &mut file)?;
            file.rewind()?;
            source = Source::Spooled(file.0, length);
        }
    }
    Ok((HttpRequest::decode(Bytes::from(short))?, source, peer))
}

fn input(mut upload: Upload, proxies: &ProxySettings) -> Result<CheckInput> {
    let message = read_message(&mut upload);
    let (http, source, peer) = match upload.interruption {
        Some(interruption) if message.is_err() => return Err(interruption.into()),
        _ => message?,
    };
    let headers = http
        .headers
        .iter()
        .chain(http.header_map.iter().flat_map(|map| &map.headers));
    let headers = headers.filter_map(|header| {
        let name = if header.key == ":authority" {
            "host"
        } else {
            &header.key
        };
        let value = if header.raw_value.is_empty() {
            &header.value
        } else {
            &header.raw_value
        };
        (!name.starts_with(':')).then(|| (name.to_owned(), bytes_as_text(value)))
    });
    let request = Request {
        headers: headers.collect(),
        ..Request::new(http.method, bytes_as_text(&http.path))
    };
    let bytes = if http.raw_body.is_empty() {
        http.body
    } else {
        http.raw_body
    };
    let has_body = request
        .header("content-length")
        .is_some_and(|length| length != "0")
        || request.header("transfer-encoding").is_some();
    let is_withheld = has_body
        && bytes.is_empty()
        && matches!(source, Source::Upload)
        && request.header("x-envoy-auth-partial-body").is_none();
    let is_partial =
        is_marked_partial(&request) || (is_withheld && !proxies.allows_no_body(request.path()));
    if matches!(source, Source::Upload) {
        io::copy(&mut upload, &mut io::sink())?;
        upload.held = bytes;
    }
    Ok(CheckInput {
        host: request.host().map(String::from),
        peer,
        request,
        upload,
        source,
        is_partial,
    })
}
