//! Removing one layer of encoding from a value, and putting percent-encoding back on.

use std::borrow::Cow;
use std::io::Read;
use std::iter;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use flate2::bufread::DeflateDecoder;
use percent_encoding::{AsciiSet, percent_encode_byte, utf8_percent_encode};
use unicode_normalization::char::decompose_compatible;

/// A stretch of percent-encoded text.
enum Piece<'a> {
    Plain(&'a str),
    /// The escapes of one UTF-8 character.
    Character(char, &'a str),
    /// An escape that is not text (`%00`, Latin-1, an overlong form). It tells a model more as it
    /// stands than as a replacement character.
    Kept(&'a str),
}

fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    iter::from_fn(move || {
        let bytes = rest.as_bytes();
        let after_first = bytes.get(1..)?;
        let (piece, length) = if let Some(character) = escaped_character(bytes) {
            let length = 3 * character.len_utf8();
            (Piece::Character(character, &rest[..length]), length)
        } else if escaped_byte(bytes).is_some() {
            (Piece::Kept(&rest[..3]), 3)
        } else {
            let length = memchr::memchr(b'%', after_first).map_or(rest.len(), |at| at + 1);
            (Piece::Plain(&rest[..length]), length)
        };
        rest = &rest[length..];
        Some(piece)
    })
}

fn escaped_byte(text: &[u8]) -> Option<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    match text {
        [b'%', high, low, ..] => Some((digit(high)? * 16 + digit(low)?) as u8),
        _ => None,
    }
}

fn escaped_character(text: &[u8]) -> Option<char> {
    let first = escaped_byte(text).filter(|&byte| byte != 0)?;
    let mut buffer = [first; 4];
    let bytes = buffer.get_mut(..(first.leading_ones() as usize).max(1))?;
    for (index, byte) in bytes.iter_mut().enumerate().skip(1) {
        *byte = escaped_byte(text.get(3 * index..)?)?;
    }
    str::from_utf8(bytes).ok()?.chars().next()
}

/// Decodes one layer of percent-encoding. Borrows when there was nothing to decode.
pub fn percent(text: &str) -> Cow<'_, str> {
    if !text.contains('%') {
        return Cow::Borrowed(text);
    }
    let mut decoded = String::with_capacity(text.len());
    for piece in pieces(text) {
        match piece {
            Piece::Plain(text) | Piece::Kept(text) => decoded.push_str(text),
            Piece::Character(character, _) => decoded.push(character),
        }
    }
    if decoded.len() == text.len() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(decoded)
}

/// Decodes a name or value of a query or form, where `+` is a space.
pub fn form(text: &str) -> Cow<'_, str> {
    if !text.bytes().any(|byte| matches!(byte, b'+' | b'%')) {
        return Cow::Borrowed(text);
    }
    let spaced = text.replace('+', " ");
    Cow::Owned(changed(percent(&spaced)).unwrap_or(spaced))
}

/// The inverse of [`percent`]: escapes that it keeps are not escaped again.
pub fn percent_encode(text: &str, escaped: &'static AsciiSet) -> String {
    let mut encoded = String::with_capacity(text.len());
    for piece in pieces(text) {
        match piece {
            Piece::Kept(escape) => encoded.push_str(escape),
            Piece::Plain(text) | Piece::Character(_, text) => {
                encoded.extend(utf8_percent_encode(text, escaped));
            }
        }
    }
    encoded
}

/// Removes one layer of percent-encoding, `%u` or JSON escapes, HTML entities or full-width forms,
/// if there is one.
pub fn peel(text: &str) -> Option<String> {
    if !text
        .bytes()
        .any(|byte| matches!(byte, b'%' | b'&' | b'\\' | 128..))
    {
        return None;
    }
    let is_json_string = text.starts_with('"') && text.contains('\\');
    changed(percent(text))
        .or_else(|| percent_u(text))
        .or_else(|| is_json_string.then(|| serde_json::from_str(text).ok())?)
        .or_else(|| changed(html_escape::decode_html_entities(text)))
        .or_else(|| half_width(text))
        .filter(|peeled| peeled != text)
}

/// Decodes `%u003c`, as IIS and JavaScript's `unescape` do.
fn percent_u(text: &str) -> Option<String> {
    let (first, rest) = text.split_once("%u")?;
    let mut decoded = first.to_owned();
    for part in rest.split("%u") {
        let digits = part
            .get(..4)
            .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let symbol =
            digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?));
        match symbol.filter(|&symbol| symbol != '\0') {
            Some(symbol) => decoded.extend(iter::once(symbol).chain(part[4..].chars())),
            None => decoded.extend(["%u", part]),
        }
    }
    (decoded.len() < text.len()).then_some(decoded)
}

fn changed(text: Cow<'_, str>) -> Option<String> {
    match text {
        Cow::Borrowed(_) => None,
        Cow::Owned(text) => Some(text),
    }
}

/// Folds only the wide and small variants of ASCII. Whole NFKC would also rewrite ordinary prose,
/// and can make text eleven times longer.
fn half_width(text: &str) -> Option<String> {
    let is_variant =
        |c| matches!(c, '\u{3000}' | '\u{FE50}'..='\u{FE6B}' | '\u{FF01}'..='\u{FF5E}');
    text.contains(is_variant).then(|| {
        let mut folded = String::with_capacity(text.len());
        for character in text.chars() {
            if is_variant(character) {
                decompose_compatible(character, |part| folded.push(part));
            } else {
                folded.push(character);
            }
        }
        folded
    })
}

/// Bytes as text. Those that are not UTF-8 become the escapes that a URL would hold.
pub fn bytes_as_text(bytes: &[u8]) -> String {
    // Many times faster than going by chunks.
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().copied().map(percent_encode_byte));
    }
    text
}

/// The inverse of [`bytes_as_text`].
pub fn text_as_bytes(text: &str) -> Vec<u8> {
    unescaped(text.as_bytes(), |rest| match rest {
        [b'%', ..] => escaped_byte(rest)
            .filter(|byte| !byte.is_ascii())
            .map(|byte| (Some(byte), 3)),
        _ => None,
    })
}

pub fn quoted_printable(text: &[u8]) -> Vec<u8> {
    unescaped(text, |rest| match *rest {
        [b'=', b'\r', b'\n', ..] => Some((None, 3)),
        [b'=', b'\n', ..] => Some((None, 2)),
        [b'=', high, low, ..] => escaped_byte(&[b'%', high, low]).map(|byte| (Some(byte), 3)),
        _ => None,
    })
}

/// Gives what the start of its argument stands for, and how long that start is.
type Escape = fn(&[u8]) -> Option<(Option<u8>, usize)>;

fn unescaped(mut rest: &[u8], escape: Escape) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(&first) = rest.first() {
        let (byte, length) = escape(rest).unwrap_or((Some(first), 1));
        bytes.extend(byte);
        rest = &rest[length..];
    }
    bytes
}

/// The text inside a base64 value. Random tokens and ordinary words hold none.
pub fn base64(text: &str) -> Option<String> {
    /// Binary data with this much text in one piece is a serialised object, not noise.
    const EMBEDDED_TEXT: usize = 20;

    let bytes = base64_bytes(text)?;
    let is_control = |c: char| c.is_control() && !c.is_ascii_whitespace();
    let is_text = str::from_utf8(&bytes).is_ok_and(|text| !text.contains(is_control));
    let mut runs = bytes.split(|byte| !matches!(byte, b' '..=b'~'));
    let holds_text = is_text || runs.any(|run| run.len() >= EMBEDDED_TEXT);
    holds_text.then(|| bytes_as_text(&bytes).replace('\0', "%00"))
}

/// Up to `most` bytes of a message that was deflated and put in base64, as SAML's redirects are.
pub fn inflated(text: &str, most: usize) -> Option<String> {
    /// No message deflates to less, and each try sets up a decompressor.
    const SHORTEST: usize = 32;

    let (deflated, mut message) = (base64_bytes(text)?, Vec::new());
    let decoder = (deflated.len() >= SHORTEST).then(|| DeflateDecoder::new(&deflated[..]))?;
    // What came before an error counts, since a lenient server may use it.
    let _ = decoder.take(most as u64).read_to_end(&mut message);
    let start = message
        .trim_prefix("\u{feff}".as_bytes())
        .trim_ascii_start();
    start.starts_with(b"<").then(|| bytes_as_text(&message))
}

fn base64_bytes(text: &str) -> Option<Vec<u8>> {
    /// Shorter words decode to printable bytes by chance too often.
    const SHORTEST_UNPADDED: usize = 12;

    let text = text.trim_prefix("Basic ");
    let shortest = if text.ends_with('=') {
        4
    } else {
        SHORTEST_UNPADDED
    };
    let in_alphabet = |byte: u8| {
        byte.is_ascii_alphanumeric()
            || matches!(
                byte,
                b'+' | b'/' | b'-' | b'_' | b'=' | b' ' | b'\r' | b'\n'
            )
    };
    if text.len() < shortest || !text.bytes().all(in_alphabet) {
        return None;
    }
    let standard = text.bytes().map(|byte| match byte {
        // A `+` that was sent unescaped in a query has become a space by now.
        b'-' | b' ' => b'+',
        b'_' => b'/',
        _ => byte,
    });
    let mut standard: Vec<u8> = standard.collect();
    standard.retain(|byte| !matches!(byte, b'\r' | b'\n'));
    STANDARD_PAD_INDIFFERENT.decode(standard).ok()
}
