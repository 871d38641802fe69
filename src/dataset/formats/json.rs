//! JSON: the native records, and servers' JSON logs.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use super::columns::text_of;
use super::columns::{Columns, Layout, Misread};
use super::names::{Column, MESSAGES, hinted};
use crate::dataset::Record;
use crate::redact::without_quoted_input;
use crate::request::bytes_as_text;

/// Turns the objects of one file into records.
pub struct Objects {
    columns: Columns,
    /// The keys of the latest object, which the next one most likely shares.
    names: Vec<String>,
    layout: Layout,
}

/// What an object is.
#[expect(
    clippy::large_enum_variant,
    reason = "nearly every object is a request"
)]
pub enum Entry {
    Request(Result<Record>),
    /// It has no request of its own, or only a shipper's `path`.
    Other,
    /// It has a request's fields, all empty, as a proxy's entry for a TCP connection does.
    Empty,
}

impl Objects {
    pub fn new(columns: Columns) -> Self {
        Self {
            columns,
            names: Vec::new(),
            layout: Layout::default(),
        }
    }

    /// A line that has nothing but a native record's fields. Read as text, it keeps the order of its headers.
    pub fn native(&self, line: &str) -> Option<Record> {
        let mut is_foreign = self.columns.is_mapped();
        let mut text = serde_json::Deserializer::from_str(line);
        let record = serde_ignored::deserialize(&mut text, |_| is_foreign = true).ok();
        record.filter(|_| !is_foreign && text.end().is_ok())
    }

    /// `line` is the object's text, where it has one.
    pub fn read(&mut self, object: &Value, line: Option<&str>) -> Entry {
        let (mut names, mut cells) = (Vec::new(), Vec::new());
        flatten("", object, &self.columns, &mut names, &mut cells);
        if names != self.names {
            self.layout = self.columns.layout(&names);
            self.names = names;
        }
        let (layout, is_filled) = (&self.layout, |index: &usize| {
            !matches!(cells[*index].trim(), "" | "-")
        });
        let has_text = |key| object[key].is_string();
        let is_ours =
            object["origin"].is_object() || object["case"].is_object() || has_text("verdict");
        let has_more = layout.has(&Column::Query)
            || layout.has_header()
            || layout
                .columns_of(&Column::Body)
                .any(|index| self.names[index] != ".body")
            || has_text("headers")
            || object["headers"].is_array()
            || !(object["body"].is_null() || has_text("body"));
        let (url, cell) = (
            layout.columns_of(&Column::Url).find(is_filled),
            |index: usize| cells.get(index).cloned(),
        );
        if has_text("method")
            && has_text("url")
            && !self.columns.is_mapped()
            && (is_ours || !has_more)
        {
            let native = match line {
                Some(line) => serde_json::from_str(line).map_err(|error| describe(&error)),
                None => Record::deserialize(object)
                    .map_err(|error| anyhow!(without_quoted_input(&error))),
            };
            return Entry::Request(native.and_then(|native: Record| match layout.record(cell) {
                Err(error) if error.is::<Misread>() && !is_ours => Err(error),
                read => Ok(Record {
                    seen: read.map_or_default(|read| read.seen),
                    ..native
                }),
            }));
        }
        let has_method = layout
            .columns_of(&Column::Method)
            .any(|index| is_filled(&index));
        let has_message = || {
            MESSAGES
                .iter()
                .any(|key| object.pointer(key).is_some_and(Value::is_string))
        };
        match url {
            None if layout.has(&Column::Url) && layout.has(&Column::Method) && !has_method => {
                Entry::Empty
            }
            None if !has_method => Entry::Other,
            Some(url) if !has_method && self.names[url].ends_with("path") && has_message() => {
                Entry::Other
            }
            _ => Entry::Request(layout.record(cell)),
        }
    }
}

/// Nested keys are joined with dots. Headers, a query and a body each stay one cell.
fn flatten<'a>(
    name: &str,
    value: &'a Value,
    columns: &Columns,
    names: &mut Vec<String>,
    cells: &mut Vec<Cow<'a, str>>,
) {
    if let Value::Object(fields) = value {
        // Elastic's schema describes a body in an object.
        let describes_body = fields.keys().all(|key| key == "content" || key == "bytes")
            && name.rsplit('.').next() == Some("body");
        let may_be_whole = !name.is_empty()
            && !describes_body
            && !matches!(name, ".request" | ".http" | ".url" | ".httpRequest");
        let field = may_be_whole
            .then(|| {
                columns
                    .column_of(name)
                    .map(|(_, field)| field)
                    .or_else(|| hinted(name))
            })
            .flatten();
        let is_container = fields
            .keys()
            .any(|key| key.to_ascii_lowercase().ends_with("method") || key == "httpRequest");
        if is_container
            || !matches!(field, Some(Column::Headers | Column::Query | Column::Body))
            || name.ends_with("jsonPayload")
        {
            for (key, value) in fields {
                flatten(&format!("{name}.{key}"), value, columns, names, cells);
            }
            return;
        }
    }
    names.push(name.into());
    cells.push(text_of(value));
}

/// Also takes nginx's `\x22`, which it writes without `escape=json`.
pub fn parse(line: &str) -> Result<Value> {
    static ESCAPES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:\\x[0-9A-Fa-f]{2})+|\\.").expect("the pattern is valid"));
    let repaired = || {
        let as_json = |found: &Captures| match found[0].strip_prefix("\\x") {
            Some(digits) => {
                let text = Value::from(bytes_as_text(
                    &hex::decode(digits.replace("\\x", "")).unwrap_or_default(),
                ))
                .to_string();
                text[1..text.len() - 1].to_owned()
            }
            None => found[0].to_owned(),
        };
        ESCAPES.replace_all(line, as_json).parse().ok()
    };
    line.parse()
        .or_else(|error| repaired().ok_or_else(|| describe(&error)))
}

fn describe(error: &serde_json::Error) -> anyhow::Error {
    if error.is_eof() {
        return anyhow!("the JSON object is cut short; each request must be whole on one line");
    }
    let message = without_quoted_input(error);
    let cause = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(cause, _)| cause);
    anyhow!("{cause} at column {}", error.column())
}
