//! A JSON array of requests, such as ATRDF's, read one entry at a time.

use std::fmt;
use std::io::BufReader;

use anyhow::{Context, Result, anyhow};
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::line::LineReader;
use super::{Input, Row, Rows};
use crate::dataset::Label;
use crate::redact::without_quoted_input;

/// How many of ATRDF's entries may pass without an attack tag before the file counts as unlabelled.
const UNTAGGED_LIMIT: usize = 1000;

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
