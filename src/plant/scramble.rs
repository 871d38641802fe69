//! Input noise that keeps a model from memorising requests.
//!
//! A name, a number or a password that occurs in one attack would identify it as well as the attack
//! itself does. So rare words are often replaced by random ones of the same shape.

use foldhash::{HashMap, HashSet};
use rand::RngExt;

use super::shares::SHARES;
use crate::dataset::synthetic::Random;

/// A word that occurs this often is left alone.
const COMMON: usize = 9;

/// Knows the words that several different values share.
pub struct Scrambler(HashSet<String>);

impl Scrambler {
    /// Learns from each text and how often it occurs.
    pub fn new<'a>(texts: impl IntoIterator<Item = (&'a str, usize)>) -> Self {
        let mut counts = HashMap::<&str, usize>::default();
        for (text, repeats) in texts {
            words(text).for_each(|word| *counts.entry(word).or_default() += repeats);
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
            if !random.random_bool(SHARES.scrambled_word) {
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
