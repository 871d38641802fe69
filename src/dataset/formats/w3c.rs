//! Logs that name their cells in a `#Fields:` line: those of IIS, `CloudFront` and Zeek.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use percent_encoding::percent_decode;
use regex::bytes::Regex;

use super::columns::{Columns, Layout};
use super::names::Column;
use super::pattern::compile;
use crate::dataset::Record;
use crate::request::bytes_as_text;

pub struct Fields {
    layout: Layout,
    /// What each cell holds.
    cells: Vec<Option<Column>>,
    is_cloudfront: bool,
}

impl Fields {
    pub fn of(line: &[u8], columns: &Columns) -> Option<Self> {
        let line = bytes_as_text(line);
        let mut words = line.split_whitespace();
        words
            .next()
            .filter(|first| first.trim_suffix(':').eq_ignore_ascii_case("#fields"))?;
        let names: Vec<_> = words.map(String::from).collect();
        Some(Self {
            layout: columns.layout(&names),
            cells: names
                .iter()
                .map(|name| Some(columns.column_of(name)?.1))
                .collect(),
            is_cloudfront: names.iter().any(|name| name.starts_with("x-edge-")),
        })
    }

    pub fn read(&self, line: &[u8]) -> Result<Record> {
        static CELL: LazyLock<Regex> = LazyLock::new(|| compile(r#""[^"]*"(?: |$)|[^ ]+"#));
        let has_tabs = line.contains(&b'\t');
        let cells: Vec<_> = if has_tabs {
            line.split(|&byte| byte == b'\t').collect()
        } else {
            CELL.find_iter(line)
                .map(|cell| cell.as_bytes().trim_ascii())
                .map(|cell| cell.strip_circumfix(b"\"", b"\"").unwrap_or(cell))
                .collect()
        };
        ensure!(
            cells.len() == self.cells.len(),
            "the line has {} cells, and `#Fields:` names {}",
            cells.len(),
            self.cells.len()
        );
        self.layout.record(|index| {
            let (cell, field) = (cells[index], self.cells[index].as_ref());
            let is_header = matches!(field, Some(Column::Header(name)) if name != "Referer");
            let text = match (self.is_cloudfront, is_header) {
                (true, true) => bytes_as_text(&percent_decode(cell).collect::<Vec<_>>()),
                // It escapes the client's own `%`.
                (true, false) => bytes_as_text(cell).replace("%25", "%"),
                (false, true) if !has_tabs && !cell.contains(&b' ') => {
                    bytes_as_text(cell).replace('+', " ")
                }
                _ => bytes_as_text(cell),
            };
            Some(text.into())
        })
    }
}
