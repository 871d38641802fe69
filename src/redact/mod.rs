//! The one redactor, for all that is stored, learned from, logged or printed.
//!
//! A secret shows by its field's name, by the name in its name-and-value pair, or by its form. It is
//! looked for under every layer that the parser takes off. Stored traffic gets a stand-in for it,
//! and a message gets `*`.

mod fields;
mod forms;
mod names;
mod stand_in;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use rand::SeedableRng;
use regex::Regex;

use self::names::Name;
use crate::request::{self, Location, Request, Slot, digest, peel, percent, text_in_base64};

/// A stretch of text, and its replacement unless it is hidden whole.
type Edit = (Range<usize>, Option<String>);
type Random = rand_pcg::Pcg64Mcg;

/// As many layers as the parser takes off by default. What lies deeper is replaced whole.
const MAX_LAYERS: usize = 16;
const MASK: &str = "*";

/// Replaces passwords, tokens and session cookies with stand-ins. The label plays no part.
pub fn replace_secrets(request: &mut Request) {
    if let Some((scheme, rest)) = request.url.split_once("://")
        && let Some((user, address)) = rest.split_once('@')
        && matches!(scheme, "http" | "https")
        && !user.contains(['/', '?'])
    {
        request.url = format!("{scheme}://{address}");
    }
    redact(request, MAX_LAYERS, 0);
}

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
    let is_usual = |c: char| c.is_alphanumeric() || "_-.[]@$/".contains(c);
    if name.contains(['"', '\'', '=', '{', '\n']) {
        MASK.into()
    } else if name.chars().all(is_usual) && name.split('.').all(|key| key.len() < 12) {
        name.into()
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

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

fn holds_secret(kind: Name, name: &str, value: &str) -> bool {
    let is_digits = || value.bytes().all(|byte| byte.is_ascii_digit());
    match kind {
        Name::Secret if matches!(value, "" | "true" | "false" | "null") => false,
        // What a language model counts.
        Name::Secret => !(is_digits() && name.to_ascii_lowercase().ends_with("tokens")),
        Name::Suggestive if name == "code" && value.len() == 6 => is_digits(),
        Name::Suggestive => {
            let is_one_token = value
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"+/-_=.~".contains(&byte));
            is_one_token
                && value.contains(|c: char| c.is_ascii_digit())
                && !value.starts_with('/')
                && is_session(value)
        }
        Name::Ordinary => false,
    }
}

fn is_session(value: &str) -> bool {
    forms::is_opaque(value) && text_in_base64(value).is_none()
}

/// Whether text is too short and plain to hold a secret that its name does not point to.
fn is_plain(text: &str) -> bool {
    text.len() < 12
        && !text
            .bytes()
            .any(|byte| b"=:>%&\\ ".contains(&byte) || !byte.is_ascii())
}

/// Returns whether anything was replaced.
fn redact(request: &mut Request, layers: usize, mut seed: u64) -> bool {
    let whole = request
        .is_torn()
        .then(|| Redactor::drawing(seed, "").text(&request.body, layers));
    let mut has_changed = false;
    if let Some(body) = whole.flatten() {
        (*request, has_changed) = (std::mem::take(request).with_body(body), true);
    }
    // Repeats and GET/POST twins get the same stand-ins, and other requests get others.
    let secrets = secret_slots(request, layers, &mut seed);
    let boundary = request::boundary(request).unwrap_or_default().to_owned();
    let redactor = |name: &str| Redactor::drawing(seed ^ digest([name]), &boundary);
    for (slot, is_whole) in secrets.iter().rev() {
        let mut redactor = redactor(&slot.name);
        let value = if *is_whole {
            Some(redactor.hide(&slot.value))
        } else {
            redactor.value(&slot.value, layers)
        };
        request.set_value(slot, value.as_deref().unwrap_or(&slot.value));
    }
    request.change_outside_slots(|written| {
        let changed = redactor("").outside_slots(written, layers);
        has_changed |= changed.is_some();
        changed
    });
    has_changed || !secrets.is_empty()
}

/// The slots that hold a secret, each with whether all of it is one. The others add to the seed.
fn secret_slots(request: &Request, layers: usize, seed: &mut u64) -> Vec<(Slot, bool)> {
    let slots = request.slots_where(|_, _, _| true);
    let is_naming =
        |slot: &Slot| slot.location != Location::Path && names::names_a_secret(&slot.value);
    let paired = if slots.iter().any(is_naming) {
        names::paired_secrets(
            slots
                .iter()
                .map(|slot| (slot.name.as_str(), is_naming(slot))),
        )
    } else {
        Vec::new()
    };
    let mut probe = Redactor::masking();
    probe.boundary = request::boundary(request).unwrap_or_default();
    let mut found = Vec::new();
    for (index, slot) in slots.iter().enumerate() {
        let Slot { name, value, .. } = slot;
        let is_whole = if slot.location == Location::Path {
            let previous = index
                .checked_sub(1)
                .map_or("", |before| &slots[before].value);
            forms::is_token_in_path(previous, value) && text_in_base64(value).is_none()
        } else {
            let kind = match Name::of(name) {
                _ if paired.binary_search(&index).is_ok() => Name::Secret,
                _ if request
                    .name_in_pair(slot)
                    .is_some_and(names::names_a_secret) =>
                {
                    Name::Secret
                }
                _ if slot.location == Location::Cookie && is_session(value) => Name::Secret,
                kind => kind,
            };
            holds_secret(kind, name, value)
        };
        if is_whole || probe.value(value, layers).is_some() {
            found.push((slot.clone(), is_whole));
        } else if !matches!(slot.location, Location::Header | Location::Cookie) {
            *seed = seed.wrapping_add(digest([name.as_str(), value]));
        }
    }
    found
}

/// Its methods return nothing for text without a secret.
struct Redactor<'a> {
    /// Draws the stand-ins. Without it, secrets are masked.
    random: Option<Random>,
    /// A multipart boundary looks like a token, and must stay what it is.
    boundary: &'a str,
}

impl<'a> Redactor<'a> {
    fn drawing(seed: u64, boundary: &'a str) -> Self {
        Self {
            random: Some(Random::seed_from_u64(seed)),
            boundary,
        }
    }

    fn masking() -> Self {
        Self {
            random: None,
            boundary: "",
        }
    }

    fn hide(&mut self, secret: &str) -> String {
        let random = self.random.as_mut();
        random.map_or(MASK.into(), |random| stand_in::stand_in(secret, random))
    }

    /// Hides a secret within text, whose escapes must stay what they are.
    fn hide_in_place(&mut self, secret: &str) -> String {
        let random = self.random.as_mut();
        random.map_or(MASK.into(), |random| stand_in::scrambled(secret, random))
    }

    /// A value under any layers of encoding. One that held a secret loses those that a model would
    /// not see either.
    fn value(&mut self, value: &str, layers: usize) -> Option<String> {
        if is_plain(value) {
            return None;
        }
        let Some(layers) = layers.checked_sub(1) else {
            return Some(self.hide_in_place(value));
        };
        if request::is_document(value) {
            let mut document = Request::default().with_body(value);
            let seed = self.random.as_mut().map_or(0, rand::RngExt::random);
            let has_changed = redact(&mut document, layers, seed);
            return has_changed.then(|| {
                if self.random.is_some() {
                    document.body
                } else {
                    MASK.into()
                }
            });
        }
        if let Some(inside) = text_in_base64(value).filter(|_| !value.starts_with("Basic ")) {
            let changed = self
                .value(&inside, layers)
                .map(|inside| STANDARD.encode(inside));
            if changed.is_some() || !value.contains(' ') {
                return changed;
            }
        }
        let Some(peeled) = peel(value) else {
            return self.text(value, layers);
        };
        // Only this layer shows where a field's value ends. Forms show on the last one.
        let changed = self.replace(
            value,
            fields::secrets(value)
                .into_iter()
                .map(|secret| (secret, None))
                .collect(),
        );
        let peeled = changed.as_deref().map_or(Some(peeled), peel);
        peeled
            .and_then(|peeled| self.value(&peeled, layers))
            .or(changed)
    }

    /// Names and markup, whose encoding is part of the request's syntax.
    fn outside_slots(&mut self, written: &str, layers: usize) -> Option<String> {
        if written.len() < 8 {
            return None;
        }
        if peel(written).is_none() {
            return self.text(written, layers);
        }
        let mut probe = Redactor {
            random: None,
            ..*self
        };
        let lines = written.split_inclusive('\n');
        let secret = lines.filter(|line| probe.value(&line.replace('+', " "), layers).is_some());
        let edits = secret.filter_map(|line| Some((written.substr_range(line)?.into(), None)));
        self.replace(written, edits.collect())
    }

    /// Text as it stands.
    fn text(&mut self, text: &str, layers: usize) -> Option<String> {
        let mut secrets = fields::secrets(text);
        secrets.extend(forms::known(text));
        let mut edits: Vec<Edit> = secrets.into_iter().map(|secret| (secret, None)).collect();
        for run in forms::RUN.find_iter(text) {
            let (start, run) = (run.start(), run.as_str());
            if self.boundary.contains(run.trim_matches(['-', '=']))
                || (!self.boundary.is_empty() && run.contains(self.boundary))
            {
                continue;
            }
            let found = self.tokens_in(run, layers).into_iter();
            edits.extend(found.map(|(range, new)| (start + range.start..start + range.end, new)));
        }
        self.replace(text, edits)
    }

    fn replace(&mut self, text: &str, mut edits: Vec<Edit>) -> Option<String> {
        edits.retain(|(range, _)| !range.is_empty());
        edits.sort_by_key(|(range, _)| range.start);

        let (mut result, mut copied) = (String::new(), 0);
        for (range, new) in edits {
            if range.end > copied {
                let new = new.filter(|_| range.start >= copied);
                let start = range.start.max(copied);
                result += &text[copied..start];
                result += &new.unwrap_or_else(|| self.hide_in_place(&text[start..range.end]));
                copied = range.end;
            }
        }
        (copied > 0).then(|| result + &text[copied..])
    }

    /// The tokens in a run that may be a path.
    fn tokens_in(&mut self, run: &str, layers: usize) -> Vec<Edit> {
        let mut in_base64 = |text: &str| {
            let engine = if text.contains(['+', '/', '=']) {
                STANDARD
            } else {
                URL_SAFE_NO_PAD
            };
            let inside = text_in_base64(text)?;
            Some(
                self.value(&inside, layers)
                    .map(|inside| engine.encode(inside)),
            )
        };
        if let Some(changed) = in_base64(run) {
            return Vec::from_iter(changed.map(|new| (0..run.len(), Some(new))));
        }
        let (mut tokens, mut previous, mut has_base64) = (Vec::new(), None, false);
        for segment in run.split('/') {
            let range = run.substr_range(segment).unwrap_or_default().into();
            let changed = in_base64(segment);
            has_base64 |= changed.is_some();
            match (changed, previous.replace(segment)) {
                (Some(changed), _) => tokens.extend(changed.map(|new| (range, Some(new)))),
                (None, Some(previous)) if forms::is_token_in_path(previous, segment) => {
                    tokens.push((range, None));
                }
                (None, _) => tokens.extend(forms::is_random(segment).then_some((range, None))),
            }
        }
        // In standard base64, a slash is a symbol like any other.
        if !run.starts_with('/') && !has_base64 && forms::is_random(run) {
            let is_path = run.split('/').any(|segment| {
                segment.len() > 2 && segment.bytes().all(|byte| byte.is_ascii_lowercase())
            });
            if tokens.is_empty() || !is_path {
                return vec![(0..run.len(), None)];
            }
        }
        tokens
    }
}
