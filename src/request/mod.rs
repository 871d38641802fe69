//! An HTTP request, and what a model reads of it.
//!
//! ```text
//!             ┌─ parse ─► Parsed: a normalised URL and an unordered set of decoded parameters
//! Request ────┤    ▲ body: the text in a body, as it streams by
//!             └─ slots ─► Slot: a place where augmentation can put another value
//! ```
//!
//! Training and serving share this one parser, so a model never meets a form of text in production
//! that it was not trained on.

mod body;
mod calendar;
mod decode;
mod fields;
pub mod header_map;
mod json;
mod key;
mod link;
mod multipart;
mod options;
mod parse;
mod routine;
mod sift;
mod signs;
mod slot;
#[cfg(test)]
mod tests;
mod xml;

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

pub use self::body::{Body, Reserve, Skipped};
pub(crate) use self::decode::{base64 as text_in_base64, bytes_as_text, peel, percent};
pub(crate) use self::fields::is_number;
pub(crate) use self::json::runs_of_lines;
pub use self::key::TwinKey;
pub(crate) use self::key::{digest, starred};
pub(crate) use self::multipart::boundary;
pub use self::slot::Slot;

/// A shorter document that ends early is broken, and has not been cut at a limit.
const SHORTEST_CUT: usize = 1 << 10;

/// Says which fields are left out. It is given each name as an application sees it: decoded once.
pub type Exclude<'a> = &'a dyn Fn(Location, &str) -> bool;

/// An HTTP request as the client sent it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Request {
    pub method: String,
    /// The request target, still encoded: a path with its query, or an absolute URL.
    pub url: String,
    #[serde(default, with = "header_map", skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(String, String)>,
    #[serde(
        default,
        deserialize_with = "null_as_empty",
        skip_serializing_if = "String::is_empty"
    )]
    pub body: String,
}

impl Request {
    /// A request with no headers and no body.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self {
            method: method.into(),
            url: url.into(),
            ..Self::default()
        }
    }

    /// Adds a header after those already there.
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Replaces the body, keeping any `Content-Length` right.
    pub fn with_body(mut self, body: impl Into<String>) -> Self {
        self.body = body.into();
        self.update_content_length();
        self
    }

    fn update_content_length(&mut self) {
        for (name, value) in &mut self.headers {
            // Any other value is a slot, which its holder may still be about to use.
            if name.eq_ignore_ascii_case("content-length")
                && routine::is_routine("content-length", value)
            {
                *value = self.body.len().to_string();
            }
        }
    }

    /// Removes the headers that say where the request came from, unless they hold something else.
    pub fn forget_addresses(&mut self) {
        self.headers.retain(|(name, value)| {
            let name = name.to_ascii_lowercase();
            let has_addresses =
                name == "forwarded" || routine::ADDRESS_HEADERS.contains(&name.as_str());
            !(has_addresses && routine::is_routine(&name, value))
        });
    }

    /// The headers of this name, in any case.
    pub fn headers_named(&self, name: &str) -> impl Iterator<Item = &str> {
        let named = self.headers.iter();
        let named = named.filter(move |(candidate, _)| candidate.eq_ignore_ascii_case(name));
        named.map(|(_, value)| value.as_str())
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers_named(name).next()
    }

    /// The header of this name, unless there are several.
    pub fn only_header(&self, name: &str) -> Option<&str> {
        let mut found = self.headers_named(name);
        found.next().filter(|_| found.next().is_none())
    }

    /// The host that the URL or the `Host` header names, unless they leave a doubt.
    pub fn host(&self) -> Option<&str> {
        let origin = &self.url[..fields::origin_length(&self.url)];
        let in_url = origin.split_once("://").map(|(_, host)| host);
        let mut hosts = in_url.into_iter().chain(self.headers_named("host"));
        hosts
            .next()
            .filter(|first| hosts.all(|other| other.eq_ignore_ascii_case(first)))
    }

    /// The bytes of text that it holds.
    pub fn size(&self) -> usize {
        let headers = self
            .headers
            .iter()
            .map(|(name, value)| name.len() + value.len());
        self.url.len() + headers.sum::<usize>() + self.body.len()
    }

    /// The path, still encoded, without scheme, host or query.
    pub fn path(&self) -> &str {
        &self.url[fields::Target::of(&self.url).path]
    }

    /// Gives a request without a method the one that a client would use.
    pub fn default_method(&mut self) {
        if self.method.is_empty() {
            self.method = if self.body.is_empty() { "GET" } else { "POST" }.into();
        }
    }

    /// The names in a form or in JSON, roughly and without parsing the body.
    pub fn body_field_names(&self) -> impl Iterator<Item = &str> {
        let is_json = self.body.starts_with(['{', '[']);
        let (json, form) = if is_json {
            (self.body.as_str(), "")
        } else {
            ("", self.body.as_str())
        };
        let keys = json
            .split_inclusive("\":")
            .filter_map(|before| before.strip_suffix("\":")?.rsplit('"').next());
        keys.chain(fields::form(form).map(|field| field.name))
    }

    /// The names and values of the query, still encoded. Text without a name is a value.
    pub fn query(&self) -> impl Iterator<Item = (&str, &str)> {
        let query = &self.url[fields::Target::of(&self.url).query];
        fields::form(query).map(|field| (field.name, field.value))
    }
}

/// Whether text is JSON or XML that says so itself.
pub(crate) fn is_document(text: &str) -> bool {
    json::is_document(text) || xml::is_document(None, text)
}

pub(crate) fn null_as_empty<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

/// The part of a request that a value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Location {
    Path,
    Query,
    Body,
    Header,
    Cookie,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// One decoded field of a request.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Parameter {
    pub location: Location,
    /// Nested names are joined with dots. Text that came without a name has an empty one.
    pub name: String,
    pub value: String,
}

/// What a model reads of a request.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parsed {
    /// The method and the decoded path in lower case, such as `get /shop/item`.
    pub url: String,
    pub parameters: Vec<Parameter>,
    /// Why some of the request is missing from the fields above, if any is.
    pub unread: Option<Unread>,
    /// The parts of files that are missing from them, which is no fault.
    pub skipped: Vec<Skipped>,
    /// The bytes of text that they were read from, decompressed.
    pub size: usize,
}

impl Parsed {
    /// The parameter that is this part of the request. Part 0 is the path, and has none.
    pub fn parameter_at(&self, part: usize) -> Option<&Parameter> {
        self.parameters.get(part.checked_sub(1)?)
    }

    /// The URL, and each parameter's name and value.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let fields = self
            .parameters
            .iter()
            .flat_map(|field| [field.name.as_str(), &field.value]);
        std::iter::once(self.url.as_str()).chain(fields)
    }
}

/// Why a request was not read to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Unread {
    #[error("the request holds more text than the limit")]
    TooMuchText,
    #[error("the request has more parameters than the limit")]
    TooManyParameters,
    #[error("a document is nested deeper than the limit")]
    TooDeep,
    #[error("a value has more layers of encoding than the limit")]
    TooManyEncodings,
    #[error("the body is larger than the limit")]
    BodyTooLarge,
    #[error("the body's compression or character set cannot be decoded")]
    UnknownEncoding,
    #[error("the proxy did not send the whole body")]
    PartialBody,
    #[error("the body arrived too slowly")]
    TooSlow,
    #[error("the request is far costlier to judge than its size")]
    TooCostly,
}
