//! Whether a request is for some host and path: surely, which a leniency needs, or possibly.

use std::borrow::Cow;

use percent_encoding::{CONTROLS, utf8_percent_encode};

use crate::request::peel;

/// The path must start with the prefix as it is written, and hold nothing by which a server
/// could resolve it to somewhere else.
pub fn covers_path(prefix: &str, path: &str) -> bool {
    let prefix = prefix.trim_end_matches('/');
    if prefix.is_empty() {
        return true;
    }
    let (mut segments, mut patterns) = (path.split('/'), prefix.split('/').peekable());
    while let Some(pattern) = patterns.next() {
        let Some(segment) = segments.next() else {
            return false;
        };
        // Servers drop an empty segment or a dot, and some split at an encoded slash.
        let is_last = patterns.peek().is_none();
        let is_one_segment = |text: &str| {
            is_plain(text) && !text.contains('/') && (is_last || !matches!(text.trim(), "" | "."))
        };
        let [pattern, segment] =
            [pattern, segment].map(|text| Cow::from(utf8_percent_encode(text, CONTROLS)));
        if !matches(&pattern, &segment)
            || (pattern.contains('*') && !is_one_segment(&decoded(&segment)))
        {
            return false;
        }
    }
    segments.all(|segment| is_plain(&decoded(segment)))
}

/// Whether any server could resolve the path to one under the prefix.
pub fn may_cover_path(prefix: &str, path: &str) -> bool {
    let segments = |text: &str| -> Vec<String> {
        // Windows drops the dots and spaces that end a name.
        let names = text
            .split('/')
            .map(|name| name.trim_end_matches(['.', ' ']).to_lowercase());
        names.filter(|name| !name.is_empty()).collect()
    };
    let path = decoded(path);
    let (patterns, names) = (segments(&decoded(prefix)), segments(&path));
    // Many frameworks serve `/admin.json` from the route `/admin`.
    let fits = |(pattern, name): (&String, &String)| {
        matches(pattern, name)
            || name
                .split_once('.')
                .is_some_and(|(stem, _)| matches(pattern, stem))
    };
    !is_plain(&path) || (names.len() >= patterns.len() && patterns.iter().zip(&names).all(fits))
}

/// `host` is nothing where it is in doubt.
pub fn covers_host(pattern: Option<&str>, host: Option<&str>) -> bool {
    let (Some(pattern), Some(host)) = (pattern, host) else {
        return pattern.is_none();
    };
    let name = without_port(host);
    let compared = if without_port(pattern) == pattern {
        name
    } else {
        host
    };
    (is_host_name(name) || !pattern.contains('*'))
        && matches(
            &pattern.to_ascii_lowercase(),
            &compared.to_ascii_lowercase(),
        )
}

/// Whether any server could take the host for one that fits the pattern. Most ignore the port.
pub fn may_cover_host(pattern: Option<&str>, host: Option<&str>) -> bool {
    let (Some(pattern), Some(host)) = (pattern, host) else {
        return true;
    };
    let [pattern, name] = [pattern, host].map(|host| {
        without_port(host)
            .trim_end_matches('.')
            .to_ascii_lowercase()
    });
    name.is_empty() || !is_host_name(&name) || matches(&pattern, &name)
}

/// Whether the text fits a pattern in which `*` stands for anything.
pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, starred)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = starred.rsplit_once('*').unwrap_or(("", starred));
    let inner = text.strip_circumfix(first, last);
    let mut pieces = middle.split('*');
    inner.is_some_and(|inner| {
        let rest = pieces.try_fold(inner, |rest, piece| Some(rest.split_once(piece)?.1));
        rest.is_some()
    })
}

fn decoded(text: &str) -> String {
    peel(text).unwrap_or_else(|| text.into())
}

fn is_plain(text: &str) -> bool {
    let is_allowed = |c: char| c.is_alphanumeric() || " /._~-+,:@=()'".contains(c);
    text.chars().all(is_allowed) && !text.contains("..")
}

fn without_port(host: &str) -> &str {
    let parts = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok());
    parts.map_or(host, |(name, _)| name)
}

fn is_host_name(name: &str) -> bool {
    name.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}
