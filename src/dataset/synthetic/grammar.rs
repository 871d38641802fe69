//! A small grammar for generating text.
//!
//! `== name` starts a rule with one alternative a line, and `== name words` one whose alternatives
//! are separated by spaces. Lines that start with `# ` are comments. Attacks use every ASCII mark,
//! so the rest of the syntax uses none:
//!
//! | Written | Gives |
//! |---|---|
//! | `«name»` | one alternative of that rule |
//! | `«a¦b¦»` | `a`, `b` or nothing |
//! | `«digits:4»`, `«hex:4»`, `«letters:4»`, `«token:4»` | that many random characters |
//! | `«char:0a»` | the character with that hexadecimal code |
//! | `«some:x»`, `«repeat:x»` | `x` a few times: expanded anew each time, or the same each time |
//! | `«keep:x»`, `«kept»` | `x`, and the same text again within one alternative |
//! | `«base64:x»`, `«base64url:x»`, `«url:x»`, `«hexed:x»` | `x` encoded |
//! | `«title:x»`, `«upper:x»` | `x` with its first letter, or all, in upper case |
//! | `«word-of:x»` | one word of `x` |
//!
//! The grammars are part of the program, and a test expands all of them, so a mistake panics.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rand::prelude::*;

use super::Random;

const TOKEN: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

pub struct Grammar(BTreeMap<&'static str, Vec<&'static str>>);

impl Grammar {
    pub fn parse(files: &[&'static str]) -> Self {
        let mut rules = BTreeMap::new();
        for section in files.iter().flat_map(|file| file.split("\n== ").skip(1)) {
            let mut lines = section.lines();
            let heading = lines.next().unwrap_or_default();
            let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("# "));
            let (name, alternatives) = match heading.strip_suffix(" words") {
                Some(name) => (name, lines.flat_map(str::split_ascii_whitespace).collect()),
                None => (heading, lines.collect()),
            };
            assert!(
                rules.insert(name, alternatives).is_none(),
                "two rules are named {name}"
            );
        }
        Self(rules)
    }

    #[cfg(test)]
    pub fn rules(&self) -> impl Iterator<Item = &str> {
        self.0.keys().copied()
    }

    pub fn alternatives(&self, rule: &str) -> &[&'static str] {
        self.0
            .get(rule)
            .unwrap_or_else(|| panic!("no rule is named {rule}"))
    }

    pub fn expand(&self, template: &str, random: &mut Random) -> String {
        let mut expansion = Expansion {
            grammar: self,
            random,
            kept: String::new(),
        };
        expansion.text(template)
    }
}

struct Expansion<'a> {
    grammar: &'a Grammar,
    random: &'a mut Random,
    kept: String,
}

impl Expansion<'_> {
    fn text(&mut self, mut template: &str) -> String {
        let mut text = String::new();
        while let Some((before, after)) = template.split_once('«') {
            let (choices, rest) = choices(after);
            text.push_str(before);
            text.push_str(&match choices[..] {
                [only] => self.reference(only),
                _ => self.one_of(&choices),
            });
            template = rest;
        }
        text + template
    }

    fn one_of(&mut self, templates: &[&str]) -> String {
        let template = templates[self.random.random_range(0..templates.len())];
        self.text(template)
    }

    fn reference(&mut self, reference: &str) -> String {
        let Some((function, template)) = reference.split_once(':') else {
            return match reference {
                "kept" => self.kept.clone(),
                rule => {
                    let outer = std::mem::take(&mut self.kept);
                    let text = self.one_of(self.grammar.alternatives(rule));
                    self.kept = outer;
                    text
                }
            };
        };
        let text = self.text(template);
        match function {
            "digits" => self.characters(&TOKEN[..10], &text),
            "hex" => self.characters(&TOKEN[..16], &text),
            "letters" => self.characters(&TOKEN[10..36], &text),
            "token" => self.characters(TOKEN, &text),
            "char" => char::from(u8::from_str_radix(&text, 16).expect("a character code")).into(),
            "some" => {
                (0..self.random.random_range(0..4)).fold(text, |all, _| all + &self.text(template))
            }
            "repeat" => text.repeat(self.random.random_range(1..=10)),
            "keep" => {
                self.kept.clone_from(&text);
                text
            }
            "base64" => STANDARD.encode(text),
            "base64url" => URL_SAFE_NO_PAD.encode(text),
            "url" => utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string(),
            "hexed" => hex::encode(text),
            "word-of" => {
                let words = text.split(|symbol: char| !symbol.is_ascii_alphabetic());
                let word = words.filter(|word| word.len() > 1).choose(self.random);
                word.unwrap_or("a").to_owned()
            }
            "upper" => text.to_uppercase(),
            "title" => {
                let (first, rest) = text.split_at(text.ceil_char_boundary(1));
                first.to_uppercase() + rest
            }
            _ => panic!("no function is named {function}"),
        }
    }

    fn characters(&mut self, alphabet: &str, count: &str) -> String {
        let count = count.parse().expect("a number of characters");
        let picked = alphabet
            .as_bytes()
            .choose_iter(self.random)
            .expect("an alphabet");
        picked.take(count).copied().map(char::from).collect()
    }
}

/// Splits the text after an opening bracket into its choices and what follows the closing one.
fn choices(text: &str) -> (Vec<&str>, &str) {
    let (mut choices, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, mark) in text.match_indices(['«', '¦', '»']) {
        match (mark, depth) {
            ("«", _) => depth += 1,
            (_, 0) => {
                choices.push(&text[start..at]);
                start = at + mark.len();
                if mark == "»" {
                    return (choices, &text[start..]);
                }
            }
            ("»", _) => depth -= 1,
            _ => {}
        }
    }
    panic!("a bracket is not closed in {text}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_within_a_form_does_not_change_what_the_form_has_kept() {
        let grammar = Grammar::parse(&["\n== inner\n«keep:b»«kept»"]);
        let random = &mut Random::seed_from_u64(0);
        assert_eq!(grammar.expand("«keep:a»«inner»«kept»", random), "abba");
    }
}
