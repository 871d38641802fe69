//! One row of a dataset.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use jiff::Timestamp;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::request::{Request, TwinKey, header_map, null_as_empty};

/// A request and what is known about it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Row")]
pub struct Record {
    #[serde(flatten)]
    pub request: Request,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
    /// The kind of attack, such as `sqli`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attack: Option<String>,
    /// The name of the parameter that holds the attack, or [`Record::ATTACK_IN_PATH`].
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "culprit")]
    pub attack_field: Option<String>,
    /// The status of the response. It helps to find scanners, and is never a model's input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// Set on generated requests only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// Set on a request whose label a person has checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<Box<Case>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<Split>,
    #[serde(skip)]
    pub seen: Seen,
}

/// When a log says that a request came, and from whom. It guides sampling, and is no part of a dataset.
#[derive(Clone, Copy, Debug, Default, Eq, Serialize, Deserialize)]
pub struct Seen {
    /// Seconds since 1970.
    pub time: Option<i64>,
    /// A digest so short that many addresses share it.
    pub client: Option<u16>,
}

impl Seen {
    /// Takes an address, with or without a port.
    pub fn set_client(&mut self, text: &str) {
        let address = text
            .parse()
            .ok()
            .or_else(|| text.parse::<SocketAddr>().ok().map(|socket| socket.ip()));
        self.client = address
            .map(|address| match address {
                IpAddr::V4(address) => u64::from(address.to_bits()),
                // One client has a whole /64.
                IpAddr::V6(address) => (address.to_bits() >> 64) as u64,
            })
            .map(|bits| (bits.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16);
    }
}

/// Records are equal whatever their logs said of them.
impl PartialEq for Seen {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Record {
    /// The culprit of an attack that lies in the path.
    pub const ATTACK_IN_PATH: &str = "/";

    pub fn labelled(request: Request, label: Label) -> Self {
        Self {
            request,
            label: Some(label),
            ..Self::default()
        }
    }

    pub fn is_malicious(&self) -> bool {
        self.label == Some(Label::Malicious)
    }

    /// Whether it is a benign request that somebody really sent.
    pub fn is_traffic(&self) -> bool {
        self.label == Some(Label::Benign) && self.origin.is_none()
    }

    /// Its part. A case is always trained on.
    pub fn part(&self) -> Option<Split> {
        if self.case.is_some() {
            Some(Split::Train)
        } else {
            self.split
        }
    }

    /// Records with the same key stay on one side of a split.
    pub fn group(&self) -> TwinKey {
        let origin = self.origin.as_ref();
        origin.map_or_else(|| self.request.twin_key(), |origin| origin.request)
    }

    /// A generated request that inherits this record's label, attack, culprit and part.
    pub fn derive(&self, request: Request, strategy: &str) -> Self {
        Self {
            request,
            label: self.label,
            attack: self.attack.clone(),
            attack_field: self.attack_field.clone(),
            status: None,
            origin: Some(Origin {
                request: self.group(),
                strategy: strategy.to_owned(),
            }),
            case: None,
            split: self.split,
            seen: Seen::default(),
        }
    }
}

impl From<Request> for Record {
    fn from(request: Request) -> Self {
        Self {
            request,
            ..Self::default()
        }
    }
}

/// Who gave a checked request its label, and when. Cases written by hand need none of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Case {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub author: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    /// The group of events that it was labelled with.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    /// The time of that group's latest event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// The start of the value that was flagged.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
}

/// Where a generated request came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The key of the request that it was made from.
    pub request: TwinKey,
    pub strategy: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    Train,
    #[serde(alias = "val", alias = "valid", alias = "dev")]
    Validation,
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Label {
    Benign,
    Malicious,
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A record as it is written. `#[serde(flatten)]` would read each line twice and lose the place
/// of an error.
#[derive(Deserialize)]
struct Row {
    method: String,
    url: String,
    #[serde(default, with = "header_map")]
    headers: Vec<(String, String)>,
    #[serde(default, deserialize_with = "null_as_empty")]
    body: String,
    #[serde(default, deserialize_with = "any_label")]
    label: Option<Label>,
    attack: Option<String>,
    #[serde(rename = "culprit")]
    attack_field: Option<String>,
    status: Option<serde_json::Value>,
    origin: Option<Origin>,
    #[serde(default, deserialize_with = "case_if_ours")]
    case: Option<Box<Case>>,
    split: Option<Split>,
}

impl From<Row> for Record {
    fn from(row: Row) -> Self {
        Self {
            request: Request {
                method: row.method,
                url: row.url,
                headers: row.headers,
                body: row.body,
            },
            label: row.label,
            attack: row.attack.filter(|attack| !attack.is_empty()),
            attack_field: row.attack_field,
            status: row
                .status
                .and_then(|status| http_status(status.to_string().trim_matches('"'))),
            origin: row.origin,
            case: row.case,
            split: row.split,
            seen: Seen::default(),
        }
    }
}

/// A log may have a field of that name for its own ends.
fn case_if_ours<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Box<Case>>, D::Error> {
    let value = serde_json::Value::deserialize(input)?;
    Ok(value
        .is_object()
        .then(|| serde_json::from_value(value).ok())
        .flatten())
}

/// Nothing for other text, such as `-` or the 0 of a request that got no answer.
pub(super) fn http_status(text: &str) -> Option<u16> {
    text.parse()
        .ok()
        .filter(|status| (100..600).contains(status))
}

pub(super) fn any_label<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Label>, D::Error> {
    input.deserialize_any(AnyLabel)
}

/// Reads the usual spellings of a label.
struct AnyLabel;

impl Visitor<'_> for AnyLabel {
    type Value = Option<Label>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a label: benign, normal or 0; or malicious, anomalous or 1")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        // Spreadsheets write 1 as 1.00, 1,0 or 1E+00.
        let number = text.trim().replace(',', ".").parse::<f64>();
        let word = number.map_or_else(
            |_| text.trim().to_ascii_lowercase(),
            |number| number.to_string(),
        );
        match word.as_str() {
            "" => Ok(None),
            "benign" | "normal" | "norm" | "valid" | "false" | "0" => Ok(Some(Label::Benign)),
            "malicious" | "anomalous" | "anomaly" | "anom" | "attack" | "true" | "1" => {
                Ok(Some(Label::Malicious))
            }
            // In a shifted row, the cell may hold anything.
            _ => Err(E::invalid_value(
                serde::de::Unexpected::Other("other text"),
                &self,
            )),
        }
    }

    fn visit_bool<E: Error>(self, is_attack: bool) -> Result<Self::Value, E> {
        self.visit_u64(is_attack.into())
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }
}
