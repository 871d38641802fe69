//! Traffic that the project makes up: attack values, harmless values that look alike, and the
//! sample requests of an imaginary shop.
//!
//! The values come from the grammars beside this file, which were written from general knowledge of
//! each attack class and hold nothing from any benchmark.

mod functions;
mod grammar;
mod shop;

use std::sync::LazyLock;

use rand::prelude::*;

use self::grammar::Grammar;
pub use self::shop::sample;

/// The generator behind all synthetic traffic. Its sequence is the same on every platform.
pub type Random = rand_pcg::Pcg64Mcg;

/// The classes of attack in the sample. Each is a rule of the grammar.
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

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    Grammar::parse(&[
        include_str!("words.txt"),
        include_str!("harmless.txt"),
        include_str!("clients.txt"),
        include_str!("telemetry.txt"),
        include_str!("languages.txt"),
        include_str!("attacks.txt"),
        include_str!("exploits.txt"),
    ])
});

/// Fills in a template, such as `«word»@«domain»`.
pub fn expand(template: &str, random: &mut Random) -> String {
    GRAMMAR.expand(template, random)
}

/// One of a rule's attacks, at times in the disguises that are used to get past filters.
pub fn attack(rule: &str, random: &mut Random) -> String {
    let mut value = expand(&format!("«{rule}»"), random);
    let is_sql = rule.starts_with("sqli");
    if (is_sql || rule == "xss") && random.random() {
        value = vary_case(&value, random);
    }
    if is_sql && random.random_ratio(1, 6) {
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
        for text in (0..8).flat_map(|_| GRAMMAR.expand_all(&mut random)) {
            // Random bytes may hold a bracket by chance.
            let is_binary = text.contains(|symbol| ('\u{80}'..'\u{a0}').contains(&symbol))
                || text.contains("%AC%ED");
            assert!(is_binary || !text.contains(['«', '¦', '»']), "{text}");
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
