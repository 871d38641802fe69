//! Text that is not in UTF-8.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::request::options;

/// UTF-16 rarely has this many printable bytes in a row, and no attack is shorter.
const ASCII_RUN: usize = 12;

pub fn declared_in(content_type: &str) -> Option<&str> {
    let (_, label) =
        options::options(content_type).find(|(name, _)| name.eq_ignore_ascii_case("charset"))?;
    // What `file --mime` says of bytes that it cannot place.
    (!matches!(label, "binary" | "unknown-8bit")).then_some(label)
}

/// The encoding of content that starts like this, if it is text in another one than UTF-8.
pub fn to_convert(start: &[u8], label: Option<&str>) -> Option<&'static Encoding> {
    let encoding = utf16_of(start).or(Encoding::for_label_no_replacement(
        label.unwrap_or_default().as_bytes(),
    ))?;
    let is_needed = if is_wide(encoding) {
        // An application may as well ignore the charset, and find text in the bytes as they are.
        let mut runs = start.split(|byte| !matches!(byte, b' '..=b'~'));
        start.get(2..4) != Some(&[0, 0]) && runs.all(|run| run.len() < ASCII_RUN)
    } else {
        let is_invalid = str::from_utf8(start).is_err_and(|error| error.error_len().is_some());
        encoding != UTF_8 && encoding.is_ascii_compatible() && is_invalid
    };
    // Some clients declare a charset for every file.
    let is_text = || {
        let text = encoding.decode(start).0;
        let is_noise = |c: char| c == '\u{fffd}' || (c.is_ascii_control() && !c.is_whitespace());
        text.matches(is_noise).count() <= 2 + start.len() / 512
    };
    (is_needed && is_text()).then_some(encoding)
}

pub fn convert(source: impl Read, encoding: &'static Encoding) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding))
        .strip_bom(true)
        .build(source)
}

/// Whether an application might read this unconverted text in a way that its bytes do not show.
pub fn is_unclear(start: &[u8], label: Option<&str>) -> bool {
    let is_known = |label: &str| {
        Encoding::for_label_no_replacement(label.as_bytes())
            .is_some_and(Encoding::is_ascii_compatible)
    };
    let is_wide_document =
        utf16_of(start).is_some() && start.iter().take(8).any(|byte| b"{[<".contains(byte));
    !start.is_empty() && (is_wide_document || !label.is_none_or(is_known))
}

fn is_wide(encoding: &Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

/// JSON and XML parsers recognise UTF-16 by its first bytes, whatever is declared.
fn utf16_of(bytes: &[u8]) -> Option<&'static Encoding> {
    match bytes {
        [0xff, 0xfe, ..] | [9..=126, 0, 9..=126, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 9..=126, 0, 9..=126, ..] => Some(UTF_16BE),
        _ => None,
    }
}
