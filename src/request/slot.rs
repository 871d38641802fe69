//! Changing one value of a request and nothing else.

use std::range::Range;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC};

use super::fields::{self, RawField, Target};
use super::{Location, Request, Unread, decode, json, multipart, routine, xml};
use crate::settings::Limits;

const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const ESCAPED_IN_FORMS: &AsciiSet = &ESCAPED_IN_URLS.remove(b' ');
const ESCAPED_IN_HEADERS: &AsciiSet = &CONTROLS.add(b'%');
const ESCAPED_IN_COOKIES: &AsciiSet = &ESCAPED_IN_HEADERS
    .add(b' ')
    .add(b'"')
    .add(b',')
    .add(b';')
    .add(b'\\');

/// A place in a request that holds one value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub location: Location,
    /// As in [`super::Parameter`]; empty for a path segment.
    pub name: String,
    /// Decoded once. Escapes that are not UTF-8 text stay escapes.
    pub value: String,
    holder: Holder,
    range: Range<usize>,
    encoding: Encoding,
}

/// The string of a request that a slot lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Holder {
    Url,
    Header(usize),
    Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encoding {
    PathSegment,
    Form,
    Header,
    Cookie,
    Json,
    JsonLiteral,
    Xml,
    Text,
    /// The content of an uploaded file.
    File,
}

impl Encoding {
    fn decode(self, written: &str) -> String {
        match self {
            Self::PathSegment | Self::Header | Self::Cookie => decode::percent(written).into(),
            Self::Form => decode::form(written).into(),
            Self::Json => json::text_of(written).into(),
            Self::Xml => html_escape::decode_html_entities(written).into(),
            Self::JsonLiteral | Self::Text | Self::File => written.into(),
        }
    }

    fn encode(self, value: &str) -> String {
        match self {
            Self::PathSegment => decode::percent_encode(value, ESCAPED_IN_URLS),
            Self::Form => decode::percent_encode(value, ESCAPED_IN_FORMS).replace(' ', "+"),
            Self::Header => decode::percent_encode(value, ESCAPED_IN_HEADERS),
            Self::Cookie => decode::percent_encode(value, ESCAPED_IN_COOKIES),
            Self::Json | Self::JsonLiteral => serde_json::Value::from(value).to_string(),
            Self::Xml => html_escape::encode_quoted_attribute(value).into(),
            Self::Text | Self::File => value.into(),
        }
    }
}

impl Request {
    /// Each path segment, query value, cookie, judged header, and text field of the body, in that
    /// order. A body without fields is one slot.
    pub fn slots(&self) -> Vec<Slot> {
        let mut slots = self.slots_where(|_, _, _| true);
        slots.retain(|slot| !matches!(slot.encoding, Encoding::JsonLiteral | Encoding::File));
        slots
    }

    /// The slots, JSON numbers and files among them, whose location, name and still encoded value
    /// are wanted.
    pub fn slots_where(
        &self,
        mut is_wanted: impl FnMut(Location, &str, &str) -> bool,
    ) -> Vec<Slot> {
        let mut slots = Vec::new();
        self.visit_values(&mut |location, holder, encoding, name, written| {
            if !is_wanted(location, name, written) {
                return;
            }
            let name = match location {
                Location::Header => name.to_ascii_lowercase(),
                _ => name.to_owned(),
            };
            let range = self.text_of(holder).substr_range(written);
            if location != Location::Header || !routine::is_routine(&name, written) {
                slots.extend(range.map(|range| Slot {
                    location,
                    name,
                    value: encoding.decode(written),
                    holder,
                    range,
                    encoding,
                }));
            }
        });
        slots
    }

    /// Rewrites the text that lies outside every slot: names, keys, comments and whatever does not
    /// parse. `change` gets each stretch as it is written.
    pub fn change_outside_slots(&mut self, mut change: impl FnMut(&str) -> Option<String>) {
        let mut ends = [(Holder::Url, 0), (Holder::Body, 0)].to_vec();
        let mut changes = Vec::new();
        let mut visit = |holder, range: std::ops::Range<usize>| {
            let text = self.text_of(holder).get(range.clone()).unwrap_or_default();
            changes.extend(change(text).map(|changed| (holder, range, changed)));
        };
        self.visit_values(&mut |location, holder, _, _, written| {
            let Some(range) = self.text_of(holder).substr_range(written) else {
                return;
            };
            if location == Location::Cookie && ends[ends.len() - 1].0 != holder {
                ends.push((holder, 0));
            }
            let last = ends.len() - 1;
            let end = match (holder, location) {
                (_, Location::Header) => return,
                (Holder::Url, _) => &mut ends[0].1,
                (Holder::Body, _) => &mut ends[1].1,
                (Holder::Header(_), _) => &mut ends[last].1,
            };
            visit(holder, *end..range.start);
            *end = range.end.max(*end);
        });
        for (holder, end) in ends {
            visit(holder, end..self.text_of(holder).len());
        }
        for (holder, range, changed) in changes.into_iter().rev() {
            self.replace(holder, range, &changed);
        }
    }

    fn visit_values(&self, visit: &mut impl FnMut(Location, Holder, Encoding, &str, &str)) {
        let target = Target::of(&self.url);
        let segments = self.url[target.path].split('/');
        for segment in segments.filter(|segment| !segment.is_empty()) {
            visit(
                Location::Path,
                Holder::Url,
                Encoding::PathSegment,
                "",
                segment,
            );
        }
        for RawField { name, value } in fields::form(&self.url[target.query]) {
            visit(
                Location::Query,
                Holder::Url,
                Encoding::Form,
                &decode::form(name),
                value,
            );
        }
        for (index, (name, value)) in self.headers.iter().enumerate() {
            let holder = Holder::Header(index);
            if name.eq_ignore_ascii_case("cookie") {
                for RawField { name, value } in fields::cookies(value) {
                    visit(Location::Cookie, holder, Encoding::Cookie, name, value);
                }
            } else {
                visit(Location::Header, holder, Encoding::Header, name, value);
            }
        }
        if !self.body.is_empty() {
            // What lies too deep is not judged either, so it offers no slots.
            let _ = self.visit_body(|encoding, name, written| {
                visit(Location::Body, Holder::Body, encoding, name, written);
                Ok(())
            });
        }
    }

    fn visit_body(
        &self,
        mut visit: impl FnMut(Encoding, &str, &str) -> Result<(), Unread>,
    ) -> Result<(), Unread> {
        let (body, content_type) = (&self.body, self.header("content-type"));
        let max_depth = Limits::default().max_depth;
        if let Some(boundary) = multipart::boundary(self) {
            multipart::parts(body, boundary).try_for_each(|(head, content)| {
                let encoding = if head.is_file() {
                    Encoding::File
                } else {
                    Encoding::Text
                };
                visit(encoding, &head.name.unwrap_or_default(), content)
            })
        } else if xml::is_document(content_type, body) {
            xml::visit_leaves(body, max_depth, |name, pieces| {
                // An entity is a piece of its own, but not a value.
                let ranges = pieces
                    .iter()
                    .filter_map(|piece| body.substr_range(piece))
                    .filter(|_| !name.is_empty());
                let ranges: Vec<_> = ranges.collect();
                let mut values = ranges.chunk_by(|a, b| a.end == b.start);
                values.try_for_each(|run| {
                    visit(
                        Encoding::Xml,
                        name,
                        &body[run[0].start..run[run.len() - 1].end],
                    )
                })
            })
        } else if json::is_document(body) {
            json::visit_leaves(body, "", max_depth, |name, leaf| {
                let is_string = leaf.starts_with('"');
                visit(
                    if is_string {
                        Encoding::Json
                    } else {
                        Encoding::JsonLiteral
                    },
                    name,
                    leaf,
                )
            })
        } else if fields::is_form(content_type, body) {
            fields::form(body).try_for_each(|RawField { name, value }| {
                visit(Encoding::Form, &decode::form(name), value)
            })
        } else {
            visit(Encoding::Text, "", body)
        }
    }

    /// What stands before a JSON value in a list of pairs, as in `[["name", "value"]]`.
    pub fn name_in_pair(&self, slot: &Slot) -> Option<&str> {
        let text = self.text_of(slot.holder);
        let is_last =
            slot.encoding == Encoding::Json && text[slot.range.end..].trim_start().starts_with(']');
        let before = text[..slot.range.start]
            .trim_end()
            .strip_suffix(',')
            .filter(|_| is_last)?;
        let (before, name) = before.trim_end().strip_suffix('"')?.rsplit_once('"')?;
        let before = before.trim_end().strip_suffix('[')?;
        (!before.trim_end().ends_with(':')).then_some(name)
    }

    /// Whether the body is cut into a form's fields only because it is declared as one.
    pub fn is_torn(&self) -> bool {
        let (body, content_type) = (&self.body, self.header("content-type"));
        !body.is_empty()
            && fields::is_form(content_type, body)
            && !fields::is_form(None, body)
            && !json::is_document(body)
            && !xml::is_document(content_type, body)
    }

    /// This request with one more field, properly encoded. A body that is neither a form nor a JSON
    /// object cannot take one, so there it goes in the query.
    pub fn with_field(mut self, location: Location, name: &str, value: &str) -> Self {
        let pair = |encoding: Encoding| {
            let equals = if name.is_empty() { "" } else { "=" };
            format!(
                "{}{equals}{}",
                encoding.encode(name),
                encoding.encode(value)
            )
        };
        let is_form = fields::is_form(self.header("content-type"), &self.body);
        match location {
            Location::Path => {
                let end = Target::of(&self.url).path.end;
                let segment = format!("/{}", Encoding::PathSegment.encode(value));
                let start = self.url[..end].trim_end_matches('/').len();
                self.url.replace_range(start..end, &segment);
                self
            }
            Location::Header => {
                self.headers
                    .retain(|(old, _)| !old.eq_ignore_ascii_case(name));
                self.with_header(name, Encoding::Header.encode(value))
            }
            Location::Cookie => self.with_header("Cookie", pair(Encoding::Cookie)),
            Location::Body if self.body.is_empty() => {
                if matches!(self.method.as_str(), "GET" | "HEAD") {
                    self.method = "POST".into();
                }
                self.with_field(Location::Header, "Content-Type", fields::FORM)
                    .with_body(pair(Encoding::Form))
            }
            Location::Body if self.body.starts_with("{\"") && json::is_document(&self.body) => {
                let [name, value] = [name, value].map(|text| Encoding::Json.encode(text));
                let body = format!("{{{name}:{value},{}", &self.body[1..]);
                self.with_body(body)
            }
            Location::Body if is_form && !json::is_document(&self.body) => {
                let body = format!("{}&{}", self.body, pair(Encoding::Form));
                self.with_body(body)
            }
            Location::Query | Location::Body => self.with_query(&pair(Encoding::Form)),
        }
    }

    /// This request with more fields in its query, which are encoded already.
    pub fn with_query(mut self, fields: &str) -> Self {
        self.url
            .push(if self.url.contains('?') { '&' } else { '?' });
        self.url += fields;
        self
    }

    /// This request with another value, properly encoded, in one of its own slots.
    pub fn with_value(&self, slot: &Slot, value: &str) -> Self {
        let mut request = self.clone();
        request.set_value(slot, value);
        request
    }

    /// Puts another value in a slot. The slots before it stay valid.
    pub fn set_value(&mut self, slot: &Slot, value: &str) {
        if value != slot.value {
            self.replace(slot.holder, slot.range.into(), &slot.encoding.encode(value));
        }
    }

    fn replace(&mut self, holder: Holder, range: std::ops::Range<usize>, written: &str) {
        let text = match holder {
            Holder::Url => &mut self.url,
            Holder::Header(index) => &mut self.headers[index].1,
            Holder::Body => &mut self.body,
        };
        text.replace_range(range, written);
        if holder == Holder::Body {
            self.update_content_length();
        }
    }

    fn text_of(&self, holder: Holder) -> &str {
        match holder {
            Holder::Url => &self.url,
            Holder::Header(index) => &self.headers[index].1,
            Holder::Body => &self.body,
        }
    }
}
