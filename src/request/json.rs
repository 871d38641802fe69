//! The leaves of a JSON document, with their names and places.
//!
//! `serde_json` validates the document and decodes its strings. Its tree is no use here, since it
//! forgets repeated keys and where each value lay.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, IgnoredAny, Visitor};

use super::{SHORTEST_CUT, Unread};

/// Whether the text is a JSON object or array.
pub fn is_document(text: &str) -> bool {
    text.trim_ascii_start().starts_with(['{', '['])
        && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Whether the text is the start of one such document, which goes on.
pub fn begins_document(text: &str) -> bool {
    text.trim_ascii_start().starts_with(['{', '['])
        && serde_json::from_str::<IgnoredAny>(text).is_err_and(|error| error.is_eof())
}

/// Whether the text is one document or several, as in NDJSON, of which the last may be cut short.
pub fn begins_documents(text: &str) -> bool {
    let mut documents = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    text.trim_ascii_start().starts_with(['{', '['])
        && documents
            .find_map(Result::err)
            .is_none_or(|error| error.is_eof() && text.len() >= SHORTEST_CUT)
}

/// Text that begins with a line of JSON and goes on, as NDJSON and Sentry's envelopes do, divided
/// into its lines of JSON and the stretches between them.
pub fn runs_of_lines(text: &str) -> Option<Vec<&str>> {
    let (first, _) = text
        .starts_with(['{', '['])
        .then(|| text.split_once('\n'))??;
    if !is_document(first) {
        return None;
    }
    let (mut runs, mut start, mut end) = (Vec::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        if is_document(line) {
            runs.extend([&text[start..end], line]);
            start = end + line.len();
        }
        end += line.len();
    }
    runs.push(&text[start..]);
    runs.retain(|run| !run.is_empty());
    Some(runs)
}

/// Adds a key, written with its quotes, to a dotted name.
pub fn extend_name(name: &mut String, key: &str) {
    if !name.is_empty() {
        name.push('.');
    }
    name.push_str(&text_of(key));
}

/// Calls `visit` with the dotted name and the source text of each string, number, constant and
/// empty container of text that [`begins_documents`]. The items of an array share its name.
pub fn visit_leaves<'a>(
    document: &'a str,
    root: &str,
    max_depth: usize,
    mut visit: impl FnMut(&str, &'a str) -> Result<(), Unread>,
) -> Result<(), Unread> {
    let mut name = root.to_owned();
    // For each open container, the length of its own name.
    let mut open = Vec::new();
    let mut rest = document.trim_ascii_start();
    while !rest.is_empty() {
        let (token, after) = rest.split_at(token_length(rest));
        rest = after.trim_ascii_start();
        match token {
            "{" | "[" if open.len() == max_depth => return Err(Unread::TooDeep),
            "{" | "[" => {
                open.push(name.len());
                if rest.starts_with(['}', ']']) && !name.is_empty() {
                    visit(&name, &token[..0])?;
                }
            }
            "}" | "]" => name.truncate(open.pop().unwrap_or(root.len())),
            "," => name.truncate(open.last().copied().unwrap_or(root.len())),
            ":" => {}
            key if rest.starts_with(':') => extend_name(&mut name, key),
            leaf => visit(&name, leaf)?,
        }
    }
    Ok(())
}

fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    match bytes[0] {
        b'{' | b'}' | b'[' | b']' | b',' | b':' => 1,
        b'"' => {
            let mut at = 1;
            while let Some(offset) = bytes
                .get(at..)
                .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
            {
                at += offset + 1;
                if bytes[at - 1] == b'"' {
                    return at;
                }
                at += 1;
            }
            text.len()
        }
        _ => {
            let end = text.find([',', '}', ']', ' ', '\t', '\r', '\n']);
            end.unwrap_or(text.len())
        }
    }
}

/// The text of a leaf: a string without its quotes and escapes, anything else as written.
pub fn text_of(leaf: &str) -> Cow<'_, str> {
    let Some(content) = leaf.strip_prefix('"') else {
        return Cow::Borrowed(leaf);
    };
    if !content.contains('\\') {
        return Cow::Borrowed(content.trim_suffix('"'));
    }
    let decoded = serde_json::Deserializer::from_str(leaf).deserialize_bytes(LenientString);
    decoded.map_or(Cow::Borrowed(content), Cow::Owned)
}

/// Reads a string as bytes, so that one lone surrogate does not keep all its escapes encoded.
struct LenientString;

impl Visitor<'_> for LenientString {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}
