//! Secrets that show by their form, under any name.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::names::Name;
use super::pattern;

/// The fewest letters and digits in a token that nothing else points to.
const SHORTEST_TOKEN: usize = 20;
/// The same where a name or a cookie does, or where it mixes digits with both cases.
pub const SHORTEST_LIKELY_TOKEN: usize = 16;

/// In each, the last group that takes part is the secret.
static KNOWN: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(eyJ[\w-]*(?:\.[\w-]*){2,4})",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:[\w+/=\s:,\\]|-[\w])+)",
        r"\b(?:[Bb]earer|BEARER)[ +]([\w.~+/=-]{16,}|[A-Za-z]*[0-9_-][\w.~+/=-]{3,})",
        r"\bBasic[ +]([A-Za-z0-9+/]{6,}={1,2}|[A-Za-z]*(?:[0-9]|[a-z][A-Z])[A-Za-z0-9+/]{7,})",
        // A password or token before the host of an address.
        r#"://[\w.%+-]*:((?u:[^ \t\r\n/"'<>])+)@[\w\[]|://([\w.%+-]{12,})@[\w\[]"#,
        r"\b(?:AKIA|ASIA)([A-Z0-9]{16})\b",
        r"\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k_(?:live|test)_|whsec_|shp[a-z]{2}_|npm_|hf_|dop_v1_|pypi-|AIza|ya29\.|SG\.|hvs\.)([\w.-]{16,})",
        r"\b(?:sk|key)-((?:[a-z]+-)?[A-Za-z_]*[0-9][\w-]{15,})",
        r"(\$(?:2[aby]|argon2i?d?|[156])\$[\w$./+=,]{20,})",
    ];
    pattern(&format!("(?-u:{})", forms.join("|")))
});

static CARD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?-u)\b(?:[456]\d{3}(?:[ -]?\d{4}){3}|3[47]\d\d[ -]?\d{6}[ -]?\d{5})\b")
});

/// What may be a token, a path of them, or base64.
pub static RUN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)[\w+/-]{12,}={0,2}"));

/// Path segments that the link in a mail has before its token.
static BEFORE_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i-u)reset|verif|confirm|invit|activat|unsubscribe|hook|login|signin|magic|recover|share",
    )
});

/// Credentials in a well-known format, and card numbers.
pub fn known(text: &str) -> Vec<Range<usize>> {
    // Finding groups costs more than finding a match, and most text has none.
    let has_known = KNOWN.is_match(text);
    let known = has_known
        .then(|| KNOWN.captures_iter(text))
        .into_iter()
        .flatten();
    let known = known.filter_map(|found| found.iter().flatten().last());
    let cards = CARD
        .find_iter(text)
        .filter(|card| passes_luhn(card.as_str()));
    known.chain(cards).map(|secret| secret.range()).collect()
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|digit| digit.to_digit(10));
    let weighted = digits
        .zip([1, 2].into_iter().cycle())
        .map(|(digit, weight)| digit * weight);
    weighted
        .map(|product| product / 10 + product % 10)
        .sum::<u32>()
        % 10
        == 0
}

/// Whether a segment of a path is a token, given the one before it.
pub fn is_token_in_path(previous: &str, segment: &str) -> bool {
    let is_hash = segment.len() >= 32 && segment.bytes().all(|byte| byte.is_ascii_hexdigit());
    let names_content =
        || ["commit", "commits", "blob", "tree", "avatar", "sha256"].contains(&previous);
    let is_word = || segment.len() < 6 || !segment.contains(|c: char| c.is_ascii_digit());
    is_random(segment)
        || (is_hash && !names_content())
        || (is_opaque(segment) && BEFORE_TOKEN.is_match(previous))
        || (!is_word() && previous.len() < 32 && Name::of(previous) == Name::Secret)
}

/// Whether a value could be a token. Identifiers, hashes and UUIDs could.
pub fn is_opaque(value: &str) -> bool {
    let is_mixed = |run: &str| {
        let has = |kind: fn(&u8) -> bool| run.as_bytes().iter().any(kind);
        run.len() >= SHORTEST_LIKELY_TOKEN
            && (has(u8::is_ascii_digit) || has(u8::is_ascii_uppercase))
    };
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    let is_uuid = runs.clone().map(str::len).eq([8, 4, 4, 4, 12]);
    value.len() >= SHORTEST_LIKELY_TOKEN && (is_uuid || runs.any(is_mixed) || is_random(value))
}

/// Whether text looks drawn at random: little of it is words, numbers or hexadecimal identifiers.
pub fn is_random(text: &str) -> bool {
    let is_in_token = |byte: u8| byte.is_ascii_alphanumeric() || b"+/-_=".contains(&byte);
    if text.len() < SHORTEST_LIKELY_TOKEN || !text.bytes().all(is_in_token) {
        return false;
    }
    let chunks = text.split(|c: char| !c.is_ascii_alphanumeric());
    let (all, ordinary) = chunks.fold((0, 0), |(all, ordinary), chunk| {
        (all + chunk.len(), ordinary + ordinary_length(chunk))
    });
    let kinds = [
        u8::is_ascii_digit,
        u8::is_ascii_uppercase,
        u8::is_ascii_lowercase,
    ];
    let is_mixed = kinds.iter().all(|kind| text.as_bytes().iter().any(kind));
    all >= if is_mixed {
        SHORTEST_LIKELY_TOKEN
    } else {
        SHORTEST_TOKEN
    } && 10 * ordinary < 7 * all
}

/// How much of a run of letters and digits a person might have written or counted.
fn ordinary_length(chunk: &str) -> usize {
    let bytes = chunk.as_bytes();
    let is_one_case =
        !bytes.iter().any(u8::is_ascii_uppercase) || !bytes.iter().any(u8::is_ascii_lowercase);
    // A quarter of random letters are these, and few of any language's.
    let rare = bytes
        .iter()
        .filter(|letter| b"jkqvwxz".contains(letter))
        .count();
    let is_word = bytes.iter().skip(1).all(u8::is_ascii_lowercase)
        && (bytes.len() <= 12 || 10 * rare <= bytes.len());
    let is_hexadecimal = bytes.trim_prefix(b"0x").iter().all(u8::is_ascii_hexdigit);
    let is_filler = bytes.iter().all(|byte| *byte == bytes[0]);
    if is_word || is_filler || (bytes.len() <= 4 && is_one_case) || is_hexadecimal {
        return bytes.len();
    }
    let numbers = chunk
        .split(char::is_alphabetic)
        .filter(|number| !number.is_empty());
    if !is_one_case && numbers.count() >= 4 {
        return 0;
    }
    // A capital begins a word in camel case.
    let is_same_word = |a: &u8, b: &u8| {
        a.is_ascii_digit() == b.is_ascii_digit()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    };
    let is_vowel = |letter: &u8| b"aeiouy".contains(&letter.to_ascii_lowercase());
    let is_ordinary = |word: &&[u8]| {
        let vowels = word.iter().filter(|letter| is_vowel(letter)).count();
        let capitals = word
            .iter()
            .filter(|letter| letter.is_ascii_uppercase())
            .count();
        let is_pronounceable = 4 * vowels + 2 >= word.len()
            && vowels > 0
            && word.split(is_vowel).all(|consonants| consonants.len() <= 4);
        let is_cased = capitals <= 1 || capitals == word.len() || word.len() >= capitals + 4;
        (word.len() >= 3 && (word[0].is_ascii_digit() || (is_pronounceable && is_cased)))
            || [&b"Id"[..], b"By", b"To", b"Of", b"In", b"On", b"At", b"is"].contains(word)
    };
    bytes
        .chunk_by(is_same_word)
        .filter(is_ordinary)
        .map(<[u8]>::len)
        .sum()
}
