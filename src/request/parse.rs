//! From a request to the URL and parameters that a model reads (WADBERT, sections 3.2.2 and 3.3.2).

use std::borrow::Cow;

use foldhash::HashSet;

use super::body::Content;
use super::fields::{self, RawField, Target};
use super::sift::sift;
use super::{
    Body, Exclude, Location, Parameter, Parsed, Request, Unread, calendar, decode, json, link,
    routine, xml,
};
use crate::settings::Limits;
use crate::text::clipped;

/// How much longer than the text limit the parameters may be in all. Dotted names repeat their
/// parents' keys, and base64 is read both as it stands and decoded.
const MAX_EXPANSION: usize = 4;
/// The bytes that set a value apart from its name and from the next, at the least.
const MARKS: usize = 2;
/// Base64 this long that decodes to nothing but text is no attack as it stands.
const LONG_BASE64: usize = 512;
/// No document that is uploaded as a file has a longer dotted name.
const LONGEST_NAME_IN_FILE: usize = 2 << 10;

impl Request {
    /// Parses within the default limits.
    pub fn parse(&self) -> Parsed {
        self.parse_within(&Limits::default())
    }

    /// Parses as much as the limits allow; [`Parsed::unread`] tells if that was not all.
    pub fn parse_within(&self, limits: &Limits) -> Parsed {
        self.parse_without(limits, &|_, _| false)
    }

    /// Like [`Request::parse_within`], but leaves out the fields that `is_excluded`.
    pub fn parse_without(&self, limits: &Limits, is_excluded: Exclude) -> Parsed {
        // A record holds its body decompressed, and bytes that are not UTF-8 as escapes.
        let bytes = if self.body.contains('\0') {
            Cow::Owned(decode::text_as_bytes(&self.body))
        } else {
            Cow::Borrowed(self.body.as_bytes())
        };
        let body = Body::read_coded(self, None, &mut &*bytes, limits, is_excluded, &|_| true);
        self.parse_with(&body, limits, is_excluded)
    }

    /// Parses with a body that has been read apart, in place of the request's own.
    pub fn parse_with(&self, body: &Body, limits: &Limits, is_excluded: Exclude) -> Parsed {
        let mut parser = Parser {
            limits,
            is_excluded,
            input_left: limits.max_text_bytes,
            output_left: limits.max_text_bytes.saturating_mul(MAX_EXPANSION),
            in_file: None,
            last_name: Default::default(),
            parsed: Parsed {
                parameters: Vec::with_capacity(16),
                unread: body.unread,
                skipped: body.skipped.clone(),
                ..Parsed::default()
            },
        };
        let read = parser.read_head(self).and_then(|()| parser.read_body(body));
        parser.parsed.unread = parser.parsed.unread.or(read.err());
        parser.parsed.size = parser.parsed.size.saturating_sub(body.escapes);
        parser.parsed
    }
}

struct Parser<'a> {
    limits: &'a Limits,
    is_excluded: Exclude<'a>,
    input_left: usize,
    output_left: usize,
    /// Within a file, the names and values that it has given.
    in_file: Option<HashSet<(String, String)>>,
    /// The latest name as written and decoded, which the items of an array share.
    last_name: (String, String),
    parsed: Parsed,
}

impl Parser<'_> {
    fn read_head(&mut self, request: &Request) -> Result<(), Unread> {
        let target = Target::of(&request.url);
        let method = self.admit(&request.method);
        let path = self.admit(&request.url[target.path]);
        self.read_url(method, path);
        for inside in path
            .split('/')
            .filter_map(|segment| decode::base64(&decode::percent(segment)))
        {
            self.read_field(Location::Path, "/", inside.into())?;
        }
        self.read_form(Location::Query, &request.url[target.query])?;
        for (name, value) in &request.headers {
            self.read_header(&name.to_ascii_lowercase(), value.trim_ascii())?;
        }
        Ok(())
    }

    fn read_body(&mut self, body: &Body) -> Result<(), Unread> {
        for content in &body.contents {
            match content {
                Content::Document { content_type, text } => self.read_document(content_type, text),
                Content::RawField(field) if field.location == Location::Header => {
                    self.read_header(&field.name, &field.value)
                }
                Content::RawField(field) => {
                    self.read_counted(field.location, &field.name, &field.value)
                }
                Content::File { .. } => Ok(()),
            }?;
        }
        // Files have room of their own, so an upload takes none from the fields beside it.
        self.output_left = self.limits.max_text_bytes.saturating_mul(2 * MAX_EXPANSION);
        for content in &body.contents {
            if let Content::File {
                name,
                text,
                is_value,
            } = content
            {
                self.parsed.size += text.len() + MARKS;
                self.in_file = Some(HashSet::default());
                let before = self.parsed.parameters.len();
                let read = self.read_file(name, text);
                if !is_value {
                    let values = self.parsed.parameters.split_off(before);
                    self.parsed
                        .parameters
                        .extend(sift(&values, xml::begins_file(text)));
                }
                read?;
            }
        }
        Ok(())
    }

    /// As much of the text as the limit still allows.
    fn admit<'t>(&mut self, text: &'t str) -> &'t str {
        let admitted = clipped(text, self.input_left);
        self.input_left -= admitted.len();
        self.parsed.size += admitted.len();
        if admitted.len() < text.len() {
            self.leave_unread(Unread::TooMuchText);
        }
        admitted
    }

    fn leave_unread(&mut self, reason: Unread) {
        self.parsed.unread.get_or_insert(reason);
    }

    fn read_url(&mut self, method: &str, path: &str) {
        let path = self.decoded(Cow::Borrowed(path));
        let mut url = String::with_capacity(method.len() + path.len() + 2);
        url.push_str(method);
        url.push(' ');
        url.push_str(if path.is_empty() { "/" } else { &path });
        if url.contains("//") {
            let mut previous = ' ';
            url.retain(|next| (std::mem::replace(&mut previous, next), next) != ('/', '/'));
        }
        self.parsed.url = url.to_lowercase();
    }

    fn read_header(&mut self, name: &str, value: &str) -> Result<(), Unread> {
        if name == "cookie" {
            fields::cookies(value).try_for_each(|RawField { name, value }| {
                self.read_counted(Location::Cookie, name, value)
            })
        } else if routine::is_routine(name, value) {
            self.admit(name);
            self.admit(value);
            Ok(())
        } else {
            self.read_counted(Location::Header, name, value)
        }
    }

    /// Goes by what the body is rather than what it claims to be, as many applications do.
    fn read_document(&mut self, content_type: &str, body: &str) -> Result<(), Unread> {
        if body.trim_ascii().is_empty() {
            self.admit(body);
            Ok(())
        } else if xml::is_document(Some(content_type), body) {
            let body = self.admit(body);
            self.read_xml("", body)
        } else if let Some(properties) = calendar::properties(body)
            && !fields::is_form(Some(content_type), body)
        {
            let mut properties = properties.iter();
            properties.try_for_each(|(name, value)| self.read_counted(Location::Body, name, value))
        } else if !json::is_document(body) && fields::is_form(Some(content_type), body) {
            self.read_form(Location::Body, body)
        } else {
            self.read_counted(Location::Body, "", body)
        }
    }

    /// A file is read like a value, but it may be cut short.
    fn read_file(&mut self, name: &str, text: &str) -> Result<(), Unread> {
        if xml::begins_file(text) {
            let (tags, rest) = xml::whole_tags(text);
            self.read_xml(name, tags)?;
            if rest.trim_ascii().is_empty() {
                return Ok(());
            }
            self.read_field(
                Location::Body,
                name,
                rest.trim_ascii().trim_prefix('<').into(),
            )
        } else if let Some(properties) = calendar::properties(text) {
            let mut properties = properties.into_iter();
            properties.try_for_each(|(property, value)| {
                self.read_field(Location::Body, &format!("{name}.{property}"), value.into())
            })
        } else if json::begins_documents(text) {
            let rounds = self.limits.max_decoding_rounds.saturating_sub(1);
            self.read_json(Location::Body, name, text, rounds)
        } else {
            self.read_field(Location::Body, name, text.into())
        }
    }

    fn read_xml(&mut self, root: &str, document: &str) -> Result<(), Unread> {
        xml::visit_leaves(document, self.limits.max_depth, |name, pieces| {
            let name = [root, name].join(if root.is_empty() || name.is_empty() {
                ""
            } else {
                "."
            });
            self.read_field(Location::Body, &name, pieces.concat().into())
        })
    }

    fn read_json(
        &mut self,
        at: Location,
        root: &str,
        document: &str,
        rounds: usize,
    ) -> Result<(), Unread> {
        json::visit_leaves(document, root, self.limits.max_depth, |name, leaf| {
            self.read_value(at, name, json::text_of(leaf), rounds)
        })
    }

    fn read_form(&mut self, at: Location, form: &str) -> Result<(), Unread> {
        for RawField { name, value } in fields::form(form) {
            let decoded = decode::form(name);
            if !(self.is_excluded)(at, &decoded) {
                let value = self.admit_field(name, value)?;
                self.read_field(at, &decoded, decode::form(value))?;
            }
        }
        Ok(())
    }

    /// Reads a field that counts toward the text limit, unless it is excluded.
    fn read_counted(&mut self, at: Location, name: &str, value: &str) -> Result<(), Unread> {
        if (self.is_excluded)(at, name) {
            return Ok(());
        }
        let value = self.admit_field(name, value)?;
        self.read_field(at, name, value.into())
    }

    /// As much of the value as the limit allows after its name.
    fn admit_field<'t>(&mut self, name: &str, value: &'t str) -> Result<&'t str, Unread> {
        if self.admit(name).len() < name.len() || (self.input_left == 0 && !value.is_empty()) {
            return Err(Unread::TooMuchText);
        }
        self.parsed.size += MARKS;
        Ok(self.admit(value))
    }

    fn read_field(&mut self, at: Location, name: &str, value: Cow<str>) -> Result<(), Unread> {
        self.read_value(at, name, value, self.limits.max_decoding_rounds)
    }

    /// Takes the layers off a value one by one, since what a layer holds may be a document that
    /// decoding any further would break.
    fn read_value(
        &mut self,
        at: Location,
        name: &str,
        mut value: Cow<str>,
        mut rounds_left: usize,
    ) -> Result<(), Unread> {
        if (self.is_excluded)(at, name) {
            return Ok(());
        }
        while rounds_left > 0 {
            rounds_left -= 1;
            if json::is_document(&value) {
                return self.read_json(at, name, &value, rounds_left);
            }
            if let Some(mut runs) = json::runs_of_lines(&value) {
                runs.retain(|run| !run.trim_ascii().is_empty());
                let mut runs = runs.into_iter();
                return runs.try_for_each(|run| self.read_value(at, name, run.into(), rounds_left));
            }
            if let Some((outline, values)) = link::split(&value) {
                for inner in values {
                    self.read_value(at, name, decode::form(inner), rounds_left)?;
                }
                value = Cow::Owned(outline);
                continue;
            }
            if let Some(peeled) = decode::peel(&value) {
                value = Cow::Owned(peeled);
                continue;
            }
            let is_saml = name
                .get(..4)
                .is_some_and(|start| start.eq_ignore_ascii_case("saml"));
            if is_saml
                && let Some(message) = decode::inflated(&value, self.input_left.saturating_add(1))
            {
                let message = self.admit(&message);
                self.read_value(at, name, message.into(), rounds_left)?;
            }
            if let Some(inside) = decode::base64(&value) {
                // Escapes would make it longer than the bytes that it was decoded from.
                let is_all_text = inside.len() <= value.len() / 4 * 3 + 2 && !value.contains(' ');
                if value.len() >= LONG_BASE64 && is_all_text {
                    value = Cow::Owned(inside);
                    continue;
                }
                self.read_value(at, name, inside.into(), rounds_left)?;
            }
            return self.push(at, name, value);
        }
        self.leave_unread(Unread::TooManyEncodings);
        self.push(at, name, value)
    }

    /// A name or path with every layer of encoding removed.
    fn decoded<'t>(&mut self, mut text: Cow<'t, str>) -> Cow<'t, str> {
        for _ in 0..self.limits.max_decoding_rounds {
            match decode::peel(&text) {
                Some(peeled) => text = Cow::Owned(peeled),
                None => return text,
            }
        }
        self.leave_unread(Unread::TooManyEncodings);
        text
    }

    fn push(&mut self, location: Location, name: &str, value: Cow<str>) -> Result<(), Unread> {
        match &mut self.in_file {
            Some(_) if name.len() > LONGEST_NAME_IN_FILE => return Err(Unread::TooMuchText),
            // A table of any length is a few names, each with numbers that all read alike.
            Some(seen) => {
                let kind = if fields::is_number(&value) {
                    "0"
                } else {
                    &value
                };
                if !seen.insert((name.into(), kind.into())) {
                    return Ok(());
                }
            }
            None if self.parsed.parameters.len() >= self.limits.max_parameters => {
                return Err(Unread::TooManyParameters);
            }
            None => {}
        }
        let left = self.output_left.checked_sub(name.len() + value.len());
        self.output_left = left.ok_or(Unread::TooMuchText)?;
        if self.last_name.0 != name {
            self.last_name.0.replace_range(.., name);
            let decoded = self.decoded(name.into());
            self.last_name.1.replace_range(.., &decoded);
        }
        self.parsed.parameters.push(Parameter {
            location,
            name: self.last_name.1.clone(),
            value: value.into_owned(),
        });
        Ok(())
    }
}
