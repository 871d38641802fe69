//! The functions of the [grammar](super::grammar).

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rand::prelude::*;

use super::{Random, vary_case};

const TOKEN: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

pub fn call(function: &str, text: &str, random: &mut Random) -> String {
    let count = || text.parse().expect("a number of characters");
    let each =
        |write: fn(u32) -> String| -> String { text.chars().map(u32::from).map(write).collect() };
    match function {
        // That many random characters.
        "digits" => characters(&TOKEN[..10], count(), random),
        "hex" => characters(&TOKEN[..16], count(), random),
        "letters" => characters(&TOKEN[10..36], count(), random),
        "token" => characters(TOKEN, count(), random),
        "latin1" => (0..count())
            .map(|_| char::from(random.random::<u8>()))
            .collect(),
        "han" => (0..count())
            .map(|_| random.random_range('\u{4e00}'..='\u{9fa5}'))
            .collect(),
        // An opaque token of letters, digits and these marks.
        "noise" => {
            let letters = [
                &TOKEN[..10],
                &TOKEN[..16],
                &TOKEN[..36],
                TOKEN,
                TOKEN,
                TOKEN,
            ];
            let alphabet = [letters[random.random_range(0..letters.len())], text].concat();
            characters(&alphabet, random.random_range(8..200), random)
        }
        // The character with this hexadecimal code.
        "char" => char::from(u8::from_str_radix(text, 16).expect("a character code")).into(),
        "repeat" => text.repeat(random.random_range(1..=10)),
        // The text up to a random place, as loggers cut it.
        "cut" => {
            text[..text.ceil_char_boundary(random.random_range(text.len() / 2..=text.len()))].into()
        }
        // The text in two parts with a `+` between them, as in `'ale'+'rt'`.
        "concatenated" => {
            let middle = text.ceil_char_boundary(random.random_range(1..text.len()));
            format!("'{}'+'{}'", &text[..middle], &text[middle..])
        }
        // Another word, which has much of this one in it.
        "altered" => {
            let at = random.random_range(0..text.len());
            let letters = characters(&TOKEN[10..36], random.random_range(1..=3), random);
            let (before, after) = (&text[..at], &text[at + 1..]);
            [
                [before, &letters, after],
                [before, &letters, ""],
                ["", &letters, after],
            ][random.random_range(0..3)]
            .concat()
        }
        "base64" => STANDARD.encode(text),
        "base64url" => URL_SAFE_NO_PAD.encode(text),
        "url" => utf8_percent_encode(text, NON_ALPHANUMERIC).to_string(),
        "quoted" => serde_json::Value::from(text).to_string(),
        "hexed" => hex::encode(text),
        "x-escaped" => each(|code| format!("\\x{code:02x}")),
        "u-escaped" => each(|code| format!("\\u{code:04x}")),
        "brace-escaped" => each(|code| format!("\\u{{{code:04x}}}")),
        "octal-escaped" => each(|code| format!("\\{code:o}")),
        "codes" => each(|code| format!("{code},")).trim_suffix(',').into(),
        "upper" => text.to_uppercase(),
        "any-case" => vary_case(text, random),
        "title" => {
            let (first, rest) = text.split_at(text.ceil_char_boundary(1));
            first.to_uppercase() + rest
        }
        _ => panic!("no function is named {function}"),
    }
}

fn characters(alphabet: &str, count: usize, random: &mut Random) -> String {
    let picked = alphabet
        .as_bytes()
        .choose_iter(random)
        .expect("an alphabet");
    picked.take(count).copied().map(char::from).collect()
}
