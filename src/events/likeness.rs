//! What makes events alike: their route, their guilty parameter and the kind of its value.

use serde::Serialize;

use crate::profile::textbook_attack;
use crate::request::{Location, Parsed, Request, digest, starred};
use crate::text::clipped;

/// Longer routes and names are alike if they begin alike.
const LONGEST: usize = 200;

#[derive(Clone, Debug, Serialize)]
pub struct Likeness {
    /// The method, and the path with `*` for what varies.
    pub route: String,
    /// Nothing for a request that was not read.
    #[serde(rename = "in")]
    pub location: Option<Location>,
    pub parameter: String,
    /// From [`kind_of`], or why the request was not read.
    pub kind: String,
}

impl Likeness {
    pub fn new(request: &Request, location: Option<Location>, parameter: &str, kind: &str) -> Self {
        let route = route_of(request.path());
        let route = match location {
            // These go to every route.
            Some(Location::Header | Location::Cookie) => "any route".into(),
            // The last segment is what the requests differ in.
            Some(Location::Path) => {
                let (parent, _) = route.rsplit_once('/').unwrap_or_default();
                format!("{} {parent}/*", request.method)
            }
            _ => format!("{} {route}", request.method),
        };
        Self {
            route: clipped(&route, LONGEST).into(),
            location,
            parameter: clipped(parameter, LONGEST).into(),
            kind: clipped(kind, LONGEST).into(),
        }
    }

    /// Cases store it, so the function must not change.
    pub fn key(&self) -> u64 {
        let location = self
            .location
            .map_or_default(|location| location.to_string());
        digest([self.route.as_str(), &location, &self.parameter, &self.kind])
    }
}

/// The path, with `*` for each segment that has a digit, other than a version such as `v2`.
pub fn route_of(path: &str) -> String {
    let is_version = |segment: &str| {
        segment
            .strip_prefix('v')
            .is_some_and(|number| number.parse::<u8>().is_ok())
    };
    let segments = path.split('/').map(|segment| {
        if is_version(segment) {
            segment
        } else {
            starred(segment)
        }
    });
    segments.collect::<Vec<_>>().join("/")
}

/// The class of a textbook attack anywhere in the request, so that none can hide among ordinary
/// requests and be labelled with them. Otherwise, what the guilty part looks like.
pub fn kind_of(request: &Parsed, guilty_part: usize) -> &'static str {
    let value = request
        .parameter_at(guilty_part)
        .map(|guilty| guilty.value.as_str());
    textbook_attack(value.into_iter().chain(request.texts())).unwrap_or_else(|| match value {
        None => "path",
        Some(value) if value.contains("</") || value.contains("/>") => "markup",
        Some(value) if value.trim().contains(char::is_whitespace) => "text",
        Some(value) if value.contains("://") => "link",
        Some(_) => "word",
    })
}
