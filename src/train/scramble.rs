//! Keeps a model from learning requests by heart.
//!
//! A name, a number or a password that occurs in one attack would identify it as well as the attack
//! itself does. So rare words are often replaced by random ones of the same shape.

use foldhash::{HashMap, HashSet};
use rand::RngExt;

use super::Example;

use crate::nn::Random;

/// A word that occurs this often is left alone.
const COMMON: usize = 9;
/// How often a rarer one is replaced.
const SHARE: f64 = 0.5;

/// Knows the words that several different values share.
pub struct Scrambler(HashSet<String>);

impl Scrambler {
    pub fn new(examples: &[Example]) -> Self {
        let (mut counts, mut seen) = (HashMap::<&str, usize>::default(), HashSet::default());
        let texts = examples.iter().flat_map(|example| {
            let pieces = example.reading.all_pieces();
            pieces.map(|piece| (piece.text.as_str(), example.record.origin.is_none()))
        });
        // A generated request repeats its source, which makes none of its words any more common.
        let counted = texts.filter(|&(text, is_original)| seen.insert(text) || is_original);
        for word in counted.flat_map(|(text, _)| words(text)) {
            *counts.entry(word).or_default() += 1;
        }

        Self(
            counts
                .into_iter()
                .filter(|&(_, count)| count >= COMMON)
                .map(|(word, _)| word.to_owned())
                .collect(),
        )
    }

    pub fn scramble(&self, text: &str, random: &mut Random) -> String {
        let mut bytes = text.as_bytes().to_vec();
        for word in words(text).filter(|&word| !self.0.contains(word)) {
            if !random.random_bool(SHARE) {
                continue;
            }
            let start = text.substr_range(word).unwrap_or_default().start;
            let escape = if text[..start].ends_with('%') { 2 } else { 0 };
            for byte in bytes[start..start + word.len()].iter_mut().skip(escape) {
                *byte = random.random_range(match byte {
                    b'0'..=b'9' => b'0'..=b'9',
                    b'a'..=b'z' => b'a'..=b'z',
                    _ => b'A'..=b'Z',
                });
            }
        }
        String::from_utf8(bytes).expect("only ASCII has changed")
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|symbol: char| !symbol.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
}
