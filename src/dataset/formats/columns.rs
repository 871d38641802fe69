//! A request from named cells: a table's row, or a log's entry.
//!
//! Only known names are read, so nothing of a response but its status is ever kept. Where another
//! column seems to hold the method, the query or the body, that is an error and not a loss.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde::de::value::{Error, StrDeserializer};
use serde_json::Value;

use super::names::{self, Column, is_method, squashed};
use super::raw_http::request_line;
use super::time;
use crate::dataset::record::{any_label, http_status};
use crate::dataset::{Label, Record, Split};
use crate::redact::masked_name;
use crate::request::{Request, header_map};
use crate::settings::ColumnMapping;

/// A mistake in how a whole file is read, which no share of good rows excuses.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misread(pub String);

/// Finds the fields among the names of columns.
#[derive(Clone, Default)]
pub struct Columns {
    given: Vec<(Column, String)>,
}

#[derive(Default)]
pub struct Layout {
    /// For each column that is read, its index and field, the preferred ones first.
    fields: Vec<(usize, Column)>,
    /// The other columns, each with the part of a request that its name hints at.
    unknown: Vec<(usize, String, Option<Column>)>,
}

impl Columns {
    pub fn new(mapping: &[ColumnMapping]) -> Result<Self> {
        let given = mapping.iter().map(|ColumnMapping { field, column }| {
            let field = match field.as_str() {
                "method" => Column::Method,
                "url" => Column::Url,
                "query" => Column::Query,
                "body" => Column::Body,
                "headers" => Column::Headers,
                "label" => Column::Label,
                "attack" => Column::Attack,
                "status" => Column::Status,
                "time" => Column::Time,
                "client" => Column::Client,
                "ignore" => Column::Ignored,
                other => match other.strip_prefix("header:") {
                    Some(name) => Column::Header(name.to_owned().into()),
                    None => bail!(
                        "a column cannot be mapped to `{other}`; use method, url, query, body, headers, label, attack, \
                         status, time, client, header:NAME or ignore"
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

    /// Takes a name such as `header:X-Id` for that header.
    pub fn layout(&self, names: &[String]) -> Layout {
        let (mut ranked, mut unknown) = (Vec::new(), Vec::new());
        for (index, name) in names.iter().enumerate() {
            match self.column_of(name) {
                Some((rank, field)) => ranked.push((rank, index, field)),
                None if names::column_of(name).is_some() => {}
                None => unknown.push((
                    index,
                    name.trim_start_matches('.').into(),
                    names::hinted(name),
                )),
            }
        }
        ranked.sort_by_key(|&(rank, ..)| rank);
        Layout {
            fields: ranked
                .into_iter()
                .map(|(_, index, field)| (index, field))
                .collect(),
            unknown,
        }
    }

    pub fn column_of(&self, name: &str) -> Option<(usize, Column)> {
        let short = squashed(name);
        if let Some((field, _)) = self
            .given
            .iter()
            .find(|(_, column)| squashed(column) == short)
        {
            return Some((0, field.clone()));
        }
        let (rank, field) = match name.strip_prefix("header:") {
            Some(header) => (0, Column::Header(header.to_owned().into())),
            None => names::column_of(name)?,
        };
        self.given
            .iter()
            .all(|(given, _)| *given != field)
            .then_some((1 + rank, field))
    }
}

impl Layout {
    /// The columns of a field, the preferred one first.
    pub fn columns_of(&self, wanted: &Column) -> impl Iterator<Item = usize> {
        self.fields
            .iter()
            .filter(move |(_, field)| field == wanted)
            .map(|&(index, _)| index)
    }

    pub fn has(&self, field: &Column) -> bool {
        self.columns_of(field).next().is_some()
    }

    /// Whether a header has a column of its own.
    pub fn has_header(&self) -> bool {
        self.fields
            .iter()
            .any(|(_, field)| matches!(field, Column::Header(_)))
    }

    pub fn record<'a>(&self, cell: impl Fn(usize) -> Option<Cow<'a, str>>) -> Result<Record> {
        let (mut record, mut query) = (Record::default(), None);
        for (index, field) in &self.fields {
            let text = cell(*index)
                .context("the row has fewer cells than the header; is a quote left open?")?;
            let (value, request) = (text.trim(), &mut record.request);
            match field {
                _ if matches!(value, "" | "-") => {}
                Column::Method if request.method.is_empty() => request.method = value.into(),
                Column::Url if request.url.is_empty() => set_target(request, value),
                Column::Query if query.is_none() => query = Some(query_of(value)),
                Column::Body if request.body.is_empty() => request.body = text.to_string(),
                Column::Headers => request.headers.extend(headers(value)?),
                Column::Header(name) if request.header(name).is_none() => {
                    request.headers.push((name.to_string(), value.into()));
                }
                Column::Label if record.label.is_none() => record.label = any_label(word(value))?,
                Column::Attack if record.attack.is_none() => record.attack = Some(value.into()),
                Column::AttackField => record.attack_field = Some(value.into()),
                Column::Status if record.status.is_none() => record.status = http_status(value),
                Column::Time if record.seen.time.is_none() => record.seen.time = time::parse(value),
                Column::Client if record.seen.client.is_none() => record.seen.set_client(value),
                Column::Split => {
                    record.split = Split::deserialize(word(&value.to_lowercase())).ok();
                }
                Column::Class(class) if any_label(word(value))? == Some(Label::Malicious) => {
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
        let request = &mut record.request;
        // What a server writes in place of a secret is not what the client sent.
        request.headers.retain(|(_, value)| {
            !matches!(value.trim_matches(['[', ']']), "REDACTED" | "FILTERED")
        });
        check_target(request)?;
        if let Some(query) = query.filter(|query| !query.is_empty() && !request.url.contains('?')) {
            request.url = format!("{}?{query}", request.url);
        }
        self.check_nothing_is_lost(request, cell)?;
        request.default_method();
        Ok(record)
    }

    fn check_nothing_is_lost<'a>(
        &self,
        request: &Request,
        cell: impl Fn(usize) -> Option<Cow<'a, str>>,
    ) -> Result<()> {
        let may_have_body = request.body.is_empty()
            && !matches!(request.method.as_str(), "GET" | "HEAD" | "OPTIONS");
        for (index, name, hint) in self
            .unknown
            .iter()
            .filter(|(.., hint)| hint.is_some() || request.method.is_empty())
        {
            let text = cell(*index).unwrap_or_default();
            let text = text.trim();
            let has_fields = text
                .split_once('=')
                .is_some_and(|(name, _)| !name.is_empty() && !name.contains([' ', '/']))
                || (text.starts_with(['{', '<']) && text.len() > "{}".len());
            let field = match hint {
                _ if request.method.is_empty() && is_method(text) => "method",
                Some(Column::Query)
                    if has_fields && !request.url.contains('?') && request.body.is_empty() =>
                {
                    "query"
                }
                Some(Column::Body) if has_fields && may_have_body => "body",
                _ => continue,
            };
            let name = masked_name(name);
            bail!(Misread(format!(
                "the column {name} seems to hold the {field}, but its name is not known; give `--column {field}={name}`, \
                 or `--column ignore={name}` if it does not (`columns` in a Dataset)"
            )));
        }
        Ok(())
    }
}

fn word(text: &str) -> StrDeserializer<'_, Error> {
    text.into_deserializer()
}

/// Takes a target, with or without the method before it and the protocol after it.
fn set_target(request: &mut Request, text: &str) {
    if let Some(line) = request_line(text.as_bytes()) {
        (request.method, request.url) = (line.method, line.url);
    } else if let Some((method, target)) =
        text.split_once(' ').filter(|(method, _)| is_method(method))
    {
        (request.method, request.url) = (method.into(), target.into());
    } else {
        request.url = text
            .trim_suffix(" HTTP/1.0")
            .trim_suffix(" HTTP/1.1")
            .into();
    }
}

fn check_target(request: &Request) -> Result<()> {
    static TARGET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:[/*?]|[A-Za-z][\w+.-]*://|[\w.%~-]+(?::\d+)?[/?]|[\w.-]+:\d+$)")
            .expect("the pattern is valid")
    });
    ensure!(
        !request.url.is_empty(),
        "the row has no URL; if its column has an unusual name, map it (`--column url=NAME`)"
    );
    ensure!(
        request.url.starts_with('/') || TARGET.is_match(&request.url),
        "the URL's column holds no request target; if it holds a whole log line, describe that with `--log-format`"
    );
    Ok(())
}

/// A query as it is, or from an object of its fields.
fn query_of(text: &str) -> String {
    let Some(Ok(Value::Object(fields))) = text.starts_with('{').then(|| text.parse()) else {
        return text.trim_start_matches('?').into();
    };
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    for (name, values) in &fields {
        for value in values
            .as_array()
            .map_or(std::slice::from_ref(values), Vec::as_slice)
        {
            query.append_pair(name, &text_of(value));
        }
    }
    query.finish()
}

/// A JSON object, a JSON list of names and values, or a header a line.
fn headers(text: &str) -> Result<Vec<(String, String)>> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Listed {
        Named {
            #[serde(alias = "key", alias = "Name", alias = "Key")]
            name: String,
            #[serde(alias = "Value")]
            value: String,
        },
        Pair(String, String),
        Line(String),
    }
    let of_line = |line: &str| {
        let (name, value) = line
            .split_once(':')
            .filter(|(name, _)| !name.contains(['"', '{', '[']))?;
        Some((name.trim().to_owned(), value.trim().to_owned()))
    };
    let headers = match text.as_bytes() {
        [b'{', ..] => header_map::deserialize(&mut serde_json::Deserializer::from_str(text)).ok(),
        [b'[', ..] => serde_json::from_str::<Vec<Listed>>(text)
            .ok()
            .and_then(|listed| {
                let pair = |header| match header {
                    Listed::Named { name, value } | Listed::Pair(name, value) => {
                        Some((name, value))
                    }
                    Listed::Line(line) => of_line(&line),
                };
                listed.into_iter().map(pair).collect()
            }),
        _ => text.lines().map(of_line).collect(),
    };
    let headers = headers.context("the headers are neither JSON nor lines of `Name: value`")?;
    Ok(without_pseudo_headers(headers))
}

pub fn without_pseudo_headers(
    headers: impl IntoIterator<Item = (String, String)>,
) -> Vec<(String, String)> {
    let kept = headers
        .into_iter()
        .filter_map(|(name, value)| match &*name {
            ":authority" => Some(("Host".into(), value)),
            _ => (!name.starts_with(':')).then_some((name, value)),
        });
    kept.collect()
}

pub fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}
