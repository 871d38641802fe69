//! The one redactor, for all that is stored, learned from, logged or printed.
//!
//! A secret shows by its field's name, by the name in its name-and-value pair, or by its form. It is
//! looked for under every layer that the parser takes off. Stored traffic gets a stand-in for it,
//! and a message gets `*`.

mod fields;
mod forms;
mod messages;
mod names;
mod stand_in;
#[cfg(test)]
mod tests;
mod value;

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::quality::RandomState;
use quick_cache::sync::Cache;
use regex::Regex;

pub use self::messages::{masked_address, masked_name, masked_path, without_quoted_input};
use self::names::Name;
use self::value::Redactor;
use crate::request::{self, Location, Request, Slot, digest, text_in_base64};

type Random = rand_pcg::Pcg64Mcg;

/// As many layers as the parser takes off by default. What lies deeper is replaced whole.
const MAX_LAYERS: usize = 16;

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
    let boundary = request::boundary(request).unwrap_or_default();
    let findings = slots.iter().enumerate().map(|(index, slot)| {
        let previous = index
            .checked_sub(1)
            .filter(|_| slot.location == Location::Path);
        let previous = previous.map_or("", |before| &slots[before].value);
        let key = HASHER.hash_one((
            slot.location,
            previous,
            &slot.name,
            &slot.value,
            boundary,
            layers,
        ));
        FINDINGS.get(&key).unwrap_or_else(|| {
            let finding = Finding::of(slot, previous, boundary, layers);
            FINDINGS.insert(key, finding);
            finding
        })
    });
    let findings: Vec<_> = findings.collect();
    let named = slots
        .iter()
        .zip(&findings)
        .map(|(slot, finding)| (slot.name.as_str(), finding.names_a_secret));
    let has_pairs = findings.iter().any(|finding| finding.names_a_secret);
    let paired = if has_pairs {
        names::paired_secrets(named)
    } else {
        Vec::new()
    };
    let mut found = Vec::new();
    for (index, (slot, finding)) in slots.into_iter().zip(findings).enumerate() {
        let is_paired = paired.binary_search(&index).is_ok()
            || (has_pairs
                && request
                    .name_in_pair(&slot)
                    .is_some_and(names::names_a_secret));
        let is_whole =
            finding.is_secret || (is_paired && holds_secret(Name::Secret, "", &slot.value));
        if is_whole || finding.holds_one {
            found.push((slot, is_whole));
        } else if !matches!(slot.location, Location::Header | Location::Cookie) {
            *seed = seed.wrapping_add(digest([slot.name.as_str(), &slot.value]));
        }
    }
    found
}

/// What one slot shows by itself.
#[derive(Clone, Copy)]
struct Finding {
    is_secret: bool,
    holds_one: bool,
    names_a_secret: bool,
}

/// Most of a log is the same user agents and paths. Only hashes are kept, under a random key.
static FINDINGS: LazyLock<Cache<u64, Finding>> = LazyLock::new(|| Cache::new(1 << 14));
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

impl Finding {
    /// `previous` is the segment before one of a path.
    fn of(slot: &Slot, previous: &str, boundary: &str, layers: usize) -> Self {
        let Slot {
            location,
            name,
            value,
            ..
        } = slot;
        let is_secret = match location {
            Location::Path => {
                forms::is_token_in_path(previous, value) && text_in_base64(value).is_none()
            }
            Location::Cookie if is_session(value) => true,
            _ => holds_secret(Name::of(name), name, value),
        };
        let mut probe = Redactor {
            random: None,
            boundary,
        };
        Self {
            is_secret,
            holds_one: !is_secret && probe.value(value, layers).is_some(),
            names_a_secret: !is_secret
                && *location != Location::Path
                && names::names_a_secret(value),
        }
    }
}
