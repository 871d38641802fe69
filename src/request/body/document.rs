//! Bodies and parts that are read field by field. Their text is kept for the parser, without the
//! values that are excluded and without files in base64.

use std::io::{BufRead, Read};

use super::input::{Input, drain, start_of};
use super::text::{self, BYTE_ORDER_MARK, LONGEST_NAME};
use super::{Content, Declared, Reader, Role, base64_file, file};
use crate::request::{Location, Parameter, Unread, bytes_as_text, decode, fields, json, xml};

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Json,
    Form,
    Xml,
    /// One value.
    Text,
}

/// The text of a document so far.
#[derive(Default)]
pub struct Kept {
    pub text: Vec<u8>,
    /// Whether an excluded value is missing from it.
    pub has_gap: bool,
}

impl Declared<'_> {
    fn is(&self, kind: &str) -> bool {
        let essence = self.content_type.split(';').next().unwrap_or_default();
        essence.to_ascii_lowercase().trim_ascii().ends_with(kind)
    }

    /// Whether applications parse this whole, whatever it holds.
    pub(super) fn is_document(&self) -> bool {
        let is_multipart = self
            .content_type
            .to_ascii_lowercase()
            .starts_with("multipart/");
        let kinds = ["/json", "+json", "/x-www-form-urlencoded", "/graphql"];
        self.role == Role::Body && (is_multipart || kinds.iter().any(|kind| self.is(kind)))
    }

    pub(super) fn is_in_base64(&self) -> bool {
        self.content_type.starts_with("application/grpc-web-text")
    }

    fn is_xml_call(&self) -> bool {
        ["/xml", "/soap+xml"].iter().any(|kind| self.is(kind))
    }
}

impl Reader<'_> {
    /// How content that starts like this is read, unless it is a file.
    pub(super) fn syntax_of(&self, start: &[u8], declared: Declared) -> Option<Syntax> {
        if declared.role == Role::File || declared.is_in_base64() {
            return None;
        }
        let is_whole = start.len() <= self.limits.max_text_bytes;
        let text = String::from_utf8_lossy(start.trim_prefix(BYTE_ORDER_MARK));
        let is_json = if is_whole {
            json::is_document(&text)
        } else {
            json::begins_document(text.trim_end_matches('\u{fffd}'))
        };
        if is_json {
            return Some(Syntax::Json);
        }
        if declared.role == Role::RawField {
            let is_value = declared.content_type.is_empty() || file::is_text(start);
            return is_value.then_some(Syntax::Text);
        }
        let is_xml = xml::claims_to_be(Some(declared.content_type), &text);
        if is_xml && xml::is_page(&text) && !declared.is_document() {
            return None;
        }
        let is_call = declared.is_xml_call() && !self.is_put;
        if is_xml && (is_whole || is_call || declared.is_document()) {
            return Some(Syntax::Xml);
        }
        // As a script posts it when it gives no type, and not as a file is uploaded.
        let is_untyped = declared.content_type.is_empty() || declared.is("text/plain");
        let is_message = is_whole && is_untyped && !self.is_put;
        let is_form = || {
            // A text file may well begin with `name=`, but it has lines. Base64 ends with `=`.
            let has_lines = text.trim_end().contains('\n');
            let is_base64 = text.len() >= 16
                && !text.contains('&')
                && text
                    .split_once('=')
                    .is_some_and(|(_, rest)| rest.trim().is_empty());
            fields::is_form(None, &text)
                && (is_message || !has_lines)
                && !is_base64
                && file::is_text(start)
        };
        if declared.is("/x-www-form-urlencoded") || is_form() {
            return Some(Syntax::Form);
        }
        let is_plain = || self.layers == 0 && text::noise(start) == 0 && !start.contains(&0);
        let is_lines = is_whole && !self.is_put && json::runs_of_lines(&text).is_some();
        let is_value = (is_lines && is_plain())
            || declared.is_document()
            || text.trim_ascii().is_empty()
            || (is_message && is_plain());
        is_value.then_some(Syntax::Text)
    }

    pub(super) fn read_document(&mut self, input: &mut Input, syntax: Syntax, declared: Declared) {
        input.accept(BYTE_ORDER_MARK);
        let start = input.peek(self.text_left.saturating_add(1));
        let mut kept = Kept::default();
        let name = declared.name;
        match syntax {
            _ if start.len() <= self.text_left && !base64_file::may_be_in(start) => {
                self.copy(input, &mut kept);
            }
            Syntax::Json if !self.read_json(input, declared, &mut kept) => return,
            Syntax::Json => {}
            Syntax::Form => self.read_form(input, &mut kept),
            Syntax::Xml => self.read_xml(input, &mut kept),
            Syntax::Text => self.read_value(input, name, &mut kept),
        }
        let text = bytes_as_text(&kept.text);
        self.body.escapes += (text.len() - kept.text.len()) * 2 / 3;
        // In a broken document, a name may not be what an application takes it for.
        let is_doubtful = match syntax {
            Syntax::Json => kept.has_gap && !json::is_document(&text),
            Syntax::Xml => kept.has_gap && !xml::is_well_formed(&text),
            Syntax::Form | Syntax::Text => false,
        };
        if is_doubtful {
            self.leave_unread(Unread::TooMuchText);
        }
        self.body.contents.push(match declared.role {
            Role::Body => Content::Document {
                content_type: declared.content_type.into(),
                text,
            },
            Role::RawField | Role::File => Content::RawField(Parameter {
                location: Location::Body,
                name: name.into(),
                value: text,
            }),
        });
    }

    fn read_form(&mut self, input: &mut Input, kept: &mut Kept) {
        while input.next_byte().is_some() && !self.is_full() {
            let start = input.peek(LONGEST_NAME);
            let end = memchr::memchr2(b'=', b'&', start).filter(|&end| start[end] == b'=');
            let written = &start[..end.map_or(0, |end| end + 1)];
            let name = bytes_as_text(written.trim_suffix(b"="));
            let name = decode::form(&name);
            if self.excludes(&name) {
                drain(&mut input.until_byte(b'&'));
                input.accept(b"&");
                continue;
            }
            self.keep(written, kept);
            let length = written.len();
            input.consume(length);
            // A plus is a space, so words are no base64. Pages often leave it raw in a data URL.
            let end = if base64_file::is_data_url(input) {
                b'&'
            } else {
                b'+'
            };
            let is_end = move |window: &[u8]| memchr::memchr2(end, b'&', window);
            self.read_value(&mut input.until(0, is_end), &name, kept);
            self.copy(&mut input.until_byte(b'&'), kept);
            if input.accept(b"&") {
                self.keep(b"&", kept);
            }
        }
    }

    pub(super) fn excludes(&self, name: &str) -> bool {
        (1..=LONGEST_NAME).contains(&name.len()) && (self.is_excluded)(Location::Body, name)
    }

    /// Keeps a value as it is written, but for a file at its start.
    pub(super) fn read_value(&mut self, value: &mut dyn Read, name: &str, kept: &mut Kept) {
        let value = &mut Input::new(value);
        if !self.is_full() {
            self.read_if_base64_file(value, name);
        }
        self.copy(value, kept);
        drain(value);
    }

    pub(super) fn copy(&mut self, source: &mut dyn Read, kept: &mut Kept) {
        let text = start_of(source, self.text_left.saturating_add(1));
        self.keep(&text, kept);
    }

    pub(super) fn keep(&mut self, text: &[u8], kept: &mut Kept) {
        kept.text.extend(&text[..self.admit(text.len())]);
    }

    /// Takes back what was kept from this offset on.
    pub(super) fn drop_from(&mut self, offset: usize, kept: &mut Kept) {
        let dropped = kept.text.drain(offset..).len();
        if !self.is_full() {
            self.text_left += dropped;
        }
        kept.has_gap = true;
    }
}
