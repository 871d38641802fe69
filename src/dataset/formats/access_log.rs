//! The text logs of web servers and load balancers.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::bytes::{Captures, Regex, RegexBuilder};
use serde_json::{Map, Value};

use super::Row;
use super::columns::{Columns, Layout};
use super::names::Column;
use super::pattern::{QUOTED, compile};
use super::raw_http::request_line;
use crate::dataset::Record;
use crate::request::bytes_as_text;

/// A pattern whose groups are named like columns.
pub struct TextFormat {
    pattern: Regex,
    layout: Layout,
    /// The group that holds a whole request line.
    request: Option<usize>,
}

static KNOWN: LazyLock<[TextFormat; 5]> = LazyLock::new(|| {
    let client = r"(?:(?:\S+ )??(?<client_ip>[0-9A-Fa-f]*[.:][0-9A-Fa-f.:]+) )?";
    [
        // Envoy and Istio, which escape nothing.
        r#"^\[(?<time>[^\]]+)\] "(?<request>.*?)" (?<status>\d+) (?:.*?\d+ \d+ \d+ \S+ "(?<client_ip>[^",]*)[^"]*" "(?<agent>.*?)" "[^"]*" "[^"]*" ")?"#.into(),
        // AWS's load balancers.
        format!(r#"^(?:[a-z2]+ )?(?<time>\d+-\d+-\d+T\S+) \S+ (?<client_ip>\S+:\d+) (?:\S+ ){{4}}(?<status>\S+) (?:\S+ ){{3}}"(?<request>{QUOTED})" "(?<agent>{QUOTED})""#),
        // HAProxy.
        r#"^(?<client_ip>\S+):\d+ \[(?<time>[^\]]+)\] \S+ \S+ [-+\d/]+ (?<status>\S+) [^{"]*(?:\{[^}]*\} )*"(?<request>[^"]*)"#.into(),
        // Nginx Proxy Manager.
        format!(r#"^\[(?<time>[^\]]+)\] (?:\S+ .*?)?(?<status>\d+) - (?<method>\S+) https? (?<host>\S+) "(?<uri>{QUOTED})" \[Client (?<client_ip>[^\]]*)\][^"]*"(?<agent>{QUOTED})" "(?<referer>{QUOTED})""#),
        // The common and combined formats, with any fields before and after. Apache writes no user as "".
        format!(r#"^{client}[^"]*?(?:"" )?\[(?<time>[^\[\]]+)\] +"(?<request>{QUOTED})" +(?<status>\S+) +\S+(?: +"(?<referer>{QUOTED})" +"(?<agent>{QUOTED})")?"#),
    ]
    .map(|pattern: String| TextFormat::named(&pattern))
});

/// Any other line with a quoted request line.
static ANY: LazyLock<TextFormat> = LazyLock::new(|| {
    TextFormat::named(&format!(
        r#""(?<request>[A-Z]+ {QUOTED} HTTP/[\d.]+)"(?: (?<status>\d{{3}})\b)?(?:[^"]*"(?<referer>-|https?:{QUOTED})" "(?<agent>{QUOTED})")?"#
    ))
});

/// Nothing for a line in none of the known formats.
pub fn read_known(line: &[u8]) -> Option<Row> {
    if let Some(record) = super::combined::read(line) {
        return Some(Ok(Some(record)));
    }
    let record = KNOWN.iter().find_map(|format| format.read(line))?;
    let is_excused = record.is_err() && super::envelope::is_known_to_hold_no_request(line);
    Some(if is_excused {
        Ok(None)
    } else {
        record.map(Some)
    })
}

pub fn read_any(line: &[u8]) -> Option<Result<Record>> {
    ANY.read(line)
}

impl TextFormat {
    fn named(pattern: &str) -> Self {
        let pattern = compile(pattern);
        let names: Vec<_> = pattern
            .capture_names()
            .map(|name| name.unwrap_or_default().to_owned())
            .collect();
        Self::new(pattern, &names, &Columns::default())
    }

    /// From nginx's `log_format` or Apache's `LogFormat`.
    pub fn given(format: &str, columns: &Columns) -> Result<Self> {
        let (pattern, names) = super::log_format::translate(format);
        let pattern = RegexBuilder::new(&pattern)
            .unicode(false)
            .build()
            .context("the log format is too long")?;
        let format = Self::new(pattern, &names, columns);
        ensure!(
            format.layout.has(&Column::Url),
            "the log format has no $request, $request_uri, $uri, %r or %U"
        );
        Ok(format)
    }

    /// `names` has one for each group, the whole match included.
    fn new(pattern: Regex, names: &[String], columns: &Columns) -> Self {
        Self {
            pattern,
            layout: columns.layout(names),
            request: names.iter().position(|name| name == "request"),
        }
    }

    /// Nothing for a line that does not fit.
    pub fn read(&self, line: &[u8]) -> Option<Result<Record>> {
        // Far cheaper than looking for the groups.
        let groups = self
            .pattern
            .is_match(line)
            .then(|| self.pattern.captures(line))??;
        let cell = |index| {
            Some(
                groups
                    .get(index)
                    .map_or_default(|group| unescape(group.as_bytes()))
                    .into(),
            )
        };
        let is_valid = self
            .request
            .and_then(cell)
            .is_none_or(|line: std::borrow::Cow<str>| request_line(line.as_bytes()).is_some());
        Some(
            is_valid
                .ok_or_else(|| anyhow::anyhow!("the client sent no valid request line"))
                .and_then(|()| self.layout.record(cell)),
        )
    }
}

/// A line of `key=value` pairs (logfmt) or of `key:value` cells (LTSV), as an object.
pub fn pairs(line: &[u8]) -> Option<Value> {
    static PAIR: LazyLock<Regex> =
        LazyLock::new(|| compile(&format!(r#"(?:^| )([\w.-]+)=(?:"({QUOTED})"|([^ ]*))"#)));
    static CELL: LazyLock<Regex> = LazyLock::new(|| compile(r"(?:^|\t)([\w.-]+):([^\t]*)"));
    let pattern = if line.contains(&b'\t') { &CELL } else { &PAIR };
    let (mut fields, mut covered) = (Map::new(), 0);
    for found in pattern.captures_iter(line) {
        covered += found[0].len();
        fields.insert(
            bytes_as_text(&found[1]),
            unescape(found.get(2).or(found.get(3))?.as_bytes()).into(),
        );
    }
    (fields.len() >= 3 && 4 * covered >= 3 * line.len()).then(|| fields.into())
}

pub fn unescape(text: &[u8]) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| compile(r#"\\(?:x[0-9A-Fa-f]{2}|["\\nrt])"#));
    let byte = |escape: &Captures| match &escape[0][1..] {
        b"n" => b"\n".into(),
        b"r" => b"\r".into(),
        b"t" => b"\t".into(),
        [b'x', digits @ ..] => hex::decode(digits).unwrap_or_default(),
        itself => itself.to_vec(),
    };
    if text.contains(&b'\\') {
        bytes_as_text(&ESCAPE.replace_all(text, byte))
    } else {
        bytes_as_text(text)
    }
}
