//! The text and attributes of an XML document, with their names and places.
//!
//! No entity is expanded and nothing is fetched: a document type is text like any other.

use quick_xml::Reader;
use quick_xml::events::Event;

use super::{SHORTEST_CUT, Unread};

/// Whether a body claims to be XML and is well formed. Other markup is read as text, tags and all.
pub fn is_document(content_type: Option<&str>, body: &str) -> bool {
    claims_to_be(content_type, body) && is_well_formed(body)
}

pub fn claims_to_be(content_type: Option<&str>, body: &str) -> bool {
    let start = body.trim_ascii_start();
    let is_declared = content_type.is_some_and(|declared| declared.contains("xml"));
    start.starts_with("<?xml ") || (is_declared && start.starts_with('<'))
}

pub fn is_well_formed(body: &str) -> bool {
    open_elements(body) == Some(0)
}

/// Whether this is XML or SVG, well formed up to its last whole tag.
pub fn begins_file(text: &str) -> bool {
    let start = text.trim_ascii_start();
    let claims = start.starts_with("<?xml ") || start.starts_with("<svg");
    claims
        && open_elements(whole_tags(text).0)
            .is_some_and(|open| open == 0 || text.len() >= SHORTEST_CUT)
}

/// Whether a browser would run the scripts in this XML.
pub fn is_page(text: &str) -> bool {
    ["<svg", "<html", "/xhtml"]
        .iter()
        .any(|mark| text.contains(mark))
}

/// The text up to the end of its last tag, and the rest.
pub fn whole_tags(text: &str) -> (&str, &str) {
    text.split_at(text.rfind('>').map_or(0, |at| at + 1))
}

/// How many elements are left open, if nothing else is wrong.
fn open_elements(body: &str) -> Option<i64> {
    let mut reader = Reader::from_str(body);
    let mut depth = 0;
    loop {
        let event = reader.read_event();
        depth += i64::from(matches!(event, Ok(Event::Start(_))));
        match event {
            Ok(Event::Start(tag) | Event::Empty(tag)) => {
                if tag
                    .attributes()
                    .with_checks(false)
                    .any(|found| found.is_err())
                {
                    return None;
                }
            }
            Ok(Event::End(_)) => depth -= 1,
            Ok(Event::Eof) => return Some(depth),
            Ok(_) => {}
            Err(_) => return None,
        }
    }
}

/// Calls `visit` with the dotted name and the source text of each value in a valid document.
///
/// An element's text comes in several pieces where comments or CDATA sections divide it. An
/// attribute's name starts with `@`. Comments and declarations have no name.
pub fn visit_leaves(
    document: &str,
    max_depth: usize,
    mut visit: impl FnMut(&str, &[&str]) -> Result<(), Unread>,
) -> Result<(), Unread> {
    let mut reader = Reader::from_str(document);
    reader.config_mut().expand_empty_elements = true;
    let mut name = String::new();
    // For each open element, the length of its parent's name.
    let mut open = Vec::new();
    let mut pieces = Vec::new();
    // Whether the open element has yet to appear in a name.
    let mut is_unseen = false;
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event().unwrap_or(Event::Eof);
        let written = document.get(start..reader.buffer_position() as usize);
        let written = written.unwrap_or(document);
        if matches!(event, Event::Start(_) | Event::End(_) | Event::Eof) {
            let has_text = pieces
                .iter()
                .any(|piece: &&str| !piece.trim_ascii().is_empty());
            if has_text || (is_unseen && matches!(event, Event::End(_))) {
                visit(&name, &pieces)?;
            }
            pieces.clear();
            is_unseen = false;
        }
        match event {
            Event::Start(_) if open.len() == max_depth => return Err(Unread::TooDeep),
            Event::Start(tag) => {
                open.push(name.len());
                if !name.is_empty() {
                    name.push('.');
                }
                name.push_str(tag.name().0);
                is_unseen = true;
                for attribute in tag.attributes().with_checks(false).flatten() {
                    is_unseen = false;
                    visit(&format!("{name}.@{}", attribute.key.0), &[&attribute.value])?;
                }
            }
            Event::End(_) => name.truncate(open.pop().unwrap_or_default()),
            Event::Text(_) | Event::GeneralRef(_) => pieces.push(written),
            Event::CData(_) => {
                let inside = written.strip_prefix("<![CDATA[");
                pieces.push(
                    inside
                        .and_then(|text| text.strip_suffix("]]>"))
                        .unwrap_or(written),
                );
            }
            Event::Decl(_) if is_plain_declaration(written) => {}
            Event::Eof => return Ok(()),
            _ => visit("", &[written])?,
        }
    }
}

/// `<?xml version="1.0" encoding="UTF-8"?>`.
fn is_plain_declaration(written: &str) -> bool {
    let mut words = written.split(['<', '?', '>', ' ', '=', '"', '\'']);
    let known = [
        "",
        "xml",
        "version",
        "1.0",
        "1.1",
        "encoding",
        "utf-8",
        "standalone",
        "yes",
        "no",
    ];
    words.all(|word| known.iter().any(|known| word.eq_ignore_ascii_case(known)))
}
