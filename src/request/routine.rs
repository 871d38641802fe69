//! Headers that describe transport, or that browsers and proxies add in a fixed form.
//!
//! They differ between a log, a test client and live traffic, and say nothing about an attack, so
//! a model does not read them. That holds only while a value has the form expected of it: each form
//! below is too narrow to carry an injection, and any other value is judged.

use std::net::{IpAddr, SocketAddr};

use super::fields::{host_length, origin_length};
use super::options::{boundary_in, options};
use super::{decode, signs};

/// Longer than any routine value that real clients send.
const LONGEST: usize = 512;

/// The headers in which proxies list the addresses that a request came from.
pub const ADDRESS_HEADERS: [&str; 10] = [
    "x-forwarded-for",
    "x-real-ip",
    "x-client-ip",
    "true-client-ip",
    "cf-connecting-ip",
    "fastly-client-ip",
    "x-azure-clientip",
    "x-azure-socketip",
    "x-original-forwarded-for",
    "x-envoy-external-address",
];

/// Whether a header, named in lower case, is left out of a request's parameters.
pub fn is_routine(name: &str, value: &str) -> bool {
    let value = value.trim_ascii();
    let is_of =
        |family: &[&str]| family.iter().any(|start| name.starts_with(start)) && is_word(name);
    let has_form: fn(&str) -> bool = match name {
        "accept" => |value| each(value, is_media_type),
        "content-type" => |value| each(value, is_media_type) || is_routine_multipart(value),
        "content-id" => |value| {
            let id = value.strip_circumfix('<', '>').unwrap_or(value);
            made_of(id, b"-_.@+%") && !id.contains("..")
        },
        "content-md5" => |value| value.len() == 24 && made_of(value, b"+/="),
        "accept-charset" | "accept-encoding" | "accept-language" | "te" => {
            |value| each(value, is_preference)
        }
        "cache-control" | "pragma" | "keep-alive" | "priority" => |value| each(value, is_directive),
        "connection"
        | "proxy-connection"
        | "transfer-encoding"
        | "content-encoding"
        | "content-transfer-encoding"
        | "content-language"
        | "upgrade"
        | "expect"
        | "purpose"
        | "x-requested-with"
        | "access-control-request-method"
        | "access-control-request-headers"
        | "save-data"
        | "x-forwarded-proto"
        | "x-forwarded-scheme"
        | "x-forwarded-ssl"
        | "x-scheme"
        | "x-envoy-internal"
        | "x-envoy-auth-partial-body"
        | "x-envoy-retry-on" => |value| each(value, is_word),
        "tracestate" | "baggage" | "x-datadog-tags" => |value| each(value, is_trace_pair),
        "cf-visitor" => |value| matches!(value, r#"{"scheme":"http"}"# | r#"{"scheme":"https"}"#),
        "x-amz-cf-id" | "x-azure-ref" | "x-client-data" => is_token,
        "x-envoy-original-path"
        | "x-envoy-original-url"
        | "x-forwarded-prefix"
        | "x-forwarded-uri"
        | "x-original-url"
        | "x-original-uri" => is_plain_target,
        "x-envoy-decorator-operation" => {
            |value| is_host(value.trim_suffix("/*")) || value.split(' ').all(is_word)
        }
        "sec-purpose"
        | "sec-websocket-extensions"
        | "x-amzn-trace-id"
        | "x-request-start"
        | "cdn-loop" => |value| {
            value
                .split([';', ','])
                .map(str::trim_ascii)
                .all(is_directive)
        },
        "content-length"
        | "mime-version"
        | "upload-offset"
        | "upload-length"
        | "tus-resumable"
        | "x-grpc-web"
        | "dnt"
        | "sec-gpc"
        | "upgrade-insecure-requests"
        | "max-forwards"
        | "sec-websocket-version"
        | "x-forwarded-port"
        | "x-envoy-attempt-count"
        | "x-envoy-expected-rq-timeout-ms"
        | "device-memory"
        | "downlink"
        | "dpr"
        | "rtt"
        | "viewport-width" => is_number,
        "host"
        | ":authority"
        | "alt-used"
        | "x-envoy-original-host"
        | "x-original-host"
        | "x-forwarded-host"
        | "x-forwarded-server" => |value| each(value, is_host),
        "origin" => |value| value == "null" || origin_length(value) == value.len(),
        _ if ADDRESS_HEADERS.contains(&name) => |value| each(value, is_address),
        "forwarded" => |value| value.split([';', ',']).all(is_forwarding_pair),
        "via" => |value| each(value, is_hop),
        "x-forwarded-client-cert" => |value| value.split([';', ',']).all(is_identity_pair),
        "x-cloud-trace-context" => |value| value.splitn(3, ['/', ';']).all(is_directive),
        "x-request-id" | "x-correlation-id" | "request-id" | "traceparent" | "b3" | "cf-ray"
        | "sentry-trace" => is_word,
        "sec-websocket-key" => {
            |value| value.len() == 24 && value.ends_with("==") && made_of(value, b"+/=")
        }
        "date" | "if-modified-since" | "if-unmodified-since" => is_date,
        "if-none-match" | "if-match" => |value| each(value, is_entity_tag),
        "if-range" => |value| is_date(value) || is_entity_tag(value),
        "range" => is_byte_range,
        "content-range" => |value| {
            let mut bounds = value.trim_prefix("bytes ").split(['-', '/']);
            bounds.all(|bound| bound == "*" || is_number(bound))
        },
        _ if name.starts_with("sec-fetch-") && is_word(name) => {
            |value| is_word(value) || is_flag(value)
        }
        _ if name.starts_with("sec-ch-") && is_word(name) => |value| each(value, is_client_hint),
        _ if is_of(&["x-b3-", "x-datadog-", "x-azure-fdid"]) => {
            |value| is_word(value.trim_prefix('-'))
        }
        _ if is_of(&[
            "cf-ip",
            "cf-region",
            "cf-postal-code",
            "cf-timezone",
            "cloudfront-",
        ]) =>
        {
            is_place
        }
        _ => return false,
    };
    value.is_empty() || (value.len() <= LONGEST && has_form(value))
}

fn each(list: &str, has_form: fn(&str) -> bool) -> bool {
    list.split(',').map(str::trim_ascii).all(has_form)
}

/// Whether the text is letters, digits and these marks.
fn made_of(text: &str, marks: &[u8]) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || marks.contains(&byte);
    !text.is_empty() && text.bytes().all(allowed)
}

fn is_word(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric) && made_of(text, b"-_.")
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.'))
}

fn is_flag(text: &str) -> bool {
    matches!(text, "?0" | "?1")
}

fn is_host(text: &str) -> bool {
    host_length(text) == text.len() && !text.contains("..")
}

fn is_address(text: &str) -> bool {
    text == "unknown" || text.parse::<IpAddr>().is_ok() || text.parse::<SocketAddr>().is_ok()
}

fn unquoted(text: &str) -> Option<&str> {
    text.strip_circumfix('"', '"')
}

/// `no-cache` or `max-age=0`.
fn is_directive(text: &str) -> bool {
    text.splitn(2, '=').all(is_word)
}

/// An id in base64 or the like, which holds no text.
fn is_token(text: &str) -> bool {
    made_of(text, b"-_+/=") && !text.starts_with('/') && decode::base64(text).is_none()
}

/// `dd=s:1;t.dm:-0` or `sentry-release=shop%401.2`. A lone word after `;` would be a command.
fn is_trace_pair(text: &str) -> bool {
    let is_item = |item: &str| {
        item.split_once(['=', ':']).is_some_and(|(key, value)| {
            made_of(key, b"-_.@/")
                && made_of(&value.replace("%40", "@"), b"-_.:@=")
                && decode::base64(value).is_none()
        })
    };
    text.split(';').map(str::trim_ascii).all(is_item)
}

/// `/shop/item?id=1`.
fn is_plain_target(text: &str) -> bool {
    let target = &text[origin_length(text)..];
    let (path, query) = target.split_once('?').unwrap_or((target, "a=a"));
    let is_field = |field: &str| field.contains('=') && is_directive(field);
    let is_segment = |segment: &str| segment.is_empty() || is_word(segment);
    path.starts_with('/') && path.split('/').all(is_segment) && query.split('&').all(is_field)
}

/// What a CDN says of a visitor: `San Jose`, `Europe/Paris`, `-33.9`, `192.0.2.1:443` or `true`.
fn is_place(text: &str) -> bool {
    let is_name = |name: &str| {
        name.chars()
            .all(|c| c.is_alphanumeric() || " -_.:".contains(c))
            && !name.contains("..")
    };
    let is_short = text.split(' ').count() <= 3 && !text.contains("--");
    is_short && !text.starts_with('/') && text.splitn(3, '/').all(is_name)
}

/// `en-GB;q=0.8`.
fn is_preference(text: &str) -> bool {
    let (choice, weight) = text.split_once(';').unwrap_or((text, "q=1"));
    let weight = weight.trim_ascii().strip_prefix("q=");
    (choice == "*" || is_word(choice)) && weight.is_some_and(is_number)
}

/// `text/html; charset=utf-8` or `*/*;q=0.8`.
fn is_media_type(text: &str) -> bool {
    let is_part = |part: &str| part == "*" || (made_of(part, b"-_.+") && !part.starts_with('.'));
    let is_option = |option: &str| {
        option
            .trim_ascii()
            .split_once('=')
            .is_some_and(|(name, value)| {
                is_word(name) && made_of(unquoted(value).unwrap_or(value), b"-_.+=")
            })
    };
    let mut parts = text.split(';');
    let essence = parts.next().unwrap_or_default().trim_ascii();
    let (kind, subtype) = essence.split_once('/').unwrap_or((essence, "*"));
    is_part(kind) && is_part(subtype) && parts.all(is_option)
}

/// `for="[2001:db8::1]:443"` or `proto=https`.
fn is_forwarding_pair(text: &str) -> bool {
    text.trim_ascii()
        .split_once('=')
        .is_some_and(|(name, value)| {
            matches!(name, "for" | "by" | "host" | "proto")
                && is_host(unquoted(value).unwrap_or(value))
        })
}

/// What a mesh says of a peer: `URI=spiffe://cluster.local/ns/a/sa/b`, `Hash=5e1a` or `Subject=""`.
fn is_identity_pair(text: &str) -> bool {
    text.split_once('=').is_some_and(|(name, value)| {
        let path = value.strip_prefix("spiffe://");
        matches!(name, "By" | "Hash" | "Subject" | "URI" | "DNS")
            && (value == r#""""#
                || is_word(value)
                || path.is_some_and(|path| path.split('/').all(is_word)))
    })
}

/// `1.1 proxy.example (Product)`.
fn is_hop(text: &str) -> bool {
    let mut words = text.split(' ');
    let is_comment = |word: &str| {
        let comment = word.strip_circumfix('(', ')');
        comment.is_some_and(|comment| comment.splitn(2, '/').all(is_word))
    };
    words
        .next()
        .is_some_and(|version| is_number(version.trim_start_matches("HTTP/")))
        && words.next().is_some_and(is_host)
        && words.next().is_none_or(is_comment)
        && words.next().is_none()
}

/// `Mon, 21 Nov 2022 18:15:21 GMT`.
fn is_date(text: &str) -> bool {
    const SHAPE: &[u8] = b"aaa, 00 aaa 0000 00:00:00 aaa";
    let shape = text.bytes().map(|byte| match byte {
        b'0'..=b'9' => b'0',
        _ if byte.is_ascii_alphabetic() => b'a',
        _ => byte,
    });
    shape.eq(SHAPE.iter().copied())
}

/// `W/"5e-1a2b"` or `*`.
fn is_entity_tag(text: &str) -> bool {
    let tag = unquoted(text.trim_prefix("W/"));
    text == "*" || tag.is_some_and(|tag| made_of(tag, b"-_+/=:") && !tag.starts_with('/'))
}

/// `bytes=0-1023`.
fn is_byte_range(text: &str) -> bool {
    let bounds = text
        .strip_prefix("bytes=")
        .and_then(|range| range.split_once('-'));
    bounds.is_some_and(|(from, to)| {
        [from, to]
            .iter()
            .all(|end| end.is_empty() || is_number(end))
    })
}

/// `"Chromium";v="124"`, `"Windows"`, `?0` or `dark`.
fn is_client_hint(text: &str) -> bool {
    let (name, version) = text.rsplit_once(";v=").unwrap_or((text, "\"0\""));
    // Browsers add a made-up brand with changing punctuation, such as `Not)A;Brand`.
    let is_decoy = |name: &str| {
        let letters = name.bytes().filter(u8::is_ascii_alphabetic);
        name.len() <= 13 && letters.eq(*b"NotABrand")
    };
    let is_name = |name: &str| {
        name.is_empty() || is_decoy(name) || (name.len() <= 24 && made_of(name, b" .-_"))
    };
    (is_flag(name) || is_word(name) || unquoted(name).is_some_and(is_name))
        && unquoted(version).is_some_and(is_number)
}

/// Whether a `Content-Type` says no more than how to split its body.
fn is_routine_multipart(content_type: &str) -> bool {
    let essence = content_type.split(';').next().unwrap_or_default();
    let is_routine_option = |(name, value): (&str, &str)| match name.to_ascii_lowercase().as_str() {
        "boundary" => signs::find(value.as_bytes()).next().is_none(),
        "start" => is_routine("content-id", value),
        "type" | "start-info" | "charset" => is_routine("accept", value),
        _ => false,
    };
    boundary_in(content_type).is_some()
        && is_routine("accept", essence)
        && options(content_type).all(is_routine_option)
}
