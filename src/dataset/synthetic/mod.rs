//! Traffic that the project makes up: attack values, harmless values that look alike, and the
//! sample requests of an imaginary shop.
//!
//! The values come from the grammars beside this file, which were written from general knowledge of
//! each attack class and hold nothing from any benchmark.

mod grammar;
mod shop;

use std::sync::LazyLock;

use rand::prelude::*;

use self::grammar::Grammar;
pub use self::shop::sample;

/// The generator behind all synthetic traffic. Its sequence is the same on every platform.
pub type Random = rand_pcg::Pcg64Mcg;

/// The classes of built-in attacks. Each is a rule of `attacks.txt`.
pub const ATTACK_CLASSES: [&str; 10] = [
    "sqli",
    "xss",
    "command-injection",
    "code-injection",
    "template-injection",
    "path-traversal",
    "log4j",
    "xxe",
    "response-splitting",
    "log-forging",
];

/// The classes that are attacks in a path, and could be slips in a field.
pub const PROBE_CLASSES: [&str; 2] = ["probe", "file-probe"];

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    Grammar::parse(&[
        include_str!("words.txt"),
        include_str!("harmless.txt"),
        include_str!("clients.txt"),
        include_str!("attacks.txt"),
    ])
});

/// Fills in a template, such as `«word»@«domain»`.
pub fn expand(template: &str, random: &mut Random) -> String {
    GRAMMAR.expand(template, random)
}

/// The name and value of an ordinary header that a model reads.
pub fn header(random: &mut Random) -> (String, String) {
    let written = expand("«header»", random);
    let (name, value) = written.split_once(": ").unwrap_or_default();
    (name.to_owned(), value.to_owned())
}

/// A cookie with an ordinary name.
pub fn cookie(value: &str, random: &mut Random) -> String {
    expand("««cookie-name»¦«word»»=", random) + value
}

/// The templates of one rule, such as an attack class.
pub fn forms(rule: &str) -> &'static [&'static str] {
    GRAMMAR.alternatives(rule)
}

/// An attack of the given form, at times in the disguises that are used to get past filters.
pub fn attack(class: &str, form: &str, random: &mut Random) -> String {
    let mut value = expand(form, random);
    if matches!(class, "sqli" | "xss") {
        value = vary_case(&value, random);
    }
    if class == "sqli" && random.random_ratio(1, 6) {
        value = value.replace(' ', &expand("«sql-space»", random));
    } else if random.random_ratio(1, 25) {
        // A form-encoded value that was then escaped again, or put where `+` is not a space.
        value = value.replace(' ', "+");
    }
    value
}

/// The text as it is, in upper or lower case, or in a random mix.
pub fn vary_case(text: &str, random: &mut Random) -> String {
    match random.random_range(0..10) {
        0..=2 => text.to_ascii_uppercase(),
        3 => text.to_ascii_lowercase(),
        4 => {
            let flip = |c: char| {
                if random.random() {
                    c.to_ascii_uppercase()
                } else {
                    c
                }
            };
            text.chars().map(flip).collect()
        }
        _ => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::dataset::Counts;

    #[test]
    fn every_form_of_every_rule_expands_wholly() {
        let mut random = Random::seed_from_u64(0);
        for rule in GRAMMAR.rules() {
            for form in forms(rule).iter().flat_map(|form| [form; 8]) {
                let text = expand(form, &mut random);
                assert!(!text.contains(['«', '¦', '»']), "{rule}: {text}");
                assert!(
                    !form.contains("«kept»") || form.contains("«keep:"),
                    "{form}"
                );
            }
        }
    }

    #[test]
    fn the_sample_is_always_the_same_and_holds_every_class() {
        let records = sample();
        assert_eq!(records, sample());
        let counts = Counts::of(&records);
        assert!(counts.benign > 1000 && counts.malicious > 1000, "{counts}");
        let classes: BTreeSet<_> = records.iter().filter_map(|r| r.attack.as_deref()).collect();
        assert_eq!(classes, ATTACK_CLASSES.into());
    }
}
