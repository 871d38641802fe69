//! From the bytes of a body to the text in it, in one pass and in bounded memory.
//!
//! ```text
//! bytes ─► compression ─┬─► parts ─► each part, from the top
//!                       ├─► JSON, a form or XML ─► its text, less excluded values and files in base64
//!                       └─► a file ─► its first text, and any stretch with a sign of attack
//! ```
//!
//! Content decides what a thing is, since applications often ignore the declared type. A
//! declaration can only make the reading stricter: what claims to be JSON or a form is never a file.

mod base64_file;
mod charset;
mod compression;
mod document;
mod file;
mod input;
mod json;
mod parts;
mod protobuf;
#[cfg(test)]
mod tests;
mod text;
mod xml;

use std::fmt::Write;
use std::io::Read;

use serde::Serialize;

use self::compression::Meter;
use self::input::Input;
use super::{Exclude, Location, Parameter, Request, Unread, multipart};
use crate::request::options;
use crate::settings::Limits;

/// Layers of compression, base64 and multipart within each other. Real requests have up to three.
const MAX_LAYERS: usize = 5;

/// What was read of a body.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub(super) contents: Vec<Content>,
    pub(super) skipped: Vec<Skipped>,
    /// Most of what the text has grown by writing bytes that are not UTF-8 as escapes.
    pub(super) escapes: usize,
    pub unread: Option<Unread>,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    /// JSON, a form, XML, or what claimed to be one of them.
    Document { content_type: String, text: String },
    /// A part's value, file name or header, not yet decoded.
    RawField(Parameter),
    /// Text from a file. The limits have been applied to it already.
    File {
        name: String,
        text: String,
        /// Whether it is read whole, like a field's value. Other text is sifted.
        is_value: bool,
    },
}

/// Bytes of a file that were passed over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Skipped {
    /// The field that held the file; empty for a whole body.
    pub name: String,
    pub bytes: usize,
}

/// Is told how many bytes the decompressors hold, and may refuse them.
pub type Reserve<'a> = &'a dyn Fn(usize) -> bool;

/// What a request says of some content.
#[derive(Clone, Copy)]
struct Declared<'a> {
    role: Role,
    name: &'a str,
    content_type: &'a str,
    boundary: Option<&'a str>,
    charset: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A whole body, or a part that stands for one: a document or a file.
    Body,
    /// A named value.
    RawField,
    File,
}

impl<'a> Declared<'a> {
    fn new(role: Role, name: &'a str, content_type: &'a str) -> Self {
        Self {
            role,
            name,
            content_type,
            boundary: options::boundary_in(content_type),
            charset: charset::declared_in(content_type),
        }
    }
}

struct Reader<'a> {
    limits: &'a Limits,
    is_excluded: Exclude<'a>,
    meter: &'a Meter<'a>,
    /// Text and XML are files if they are put somewhere, and calls if they are posted.
    is_put: bool,
    is_converted: bool,
    /// The bytes that documents, fields and the parts' headers may still take.
    text_left: usize,
    files: file::Allowance,
    layers: usize,
    body: Body,
}

impl Body {
    /// Reads the body of `request` from `source`, which may be left unfinished.
    pub fn read(
        request: &Request,
        source: &mut dyn Read,
        limits: &Limits,
        is_excluded: Exclude,
        reserve: Reserve,
    ) -> Self {
        let codings = request.headers_named("content-encoding");
        let codings: Vec<_> = codings.flat_map(|list| list.split(',')).collect();
        let codings = Some(codings.as_slice());
        Self::read_coded(request, codings, source, limits, is_excluded, reserve)
    }

    /// Without `codings` the body is a record's: decompressed and converted, whatever it declares.
    pub(super) fn read_coded(
        request: &Request,
        codings: Option<&[&str]>,
        source: &mut dyn Read,
        limits: &Limits,
        is_excluded: Exclude,
        reserve: Reserve,
    ) -> Self {
        let meter = &Meter::new(limits.max_body_bytes, reserve);
        let mut reader = Reader {
            limits,
            is_excluded,
            meter,
            is_put: request.method == "PUT",
            is_converted: codings.is_none(),
            text_left: limits.max_text_bytes,
            files: file::Allowance::new(limits),
            layers: 0,
            body: Self::default(),
        };
        let content_type = request.header("content-type").unwrap_or_default();
        let mut declared = Declared::new(Role::Body, "", content_type);
        // Servers differ in which of several types they go by.
        if request.headers_named("content-type").count() > 1 {
            (declared.boundary, declared.content_type) = (None, "multipart/");
            if let Some(form) = request
                .headers_named("content-type")
                .find(|kind| kind.contains("form-urlencoded"))
            {
                declared.content_type = form;
            }
        }
        let mut source = meter.counting(source);
        let codings = codings.unwrap_or_default();
        reader.decode(&mut Input::new(&mut source), codings, declared);
        reader.body
    }

    /// The bytes of text that it holds.
    pub fn size(&self) -> usize {
        let sizes = self.contents.iter().map(|content| match content {
            Content::Document { text, .. } | Content::File { text, .. } => text.len(),
            Content::RawField(field) => size_of::<Content>() + field.name.len() + field.value.len(),
        });
        sizes.sum()
    }

    /// The body of a sample: its text, without what was excluded and without uploaded files.
    pub fn into_text(self, request: &Request) -> String {
        let boundary = multipart::boundary(request);
        let mut text = String::new();
        for content in self.contents {
            let (name, value) = match content {
                Content::Document { text, .. } if boundary.is_none() => return text,
                // What has no name may be a secret whose name was lost.
                Content::RawField(field)
                    if field.location == Location::Body && !field.name.is_empty() =>
                {
                    (field.name, field.value)
                }
                _ => continue,
            };
            let (boundary, name) = (boundary.unwrap_or_default(), name.replace('"', "%22"));
            let head = format!("Content-Disposition: form-data; name=\"{name}\"");
            let _ = write!(text, "--{boundary}\r\n{head}\r\n\r\n{value}\r\n");
        }
        boundary.map_or_default(|boundary| format!("{text}--{boundary}--\r\n"))
    }
}

impl Reader<'_> {
    /// Reads content whose declared encodings have been taken off.
    fn read(&mut self, input: &mut Input, mut declared: Declared) {
        declared.charset.take_if(|_| self.is_converted);
        if input.next_byte().is_none() && declared.role != Role::RawField {
            return;
        }
        let is_plain_field = declared.role == Role::RawField && declared.content_type.is_empty();
        if !is_plain_field && self.read_if_compressed(input, declared) {
            return;
        }
        if let Some(boundary) = declared.boundary {
            return self.nested(|reader| reader.read_parts(input, boundary, declared));
        }
        let limit = self.limits.max_text_bytes;
        let start = input.peek(limit.saturating_mul(2));
        if let Some(encoding) = charset::to_convert(start, declared.charset) {
            let mut converted = charset::convert(input, encoding);
            let declared = Declared {
                charset: None,
                ..declared
            };
            return self.read_text(&mut Input::new(&mut converted), declared);
        }
        self.read_text(input, declared);
    }

    fn read_text(&mut self, input: &mut Input, declared: Declared) {
        let start = input.peek(self.limits.max_text_bytes.saturating_add(1));
        let syntax = self.syntax_of(start, declared);
        let is_text = syntax.is_some() || file::is_text(start);
        if is_text && charset::is_unclear(start, declared.charset) {
            self.leave_unread(Unread::UnknownEncoding);
        }
        match syntax {
            Some(syntax) => self.read_document(input, syntax, declared),
            None => self.read_file(input, declared),
        }
    }

    /// Reads what lies one layer further in.
    fn nested(&mut self, read: impl FnOnce(&mut Self)) {
        if self.layers == MAX_LAYERS {
            return self.leave_unread(Unread::TooManyEncodings);
        }
        self.layers += 1;
        read(self);
        self.layers -= 1;
    }

    fn leave_unread(&mut self, reason: Unread) {
        self.body.unread.get_or_insert(reason);
    }

    /// Takes bytes from the text limit, and returns how many of them it had.
    fn admit(&mut self, bytes: usize) -> usize {
        let admitted = bytes.min(self.text_left);
        self.text_left -= admitted;
        if admitted < bytes {
            self.leave_unread(Unread::TooMuchText);
        }
        admitted
    }

    fn is_full(&self) -> bool {
        self.text_left == 0 && self.body.unread.is_some()
    }
}
