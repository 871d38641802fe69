//! A vocabulary for spotting what is out of place: each field's common words, and the shapes of all
//! others.
//!
//! A rare name is as unlikely as a stray quote, so spelling it out would hide the quote. Its shape,
//! a capital and some small letters, is no surprise at all.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Token;
use super::wordpiece::{SPECIAL, words};
use crate::profile::word_shape;

const UNKNOWN: &str = "[UNK]";
/// A word is common if one in this many texts has it in the same field.
const COMMON_ONE_IN: usize = 5000;

#[derive(Clone, Deserialize, Serialize)]
pub struct Shapes(BTreeMap<String, u32>);

impl Shapes {
    pub fn learn(texts: &[&str], size: usize) -> Self {
        let mut counts = foldhash::HashMap::<_, usize>::default();
        for (_, field, word) in texts.iter().flat_map(|text| in_fields(text)) {
            *counts.entry((field, word)).or_default() += 1;
        }
        let fewest = (texts.len() / COMMON_ONE_IN).max(super::MIN_FREQUENCY as usize);
        let mut entries = BTreeMap::<String, usize>::new();
        for ((field, word), count) in counts {
            let is_kept = count >= fewest
                && word.starts_with(char::is_alphanumeric)
                && !word.bytes().all(|byte| byte.is_ascii_digit());
            *entries
                .entry(if is_kept {
                    entry(field, word)
                } else {
                    word_shape(word)
                })
                .or_default() += count;
        }
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let special = SPECIAL.into_iter().chain([UNKNOWN]).map(str::to_owned);
        Self(
            special
                .chain(entries.into_iter().take(size).map(|(entry, _)| entry))
                .zip(0..)
                .collect(),
        )
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn id(&self, token: &str) -> Option<u32> {
        self.0.get(token).copied()
    }

    pub fn spelling(&self, id: u32) -> Option<String> {
        Some(self.0.iter().find(|entry| *entry.1 == id)?.0.clone())
    }

    pub fn encode(&self, text: &str, tokens: &mut Vec<Token>) {
        tokens.extend(in_fields(text).map(|(position, field, word)| {
            Token {
                id: self
                    .id(&entry(field, word))
                    .or_else(|| self.id(&word_shape(word)))
                    .unwrap_or(SPECIAL.len() as u32),
                characters: position..position + word.chars().count(),
            }
        }));
    }
}

/// Each word's position, the field that it is in, and the word. A text's first word names its field.
/// A missing value is an empty word, so that it can be a surprise too.
fn in_fields(text: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    let missing = text.ends_with('=').then(|| (text.chars().count(), ""));
    words(text)
        .chain(missing)
        .scan(None, |field, (position, word)| {
            let within = field.unwrap_or_default();
            field.get_or_insert(word);
            Some((position, within, word))
        })
}

fn entry(field: &str, word: &str) -> String {
    format!("{field}\n{word}")
}
