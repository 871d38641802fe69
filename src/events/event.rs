//! One event, as a detector saw it and as it is stored.

use std::net::IpAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Likeness;
use crate::redact::{masked_name, replace_secrets};
use crate::request::{Body, Location, Parameter, Request};
use crate::settings::Limits;
use crate::text::clipped;

/// How much of the guilty value is repeated beside the request.
const SHOWN_VALUE: usize = 1 << 10;
/// How much guilty text is kept of an uploaded file.
const KEPT_OF_FILE: usize = 16 << 10;

/// A native record with more fields.
#[derive(Debug, Deserialize, Serialize)]
pub struct Event {
    #[serde(flatten)]
    pub request: Request,
    #[serde(flatten)]
    pub facts: Facts,
}

/// What happened to a request.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Facts {
    pub time: Timestamp,
    pub request_id: String,
    /// `malicious` or `unread`; `benign` where only the candidate flagged it.
    pub verdict: String,
    /// `blocked` or `allowed`.
    pub action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f32>,
    pub threshold: f32,
    pub model: String,
    #[serde(rename = "in", skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub parameter: String,
    /// The start of the guilty parameter's decoded value.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// Why the request was not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_address: Option<IpAddr>,
    /// Where a model in shadow disagreed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Candidate>,
    /// The requests that it stands for: itself, and any like ones that were only counted.
    pub count: u64,
    /// The ids of the first of those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_request_ids: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Candidate {
    pub model: String,
    pub score: f32,
    pub malicious: bool,
}

/// An event whose request still has its secrets.
pub struct RawEvent {
    /// Without its body.
    pub request: Request,
    pub body: Body,
    /// Nothing where that is the path, or where the request was not read.
    pub guilty: Option<Parameter>,
    pub facts: Facts,
    /// Roughly the memory that it holds.
    pub bytes: usize,
}

impl Facts {
    pub fn likeness(&self, request: &Request, parameter: &str) -> Likeness {
        let unread = self.reason.as_ref().filter(|_| self.location.is_none());
        Likeness::new(
            request,
            self.location,
            parameter,
            unread.unwrap_or(&self.kind),
        )
    }
}

impl RawEvent {
    pub fn likeness(&self) -> Likeness {
        let name = self.guilty.as_ref().map_or("", |guilty| &guilty.name);
        self.facts.likeness(&self.request, name)
    }

    pub fn redact(self, limits: &Limits) -> Event {
        let Self {
            mut request,
            body,
            guilty,
            mut facts,
            ..
        } = self;
        request.body = body.into_text(&request);
        request.forget_addresses();
        let place = guilty
            .as_ref()
            .and_then(|guilty| locate(&mut request, guilty, limits));
        replace_secrets(&mut request);
        let stored = request.parse_within(limits);
        if let Some(guilty) = guilty {
            facts.parameter = masked_name(&guilty.name).into();
            // Replacing a secret may add or remove decoded forms, so the name must still agree.
            let namesakes = || {
                stored
                    .parameters
                    .iter()
                    .filter(|found| found.name == guilty.name)
            };
            let unchanged = namesakes().find(|found| found.value == guilty.value);
            let value = unchanged
                .or_else(|| namesakes().nth(place?))
                .map_or("", |found| &found.value);
            facts.value = clipped(value, SHOWN_VALUE).into();
        } else if facts.location == Some(Location::Path) {
            let path = request.path();
            facts.parameter = "/".into();
            facts.value = clipped(path, SHOWN_VALUE).into();
        }
        Event { request, facts }
    }
}

/// The guilty parameter's place among those of its name. Files are not stored, so guilty text from
/// one is added to the query, where a model reads it alike.
fn locate(request: &mut Request, guilty: &Parameter, limits: &Limits) -> Option<usize> {
    let parsed = request.parse_within(limits);
    let namesakes = || {
        parsed
            .parameters
            .iter()
            .filter(|found| found.name == guilty.name)
    };
    let place = namesakes().position(|found| found.value == guilty.value);
    // What has no name may be a secret whose name was lost, unless it was the whole body.
    let is_storable = !guilty.name.is_empty() || request.body.is_empty();
    if place.is_some() || guilty.location != Location::Body || !is_storable {
        return place;
    }
    let in_query = namesakes()
        .filter(|found| found.location == Location::Query)
        .count();
    let value = clipped(&guilty.value, KEPT_OF_FILE);
    let mut field = url::form_urlencoded::Serializer::new(String::new());
    *request = std::mem::take(request).with_query(&field.append_pair(&guilty.name, value).finish());
    Some(in_query)
}
