//! The text logs of web servers and load balancers.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::bytes::{Captures, Regex, RegexBuilder};

use super::raw_http::request_line;
use crate::dataset::Record;
use crate::dataset::record::http_status;
use crate::request::bytes_as_text;

/// Text in which quotes are escaped.
const QUOTED: &str = r#"(?:[^"\\]|\\.)*"#;

static LAYOUTS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        // Envoy and Istio, which escape nothing.
        r#"^\[[^\]]+\] "(?<line>.*?)" (?<status>\d+) (?:.*?\d+ \d+ \d+ \S+ "[^"]*" "(?<agent>.*?)" "[^"]*" "[^"]*" ")?"#.into(),
        // AWS's load balancers.
        format!(r#"^(?:[a-z2]+ )?\d+-\d+-\d+T\S+ (?:\S+ ){{6}}(?<status>\S+) (?:\S+ ){{3}}"(?<line>{QUOTED})" "(?<agent>{QUOTED})""#),
        // The common and combined formats, with any fields before and after.
        format!(r#"^[^"]*\[[^\]]+\] +"(?<line>{QUOTED})" +(?<status>\S+) +\S+(?: +"(?<referer>{QUOTED})" +"(?<agent>{QUOTED})")?"#),
    ]
    .map(|pattern: String| compile(&pattern))
});

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| compile(r#"\\(?:x[0-9A-Fa-f]{2}|["\\nrt])"#));

fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern)
        .unicode(false)
        .build()
        .expect("the pattern is valid")
}

pub fn layout_of(line: &[u8]) -> Option<&'static Regex> {
    LAYOUTS.iter().find(|layout| layout.is_match(line))
}

pub fn read(layout: &Regex, line: &[u8]) -> Result<Record> {
    let fields = layout
        .captures(line)
        .context("the line is not in the log's format")?;
    let mut request = request_line(&unescape(&fields["line"]))
        .context("the client sent no valid request line")?;
    for (field, header) in [("referer", "Referer"), ("agent", "User-Agent")] {
        match fields.name(field).map(|value| value.as_bytes()) {
            None | Some(b"-" | b"") => {}
            Some(value) => request = request.with_header(header, bytes_as_text(&unescape(value))),
        }
    }
    Ok(Record {
        status: http_status(&bytes_as_text(&fields["status"])),
        ..request.into()
    })
}

fn unescape(text: &[u8]) -> Vec<u8> {
    let byte = |escape: &Captures| match &escape[0][1..] {
        b"n" => b"\n".into(),
        b"r" => b"\r".into(),
        b"t" => b"\t".into(),
        [b'x', digits @ ..] => hex::decode(digits).unwrap_or_default(),
        itself => itself.to_vec(),
    };
    ESCAPE.replace_all(text, byte).into_owned()
}
