//! A request from named cells: a table's row or a JSON log's entry.
//!
//! Only the names listed here are read, so nothing of a response but its status is ever kept.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde::de::value::{Error, StrDeserializer};

use super::raw_http::request_line;
use crate::dataset::record::{any_label, http_status};
use crate::dataset::{Label, Record, Split};
use crate::request::{Request, header_map};
use crate::settings::ColumnMapping;

/// What a column holds.
#[derive(Clone, Debug, PartialEq)]
enum Field {
    Method,
    /// A target or a whole request line.
    Url,
    Query,
    Body,
    Headers,
    Header(Cow<'static, str>),
    Label,
    Attack,
    Split,
    Status,
    /// A column of 0 and 1 for one class, as in SR-BH: `66 - SQL Injection`.
    Class(String),
}

const fn header(name: &'static str) -> Field {
    Field::Header(Cow::Borrowed(name))
}

/// The usual names in lower case, without punctuation or a prefix such as `request_`. Where a row
/// has several for one field, the earliest counts.
const USUAL: &[(Field, &str)] = &[
    (Field::Method, "method verb"),
    (
        Field::Url,
        "request requestline requesturi originaluri url fullurl uri uristem path",
    ),
    (Field::Query, "query querystring uriquery args"),
    (Field::Body, "body postdata content"),
    (Field::Headers, "headers"),
    (
        Field::Label,
        "label classification class malicious ismalicious isattack anomalous",
    ),
    (Field::Attack, "attack attacktype attacktag"),
    (Field::Split, "split"),
    (
        Field::Status,
        "status statuscode responsecode responsestatus responsestatuscode responsehttpstatuscode scstatus",
    ),
    (header("User-Agent"), "useragent agent ua"),
    (header("Referer"), "referer referrer"),
    (header("Cookie"), "cookie cookies"),
    (header("Authorization"), "authorization"),
    (header("Host"), "host authority"),
    (header("Origin"), "origin"),
    (header("Content-Type"), "contenttype"),
    (header("Accept"), "accept"),
    (header("Accept-Charset"), "acceptcharset"),
    (header("Accept-Encoding"), "acceptencoding"),
    (header("Accept-Language"), "acceptlanguage language"),
    (header("X-Forwarded-For"), "xforwardedfor"),
];
const PREFIXES: [&str; 6] = ["", "request", "req", "http", "cs", "httprequest"];

/// Finds the fields among the names of columns.
#[derive(Clone)]
pub struct Columns {
    given: Vec<(Field, String)>,
}

/// For each column that is read, its index and field, the preferred ones first.
pub struct Layout(Vec<(usize, Field)>);

impl Columns {
    pub fn new(mapping: &[ColumnMapping]) -> Result<Self> {
        let given = mapping.iter().map(|ColumnMapping { field, column }| {
            let field = match field.as_str() {
                "method" => Field::Method,
                "url" => Field::Url,
                "query" => Field::Query,
                "body" => Field::Body,
                "headers" => Field::Headers,
                "label" => Field::Label,
                "attack" => Field::Attack,
                "status" => Field::Status,
                other => match other.strip_prefix("header:") {
                    Some(name) => Field::Header(name.to_owned().into()),
                    None => bail!(
                        "a column cannot be mapped to `{other}`; use method, url, query, body, \
                         headers, label, attack, status or header:NAME"
                    ),
                },
            };
            Ok((field, column.clone()))
        });
        Ok(Self {
            given: given.collect::<Result<_>>()?,
        })
    }

    /// A mapped column that is not among these.
    pub fn missing(&self, names: &[String]) -> Option<&str> {
        let mut mapped = self.given.iter().map(|(_, column)| column.as_str());
        mapped.find(|column| !names.iter().any(|name| squashed(name) == squashed(column)))
    }

    pub fn is_mapped(&self) -> bool {
        !self.given.is_empty()
    }

    pub fn layout(&self, names: &[String]) -> Layout {
        let ranked = |(index, name): (usize, &String)| Some((self.field_of(name)?, index));
        let mut found: Vec<_> = names.iter().enumerate().filter_map(ranked).collect();
        found.sort_by_key(|&((rank, _), _)| rank);
        Layout(
            found
                .into_iter()
                .map(|((_, field), index)| (index, field))
                .collect(),
        )
    }

    /// The field, after its rank among that field's names.
    fn field_of(&self, name: &str) -> Option<(usize, Field)> {
        let short = squashed(name);
        if let Some((field, _)) = self
            .given
            .iter()
            .find(|(_, column)| squashed(column) == short)
        {
            return Some((0, field.clone()));
        }
        if let Some((number, class)) = name.split_once(" - ")
            && number.trim().parse::<u16>().is_ok()
        {
            return Some((1, Field::Class(class.trim().into())));
        }
        let bare = PREFIXES
            .iter()
            .filter_map(|prefix| short.strip_prefix(prefix));
        let bare = bare.chain(short.strip_prefix("requesthttp"));
        bare.flat_map(|bare| USUAL.iter().map(move |usual| (bare, usual)))
            .find_map(|(bare, (field, names))| {
                let rank = names.split(' ').position(|usual| usual == bare)?;
                let is_mapped = self.given.iter().any(|(given, _)| given == field);
                (!is_mapped).then(|| (1 + rank, field.clone()))
            })
    }
}

fn squashed(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

impl Layout {
    pub fn has_url(&self) -> bool {
        self.0.iter().any(|(_, field)| *field == Field::Url)
    }

    /// Whether a header has a column of its own.
    pub fn has_header(&self) -> bool {
        self.0
            .iter()
            .any(|(_, field)| matches!(field, Field::Header(_)))
    }

    pub fn record<'a>(&self, cell: impl Fn(usize) -> Option<Cow<'a, str>>) -> Result<Record> {
        let mut record = Record::default();
        let mut query = None;
        for (index, field) in &self.0 {
            let text = cell(*index)
                .context("the row has fewer cells than the header; is a quote left open?")?;
            let value = text.trim();
            let request = &mut record.request;
            match field {
                _ if matches!(value, "" | "-") => {}
                Field::Method if request.method.is_empty() => request.method = value.into(),
                Field::Url if request.url.is_empty() => set_target(request, value),
                Field::Query if query.is_none() => {
                    query = Some(value.trim_start_matches('?').to_owned());
                }
                Field::Body if request.body.is_empty() => request.body = text.to_string(),
                Field::Headers => request.headers.extend(headers(value)?),
                Field::Header(name) if request.header(name).is_none() => {
                    request.headers.push((name.to_string(), value.into()));
                }
                Field::Label if record.label.is_none() => record.label = any_label(word(value))?,
                Field::Attack if record.attack.is_none() => record.attack = Some(value.into()),
                Field::Status if record.status.is_none() => record.status = http_status(value),
                Field::Split => record.split = Split::deserialize(word(&value.to_lowercase())).ok(),
                Field::Class(class) if any_label(word(value))? == Some(Label::Malicious) => {
                    if class.eq_ignore_ascii_case("normal") {
                        record.label.get_or_insert(Label::Benign);
                    } else {
                        record.label = Some(Label::Malicious);
                        record.attack.get_or_insert_with(|| class.clone());
                    }
                }
                _ => {}
            }
        }
        record
            .attack
            .take_if(|_| record.label == Some(Label::Benign));
        complete(&mut record.request, query)?;
        Ok(record)
    }
}

fn word(text: &str) -> StrDeserializer<'_, Error> {
    text.into_deserializer()
}

/// Takes a target, with or without the method before it and the protocol after it.
fn set_target(request: &mut Request, text: &str) {
    if let Some(line) = request_line(text.as_bytes()) {
        (request.method, request.url) = (line.method, line.url);
    } else {
        let versions = [" HTTP/1.0", " HTTP/1.1"].iter();
        request.url = versions
            .fold(text, |text, version| text.trim_end_matches(version))
            .into();
    }
}

/// A JSON object, or a header a line.
fn headers(text: &str) -> Result<Vec<(String, String)>> {
    const EXPECTED: &str = "the headers are neither a JSON object nor lines of `Name: value`";
    if text.starts_with('{') {
        return header_map::deserialize(&mut serde_json::Deserializer::from_str(text))
            .ok()
            .context(EXPECTED);
    }
    let pairs = text
        .lines()
        .map(|line| line.split_once(':').context(EXPECTED));
    pairs
        .map(|pair| pair.map(|(name, value)| (name.trim().into(), value.trim().into())))
        .collect()
}

fn complete(request: &mut Request, query: Option<String>) -> Result<()> {
    ensure!(
        !request.url.is_empty(),
        "the row has no URL; if its column has an unusual name, map it (`--column url=NAME`)"
    );
    ensure!(
        request.url.contains(['/', '?', '*']),
        "the URL is neither a path nor an address"
    );
    if let Some(query) = query.filter(|_| !request.url.contains('?')) {
        request.url = format!("{}?{query}", request.url);
    }
    if request.method.is_empty() {
        request.method = if request.body.is_empty() {
            "GET"
        } else {
            "POST"
        }
        .into();
    }
    Ok(())
}
