//! JSON: the native records, servers' JSON logs, and arrays of either, such as ATRDF's.

use std::borrow::Cow;
use std::fmt;
use std::io::BufReader;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::columns::{Columns, Layout, Misread};
use super::line::LineReader;
use super::names::{Field, MESSAGES, hinted};
use super::{Input, Row, Rows};
use crate::dataset::{Label, Record};
use crate::redact::without_quoted_input;
use crate::request::bytes_as_text;

/// How many of ATRDF's entries may pass without an attack tag before the file counts as unlabelled.
const UNTAGGED_LIMIT: usize = 1000;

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
        let has_more = layout.has(&Field::Query)
            || layout.has_header()
            || layout
                .columns_of(&Field::Body)
                .any(|index| self.names[index] != ".body")
            || has_text("headers")
            || object["headers"].is_array()
            || !(object["body"].is_null() || has_text("body"));
        let (url, cell) = (
            layout.columns_of(&Field::Url).find(is_filled),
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
            .columns_of(&Field::Method)
            .any(|index| is_filled(&index));
        let has_message = || {
            MESSAGES
                .iter()
                .any(|key| object.pointer(key).is_some_and(Value::is_string))
        };
        match url {
            None if layout.has(&Field::Url) && layout.has(&Field::Method) && !has_method => {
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
                    .field_of(name)
                    .map(|(_, field)| field)
                    .or_else(|| hinted(name))
            })
            .flatten();
        let is_container = fields
            .keys()
            .any(|key| key.to_ascii_lowercase().ends_with("method") || key == "httpRequest");
        if is_container
            || !matches!(field, Some(Field::Headers | Field::Query | Field::Body))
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

pub fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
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

/// ATRDF tags its attacks and leaves the other entries bare. Those are benign only in a file that
/// has tags at all, so they wait for the first.
pub fn read_array(input: Input, mut reader: LineReader, rows: &mut Rows) -> Result<()> {
    let (mut is_tagged, mut waiting) = (false, Vec::new());
    let release = |waiting: &mut Vec<(u64, Row)>, is_tagged: bool, rows: &mut Rows| {
        waiting.drain(..).try_for_each(|(number, mut row)| {
            if let (Ok(Some(record)), true) = (&mut row, is_tagged) {
                let label = if record.attack.is_some() {
                    Label::Malicious
                } else {
                    Label::Benign
                };
                record.label.get_or_insert(label);
            }
            rows.take(number, row)
        })
    };
    for_each_entry(input, &[], rows, |number, entry, rows| {
        is_tagged |= entry["request"]["Attack_Tag"].is_string();
        waiting.extend(
            reader
                .read_entry(&entry)
                .into_iter()
                .map(|row| (number, row)),
        );
        if is_tagged || number > UNTAGGED_LIMIT as u64 {
            release(&mut waiting, is_tagged, rows)?;
        }
        Ok(())
    })?;
    release(&mut waiting, is_tagged, rows)
}

/// Hands over each item of the array under `keys`, holding only one at a time.
pub fn for_each_entry(
    input: Input,
    keys: &[&str],
    rows: &mut Rows,
    mut visit: impl FnMut(u64, Value, &mut Rows) -> Result<()>,
) -> Result<()> {
    rows.at.unit = "entry";
    let (mut number, mut outcome) = (0, Ok(()));
    let mut goes_on = |entry| {
        number += 1;
        outcome = visit(number, entry, rows);
        outcome.is_ok()
    };
    let mut document = serde_json::Deserializer::from_reader(BufReader::new(input));
    let parsed = Entries {
        keys,
        goes_on: &mut goes_on,
    }
    .deserialize(&mut document);
    outcome?;
    parsed
        .and_then(|()| document.end())
        .map_err(|error| {
            if error.is_io() {
                std::io::Error::from(error).into()
            } else {
                anyhow!(without_quoted_input(&error))
            }
        })
        .with_context(|| format!("reading {}", rows.at.file))
}

struct Entries<'a> {
    keys: &'a [&'a str],
    goes_on: &'a mut dyn FnMut(Value) -> bool,
}

impl<'de> DeserializeSeed<'de> for Entries<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Entries<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of requests")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match self.keys {
                [first, keys @ ..] if *first == key => {
                    map.next_value_seed(Entries {
                        keys,
                        goes_on: self.goes_on,
                    })?;
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(entry) = entries.next_element()? {
            if !(self.goes_on)(entry) {
                return Err(A::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}
