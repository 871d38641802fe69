//! Secrets that show by the name of their field.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;
use crate::request::peel;
use crate::text::tail;

/// Longer names are text that has been taken for a name. Their end says what follows.
const LONGEST: usize = 256;

/// Matched against a name's words in lower case, each followed by a space.
static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    let anywhere = "pass ?w|pass ?phrase|pass ?code|pwd|secret[^a]|token[^i]|session|sess ?id|credential|\
        signature|[cx]srf|jwt|authori[sz]|authentic|logged ?in|remember ?(me|web)|credit ?card|\
        (card|cc) ?(num|no )|security ?answer|(seed|recovery) ?phrase|mnemonic|\
        (api|access|private|subscription|licen[cs]e|auth|client|master|encryption|signing|app|account|shared|consumer) ?key|\
        (verification|recovery|backup|security|reset|auth|access|sms|mfa|2 fa|one ?time|activation) ?code|\
        mot ?de ?passe|contrase|kennwort|wachtwoord|salasana|пароль|密码|密碼|パスワード|비밀번호";
    let words = "(admin|user|db|new|old|root|my|login|ftp|smtp|mail|confirm|current)?(pass|pw|pin)|\
        pswd|psw|pword|auth|sess|sid|sig|otp|totp|cvc|cvv|bearer|cookies?|creds?|psk|hmac|\
        senha|clave|haslo|parola|mdp";
    pattern(&format!("{anywhere}|(^| )({words}) "))
});

/// A last word that makes a name describe a secret, and not hold one.
static DESCRIBES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        " (type|length|count|enabled|required|policy|strength|expiry|expires|ttl|timeout|title|\
         url|uri|endpoint|method|mode|at|time|duration|limit|usage|consent) $",
    )
});

/// `userPIN2` gives `user pin 2 `.
fn words(name: &str) -> String {
    let name = tail(name, LONGEST);
    let decoded = std::iter::successors(peel(name), |name| peel(name)).last();
    let mut letters = decoded.as_deref().unwrap_or(name).chars().peekable();
    let (mut words, mut previous) = (String::with_capacity(name.len() + 4), ' ');
    while let Some(letter) = letters.next() {
        let starts_word = letter.is_uppercase()
            && (previous.is_lowercase() || letters.peek().is_some_and(|next| next.is_lowercase()));
        let is_boundary = starts_word || letter.is_numeric() != previous.is_numeric();
        if previous.is_alphanumeric() && (is_boundary || !letter.is_alphanumeric()) {
            words.push(' ');
        }
        if letter.is_ascii_alphanumeric() {
            words.push(letter.to_ascii_lowercase());
        } else if letter.is_alphanumeric() {
            words.extend(letter.to_lowercase());
        }
        previous = letter;
    }
    if previous.is_alphanumeric() {
        words.push(' ');
    }
    words
}

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Name {
    Secret,
    /// Such as `key` or `code`: the value is a secret if it looks like a token.
    Suggestive,
    Ordinary,
}

impl Name {
    pub fn of(name: &str) -> Self {
        let words = words(name);
        // `pAsSwOrD` has no words to speak of.
        let is_odd_case = || name.to_ascii_lowercase().contains("passw");
        if (SECRET.is_match(&words) || is_odd_case()) && !DESCRIBES.is_match(&words) {
            return Self::Secret;
        }
        match last_word(&words) {
            "key" | "code" | "state" | "ticket" | "nonce" => Self::Suggestive,
            _ => Self::Ordinary,
        }
    }
}

fn last_word(words: &str) -> &str {
    words.split_whitespace().next_back().unwrap_or_default()
}

/// Whether a value is the name of a secret, as in `{"name": "pwd", "value": "…"}`.
pub fn names_a_secret(value: &str) -> bool {
    let is_name = value.len() <= 64 && value.split(' ').count() <= 3;
    is_name && Name::of(value) == Name::Secret
}

/// Which of these fields hold the value of a name-and-value pair that names a secret. Each comes
/// with its name, and with whether its own value [`names_a_secret`].
pub fn paired_secrets<'a>(fields: impl Iterator<Item = (&'a str, bool)>) -> Vec<usize> {
    const KEYS: [&str; 12] = [
        "name",
        "key",
        "field",
        "id",
        "type",
        "param",
        "parameter",
        "label",
        "header",
        "property",
        "k",
        "n",
    ];
    const VALUES: [&str; 8] = [
        "value", "values", "val", "v", "text", "content", "data", "answer",
    ];
    let mut secrets = Vec::new();
    // One pair: the words that its fields end in, its values, and what the naming field is called.
    let (mut seen, mut values, mut naming) = (Vec::<String>::new(), Vec::new(), None);
    for (index, (name, is_naming)) in fields.enumerate() {
        let words = words(name);
        let mut ends = words
            .split_whitespace()
            .rev()
            .filter(|word| !word.starts_with(char::is_numeric));
        let (last, before) = (
            ends.next().unwrap_or_default(),
            ends.next().unwrap_or_default(),
        );
        // The text of `<param name="pwd">`.
        let is_element = naming
            .and_then(|naming: &str| naming.rsplit_once(".@"))
            .is_some_and(|(element, _)| element == name);
        let is_value =
            is_element || VALUES.contains(&last) || (before == "value" && !KEYS.contains(&last));
        if !is_value && !KEYS.contains(&last) {
            continue;
        }
        if last != "values" && seen.iter().any(|word| word == last) {
            (seen, values, naming) = (Vec::new(), Vec::new(), None);
        }
        if !seen.iter().any(|word| word == last) {
            seen.push(last.into());
        }
        if is_value {
            values.push(index);
        } else if is_naming {
            naming = Some(name);
        }
        if naming.is_some() {
            secrets.append(&mut values);
        }
    }
    secrets
}
