//! What takes a secret's place in stored traffic.
//!
//! A stand-in has the length, punctuation and kinds of character of its secret, and is drawn from
//! a generator that never sees the secret. So it tells nothing more, and guesses cannot be checked
//! against it. An attack in a secret field keeps its marks and its language's keywords.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use foldhash::{HashMap, HashSet};
use rand::prelude::*;
use regex::Regex;

use super::{Random, pattern};
use crate::request::{peel, text_in_base64};

/// A word this long is a token, and its stand-in need not be pronounceable.
const LONG_WORD: usize = 16;
/// More layers of encoding than these are replaced as they stand.
const MAX_LAYERS: usize = 4;
const SCHEMES: [&str; 5] = ["Basic ", "Bearer ", "Digest ", "Negotiate ", "Token "];

/// No injection works without one of these.
static INJECTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i-u)['"<>;(=/\\|&`{\n\r]|\bunion\s+(all\s+)?select\b"#));

const KEYWORDS: &str = "alert all and ascii base64 bash benchmark bin boot by case cast cat char chr cmd concat \
    confirm constructor convert cookie count curl delay delete dir dns doctype document drop dual echo else end entity env \
    etc eval exec extractvalue file from group having href http https id iframe img import include \
    information ini insert into javascript jndi ldap like limit location lower ls not null onerror onload \
    onmouseover or order os passwd php ping popen proc prompt proto require rmi schema script select set sh shadow sleep src \
    style substring svg system table then uname union update users values version waitfor wget when where \
    whoami win windows xml";

static KEYWORD_SET: LazyLock<HashSet<&str>> = LazyLock::new(|| KEYWORDS.split(' ').collect());

pub fn stand_in(secret: &str, random: &mut Random) -> String {
    let scheme = SCHEMES
        .into_iter()
        .find(|scheme| secret.starts_with(scheme))
        .unwrap_or_default();
    let layers = std::iter::successors(Some(secret[scheme.len()..].to_owned()), |text| peel(text));
    let plain = layers.take(MAX_LAYERS + 1).last().unwrap_or_default();
    match text_in_base64(&plain) {
        Some(inside) => format!("{scheme}{}", STANDARD.encode(scrambled(&inside, random))),
        None => format!("{scheme}{}", scrambled(&plain, random)),
    }
}

/// The text with other words, and the same punctuation and escapes.
pub fn scrambled(mut text: &str, random: &mut Random) -> String {
    let keeps_keywords = INJECTION.is_match(text);
    // A word that comes twice gets one stand-in, so that `1=1` stays true.
    let mut chosen = HashMap::<&str, String>::default();
    let mut result = String::with_capacity(text.len());
    while let Some(first) = text.chars().next() {
        let escape = match first {
            '%' if text.get(1..3).is_some_and(is_hexadecimal) => 3,
            '\\' if text[1..].starts_with(['n', 'r', 't']) => 2,
            '\\' if text[1..].starts_with('u') && text.get(2..6).is_some_and(is_hexadecimal) => 6,
            _ => 0,
        };
        let word = text
            .find(|c: char| !c.is_alphanumeric())
            .unwrap_or(text.len());
        let (piece, rest) = text.split_at(word.max(escape).max(first.len_utf8()));
        if word == 0 || (keeps_keywords && KEYWORD_SET.contains(&*piece.to_ascii_lowercase())) {
            result.push_str(piece);
        } else {
            result.push_str(
                chosen
                    .entry(piece)
                    .or_insert_with(|| word_like(piece, random)),
            );
        }
        text = rest;
    }
    result
}

fn is_hexadecimal(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Short words come out pronounceable, as people's passwords are.
fn word_like(word: &str, random: &mut Random) -> String {
    let is_long = word.len() >= LONG_WORD;
    let is_hash = is_long && is_hexadecimal(word);
    let mut wants_vowel = random.random_ratio(1, 4);
    let replace = |character: char| {
        let alphabet: &[u8] = match character {
            '0'..='9' => b"0123456789",
            _ if !character.is_ascii() => return *['é', 'ñ', 'ü'].choose(random).unwrap_or(&'é'),
            _ if is_hash => b"abcdef",
            _ if is_long => b"abcdefghijklmnopqrstuvwxyz",
            _ if wants_vowel => b"aaeeioou",
            _ => b"bccddfghjkllmmnnpqrrrsssttvwxyz",
        };
        wants_vowel = !is_long && !wants_vowel && random.random_ratio(3, 4);
        let letter = char::from(alphabet[random.random_range(0..alphabet.len())]);
        if character.is_ascii_uppercase() {
            letter.to_ascii_uppercase()
        } else {
            letter
        }
    };
    let mut like = String::with_capacity(word.len());
    like.extend(word.chars().map(replace));
    like
}
