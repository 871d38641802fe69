//! Logs of one entry a line. Each line is read by what it is, so a file may mix layouts.
//!
//! ```text
//! line ─► take off an envelope ─┬─ JSON: named fields, or more lines inside
//!            ▲                  ├─ cells under `#Fields:`, or key=value pairs
//!            └──────────────────┴─ text in the user's format, or in a known one
//! ```

use std::collections::BTreeMap;

use anyhow::anyhow;
use serde_json::Value;

use super::access_log::{self, TextFormat};
use super::columns::{Columns, Misread};
use super::envelope::{self, Inner};
use super::json::{self, Entry, Objects};
use super::lines::MAX_RECORD_BYTES;
use super::names::MESSAGES;
use super::w3c::Fields;
use super::{Options, Row};

/// Envelopes within each other. A shipper's batch of a runtime's lines takes five.
const MOST_ENVELOPES: usize = 10;
const UNKNOWN: &str =
    "the line is in no known format; describe it with `--log-format` (`logFormat` in a Dataset)";

pub struct LineReader {
    columns: Columns,
    objects: Objects,
    given: Option<TextFormat>,
    fields: Option<Fields>,
    /// For each stream, the start of a line that the runtime has split.
    partial: BTreeMap<Vec<u8>, Vec<u8>>,
    rows: Vec<Row>,
}

impl LineReader {
    pub fn new(options: &Options) -> anyhow::Result<Self> {
        let columns = Columns::new(&options.columns)?;
        let given = options
            .log_format
            .as_deref()
            .map(|format| TextFormat::given(format, &columns));
        Ok(Self {
            objects: Objects::new(columns.clone()),
            given: given.transpose()?,
            columns,
            fields: None,
            partial: BTreeMap::new(),
            rows: Vec::new(),
        })
    }

    pub fn read_line(&mut self, line: &[u8]) -> Vec<Row> {
        // Files joined with `cat` keep each one's byte-order mark.
        self.line(line.trim_prefix("\u{feff}".as_bytes()), 0);
        std::mem::take(&mut self.rows)
    }

    pub fn read_entry(&mut self, entry: &Value) -> Vec<Row> {
        self.entry(entry, None, 0);
        std::mem::take(&mut self.rows)
    }

    fn line(&mut self, line: &[u8], depth: usize) {
        let line = line
            .trim_ascii_start()
            .trim_suffix(b"\n")
            .trim_suffix(b"\r");
        // A loose format may also fit the envelope around its line.
        let is_wrapped = || line.starts_with(b"{") || envelope::without_prefix(line).is_some();
        let given = self.given.as_ref().and_then(|format| format.read(line));
        let given = given.filter(|record| record.is_ok() || !is_wrapped());
        let row = if depth > MOST_ENVELOPES {
            Err(too_deep())
        } else if let Some(record) = given {
            record.map(Some)
        } else if line.starts_with(b"{") {
            return self.json(line, depth);
        } else if line.is_empty() || line.starts_with(b"#") {
            self.fields = Fields::of(line, &self.columns).or(self.fields.take());
            Ok(None)
        } else if let Some(fields) = &self.fields {
            fields.read(line).map(Some)
        } else if let Some(record) = self
            .given
            .is_none()
            .then(|| access_log::read_known(line))
            .flatten()
        {
            record
        } else if envelope::is_known_to_hold_no_request(line) {
            Ok(None)
        } else if let Some(inner) = envelope::without_prefix(line) {
            return self.inner(&inner, depth);
        } else if self.given.is_some() {
            Err(anyhow!("the line does not fit the given log format"))
        } else if let Some(pairs) = access_log::pairs(line) {
            return self.entry(&pairs, None, depth + 1);
        } else if let Some(start) =
            memchr::memmem::find(line, b"{\"").filter(|_| line.ends_with(b"}"))
        {
            return self.line(&line[start..], depth + 1);
        } else {
            access_log::read_any(line)
                .unwrap_or_else(|| Err(anyhow!(UNKNOWN)))
                .map(Some)
        };
        self.rows.push(row);
    }

    fn inner(&mut self, inner: &Inner, depth: usize) {
        let mut line = self.partial.remove(inner.stream).unwrap_or_default();
        line.extend_from_slice(inner.line);
        if line.len() > MAX_RECORD_BYTES {
            self.rows
                .push(Err(Misread("a line is longer than 16 MiB".into()).into()));
        } else if inner.is_partial {
            self.partial.insert(inner.stream.into(), line);
        } else {
            let before = self.rows.len();
            self.line(&line, depth + 1);
            // Anything may be written there.
            if inner.stream == b"stderr" {
                let failed = self.rows[before..]
                    .iter_mut()
                    .filter(|row| row.as_ref().is_err_and(|error| !error.is::<Misread>()));
                failed.for_each(|row| *row = Ok(None));
            }
        }
    }

    fn json(&mut self, line: &[u8], depth: usize) {
        let Ok(line) = str::from_utf8(line) else {
            return self.rows.push(Err(anyhow!(
                "the text is not UTF-8; save the file as UTF-8"
            )));
        };
        if let Some(record) = self.objects.native(line) {
            return self.rows.push(Ok(Some(record)));
        }
        match json::parse(line) {
            Ok(object) => self.entry(
                &object,
                Some(line).filter(|line| !line.contains("\\x")),
                depth,
            ),
            Err(error) => self.rows.push(Err(error)),
        }
    }

    fn entry(&mut self, entry: &Value, line: Option<&str>, depth: usize) {
        let row = match entry {
            _ if depth > MOST_ENVELOPES => Err(too_deep()),
            Value::String(line) => return self.line(line.as_bytes(), depth + 1),
            Value::Object(_) => match envelope::entries(entry) {
                Some(entries) => {
                    return entries
                        .iter()
                        .for_each(|entry| self.entry(entry, None, depth + 1));
                }
                None => match self.objects.read(entry, line) {
                    Entry::Request(record) => record.map(Some),
                    Entry::Empty => Ok(None),
                    Entry::Other => return self.message(entry, depth),
                },
            },
            _ => Err(anyhow!("the entry is not a JSON object")),
        };
        self.rows.push(row);
    }

    /// Reads the line that an object without a request of its own may carry.
    fn message(&mut self, object: &Value, depth: usize) {
        let has_level = ["level", "severity", "log.level", "lvl"]
            .iter()
            .any(|key| !object[key].is_null());
        let message = MESSAGES
            .iter()
            .find_map(|key| object.pointer(key)?.as_str());
        let any_line = || {
            object
                .as_object()?
                .values()
                .filter_map(Value::as_str)
                .find(|text| access_log::read_any(text.as_bytes()).is_some())
        };
        let before = self.rows.len();
        if let Some(line) = message.or_else(any_line) {
            let stream = object["stream"].as_str().unwrap_or_default();
            // Docker splits a line at 16 KiB, and ends only its last part with a line end.
            let is_partial = !stream.is_empty()
                && object["log"].is_string()
                && line.len() >= 16_000
                && !line.ends_with('\n');
            self.inner(
                &Inner {
                    line: line.as_bytes(),
                    stream: stream.as_bytes(),
                    is_partial,
                },
                depth,
            );
        } else {
            self.rows.push(Err(anyhow!("the row has no URL; if its column has an unusual name, map it (`--column url=NAME`)")));
        }
        // A server's own message, unless it looks like a request that was not understood.
        if has_level && !super::mentions_a_request(object.to_string().as_bytes()) {
            self.rows[before..]
                .iter_mut()
                .filter(|row| row.is_err())
                .for_each(|row| *row = Ok(None));
        }
    }
}

fn too_deep() -> anyhow::Error {
    Misread(format!(
        "the line is inside more than {MOST_ENVELOPES} envelopes"
    ))
    .into()
}
