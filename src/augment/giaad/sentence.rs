//! A request as GIAAD reads it: one line of text, split into entities (section IV.A).

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashMap;

use crate::request::{Location, Request, Slot};

/// The z-score of a confidence of 99.999999%.
const RESERVED_Z_SCORE: f64 = 5.73;
/// The models read about this far, so a huge body costs no more than a usual one.
const MOST_CHARACTERS: usize = 1024;

/// The method, path, query and body, decoded. Headers are left as they are.
pub struct Sentence {
    pub text: String,
    pub slots: Vec<Slot>,
    /// Where each slot's value starts in the text, in characters.
    starts: Vec<usize>,
}

/// A run of letters and digits in a value.
pub struct Entity {
    pub slot: usize,
    /// Its place in the sentence.
    pub characters: Range<usize>,
}

impl Sentence {
    pub fn new(request: &Request) -> Self {
        let mut slots = request.slots();
        slots.retain(|slot| !matches!(slot.location, Location::Header | Location::Cookie));
        let (mut text, mut starts) = (format!("{} ", request.method), Vec::new());
        for slot in &slots {
            if slot.location == Location::Path {
                text.push('/');
            } else {
                text.extend(["&", &slot.name, "="]);
            }
            let start = text.chars().count();
            if start >= MOST_CHARACTERS {
                break;
            }
            starts.push(start);
            text.push_str(&slot.value);
        }
        Self {
            text: text.chars().take(MOST_CHARACTERS).collect(),
            slots,
            starts,
        }
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        words(&self.text).map(|(_, word)| word)
    }

    /// The entities of the values, less the reserved ones (the paper's `<IGN>`) and the digits of
    /// escapes.
    pub fn entities<'a>(&'a self, reserved: &'a BTreeSet<String>) -> impl Iterator<Item = Entity> {
        self.slots
            .iter()
            .zip(&self.starts)
            .enumerate()
            .flat_map(move |(index, (slot, &start))| {
                let is_free = |&(offset, word): &(usize, &str)| {
                    !reserved.contains(word) && !slot.value[..offset].ends_with('%')
                };
                words(&slot.value)
                    .take_while(|&(offset, _)| offset < MOST_CHARACTERS)
                    .filter(is_free)
                    .map(move |(offset, word)| {
                        let first = start + slot.value[..offset].chars().count();
                        Entity {
                            slot: index,
                            characters: first..first + word.chars().count(),
                        }
                    })
            })
    }

    /// The request with other characters in place of those that end at `end` in the sentence.
    pub fn replace(&self, request: &Request, slot: usize, end: usize, new: &str) -> Request {
        let mut value: Vec<char> = self.slots[slot].value.chars().collect();
        let start = end - self.starts[slot] - new.len();
        for (old, new) in value[start..].iter_mut().zip(new.chars()) {
            // An uncased vocabulary knows only lower case.
            *old = if old.is_ascii_uppercase() {
                new.to_ascii_uppercase()
            } else {
                new
            };
        }
        request.with_value(&self.slots[slot], &String::from_iter(value))
    }
}

/// Splits at punctuation, symbols and spaces. Gives each word's offset in bytes.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let words = text
        .split(|symbol: char| !symbol.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.filter_map(|word| Some((text.substr_range(word)?.start, word)))
}

/// The words whose frequency is over `mean + z × deviation`: the fixed parts of the API.
pub fn reserved_words(sentences: &[Sentence]) -> BTreeSet<String> {
    let mut counts = HashMap::<&str, u64>::default();
    for word in sentences.iter().flat_map(Sentence::words) {
        *counts.entry(word).or_default() += 1;
    }
    let moment = |power| {
        counts.values().map(|count| count.pow(power)).sum::<u64>() as f64 / counts.len() as f64
    };
    let threshold = moment(1) + RESERVED_Z_SCORE * (moment(2) - moment(1).powi(2)).max(0.0).sqrt();
    counts
        .iter()
        .filter(|&(_, &count)| count as f64 > threshold)
        .map(|(&word, _)| word.to_owned())
        .collect()
}

/// The length and type of a text: each ASCII digit and letter stands for its class.
pub fn shape(text: &str) -> String {
    let class = |symbol| match symbol {
        '0'..='9' => '0',
        'a'..='z' => 'a',
        'A'..='Z' => 'A',
        other => other,
    };
    text.chars().map(class).collect()
}
