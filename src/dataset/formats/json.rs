//! JSON: the native records, servers' JSON logs, and arrays of either, such as ATRDF's.

use std::borrow::Cow;
use std::fmt;
use std::io::BufReader;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::columns::{Columns, Layout};
use super::{Input, Rows};
use crate::dataset::{Label, Record};
use crate::redact::without_quoted_input;

/// How many of ATRDF's entries may pass without an attack tag before the file counts as unlabelled.
const UNTAGGED_LIMIT: usize = 1000;

/// Turns the objects of one file into records.
pub struct Objects {
    columns: Columns,
    /// Decided by the first object.
    is_native: Option<bool>,
    /// The keys of the latest object, which the next one most likely shares.
    names: Vec<String>,
    layout: Layout,
}

impl Objects {
    pub fn new(columns: Columns) -> Self {
        Self {
            layout: columns.layout(&[]),
            columns,
            is_native: None,
            names: Vec::new(),
        }
    }

    pub fn read_line(&mut self, line: &[u8]) -> Result<Record> {
        let line = str::from_utf8(line)
            .ok()
            .context("the text is not UTF-8; save the file as UTF-8")?;
        // Files joined with `cat` keep each one's byte-order mark.
        let line = line.trim_start_matches('\u{feff}');
        // Checked here because serde would quote the line, which may hold credentials.
        ensure!(
            line.trim_start().starts_with('{'),
            "the line is not a JSON object"
        );
        if self.is_native != Some(true) {
            let record = self.read(&serde_json::from_str(line).map_err(|error| describe(&error))?);
            // Native lines are read as text, which keeps the order of their headers.
            if self.is_native != Some(true) {
                return record;
            }
        }
        serde_json::from_str(line).map_err(|error| describe(&error))
    }

    pub fn read(&mut self, object: &Value) -> Result<Record> {
        ensure!(object.is_object(), "the entry is not a JSON object");
        let (mut names, mut cells) = (Vec::new(), Vec::new());
        flatten("", object, &mut names, &mut cells);
        if names != self.names {
            self.layout = self.columns.layout(&names);
            self.names = names;
        }
        let is_native = *self.is_native.get_or_insert_with(|| {
            let has_text = |key| object[key].is_string();
            // Fields that only Parapet writes, beside which no other is a header.
            let is_ours =
                object["origin"].is_object() || object["case"].is_object() || has_text("verdict");
            let has_headers = object["headers"].is_object() || is_ours;
            has_text("method")
                && has_text("url")
                && !self.columns.is_mapped()
                && (has_headers || !(self.layout.has_header() || has_text("headers")))
        });
        if is_native {
            return Record::deserialize(object)
                .map_err(|error| anyhow!(without_quoted_input(&error)));
        }
        self.layout.record(|index| cells.get(index).cloned())
    }
}

/// Nested keys are joined with dots. The headers stay one cell.
fn flatten<'a>(
    name: &str,
    value: &'a Value,
    names: &mut Vec<String>,
    cells: &mut Vec<Cow<'a, str>>,
) {
    let cell = match value {
        Value::Object(fields) if !name.to_ascii_lowercase().ends_with("headers") => {
            for (key, value) in fields {
                flatten(&format!("{name}.{key}"), value, names, cells);
            }
            return;
        }
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    };
    names.push(name.into());
    cells.push(cell);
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
pub fn read_array(input: Input, columns: Columns, rows: &mut Rows) -> Result<()> {
    let mut objects = Objects::new(columns);
    let mut is_tagged = false;
    let mut waiting = Vec::new();
    let release = |waiting: &mut Vec<(u64, Result<Record>)>, is_tagged: bool, rows: &mut Rows| {
        waiting.drain(..).try_for_each(|(number, mut row)| {
            if let (Ok(record), true) = (&mut row, is_tagged) {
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
        waiting.push((number, objects.read(&entry)));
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
