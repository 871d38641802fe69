//! Request text and addresses as logs, reports and errors may show them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::value::{MASK, Redactor};
use super::{MAX_LAYERS, forms, pattern};
use crate::request::percent;

/// A path for a message, with `*` for what may be a token or a session.
pub fn masked_path(path: &str) -> String {
    let mut previous = Cow::Borrowed("");
    let masked = path.split('/').map(|segment| {
        let decoded = percent(segment);
        let is_secret = forms::is_opaque(&decoded)
            || forms::is_token_in_path(&previous, &decoded)
            || Redactor::masking().value(&decoded, MAX_LAYERS).is_some()
            || (decoded.contains('@') && decoded.contains(':'));
        previous = decoded;
        if is_secret { MASK } else { segment }
    });
    masked.collect::<Vec<_>>().join("/")
}

/// A field's name for a message. Where a body does not parse, a name may be a piece of its values.
pub fn masked_name(name: &str) -> Cow<'_, str> {
    /// A quoted key, or several lines.
    static TORN: LazyLock<Regex> = LazyLock::new(|| pattern(r#"["']\s*(:|=>)|\n"#));
    let is_usual = |c: char| c.is_alphanumeric() || "_-.[]@$/".contains(c);
    let may_be_token = |key: &str| {
        key.starts_with("eyJ") || (key.len() >= 12 && key.contains(|c: char| c.is_ascii_digit()))
    };
    if name.chars().all(is_usual) && !name.split('.').any(may_be_token) {
        name.into()
    } else if TORN.is_match(name) {
        MASK.into()
    } else {
        let masked = Redactor::masking().value(name, MAX_LAYERS);
        masked.map_or(name.into(), Cow::Owned)
    }
}

/// A path, a hub name or a URL for a message, without a user, a query or a fragment.
pub fn masked_address(address: &str) -> String {
    let (scheme, rest) = address.split_at(address.find("://").map_or(0, |at| at + "://".len()));
    let rest = match rest.rsplit_once('@') {
        Some((user, rest)) if !scheme.is_empty() || user.contains(':') => rest,
        _ => rest,
    };
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    match rest.split_once('/') {
        Some((host, path)) if scheme.starts_with("http") => {
            format!("{scheme}{host}/{}", masked_path(path))
        }
        _ => format!("{scheme}{rest}"),
    }
}

/// The message of a deserialiser, without the input that it quotes.
pub fn without_quoted_input(error: &impl ToString) -> String {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?s)(invalid (?:type|value): [a-z ]*[a-z]|unknown variant) ["`].*["`], expected"#,
        )
    });
    QUOTED.replace(&error.to_string(), "$1, expected").into()
}
