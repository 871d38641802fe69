//! The secrets within one value, under each of its layers.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use rand::SeedableRng;

use super::{Random, fields, forms, redact, stand_in};
use crate::request::{self, Request, peel, text_in_base64};

pub const MASK: &str = "*";

/// A stretch of text, and its replacement unless it is hidden whole.
type Edit = (Range<usize>, Option<String>);

/// Its methods return nothing for text without a secret.
pub struct Redactor<'a> {
    /// Draws the stand-ins. Without it, secrets are masked.
    pub random: Option<Random>,
    /// A multipart boundary looks like a token, and must stay what it is.
    pub boundary: &'a str,
}

impl<'a> Redactor<'a> {
    pub fn drawing(seed: u64, boundary: &'a str) -> Self {
        Self {
            random: Some(Random::seed_from_u64(seed)),
            boundary,
        }
    }

    pub fn masking() -> Self {
        Self {
            random: None,
            boundary: "",
        }
    }

    pub fn hide(&mut self, secret: &str) -> String {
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
    pub fn value(&mut self, value: &str, layers: usize) -> Option<String> {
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
        if let Some(runs) = request::runs_of_lines(value) {
            let changed: Vec<_> = runs.iter().map(|run| self.value(run, layers)).collect();
            let kept = runs.iter().zip(&changed);
            let kept = kept.map(|(&run, changed)| changed.as_deref().unwrap_or(run));
            return changed.iter().any(Option::is_some).then(|| kept.collect());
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
    pub fn outside_slots(&mut self, written: &str, layers: usize) -> Option<String> {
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
    pub fn text(&mut self, text: &str, layers: usize) -> Option<String> {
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

/// Whether text is too short and plain to hold a secret that its name does not point to.
fn is_plain(text: &str) -> bool {
    text.len() < 12
        && !text
            .bytes()
            .any(|byte| b"=:>%&\\ ".contains(&byte) || !byte.is_ascii())
}
