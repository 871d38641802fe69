//! Recognising the same request in another guise.

use std::fmt;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::fields::{self, Target};
use super::{Request, decode};

/// What a request shares with its repeats and its GET or POST twin: a digest of its path and of
/// its query and body fields in any order. The method and headers play no part.
///
/// Keys are written to files, so the function must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TwinKey(u64);

impl Request {
    pub fn twin_key(&self) -> TwinKey {
        let target = Target::of(&self.url);
        let path = decode::percent(&self.url[target.path]).to_lowercase();
        let segments = path.split('/').filter(|segment| !segment.is_empty());
        let fields = fields::form(&self.url[target.query]).chain(fields::form(&self.body));
        let fields =
            fields.map(|field| digest([&*decode::form(field.name), &*decode::form(field.value)]));
        TwinKey(fields.fold(!digest(segments), u64::wrapping_add))
    }
}

impl TwinKey {
    pub fn of_number(number: u64) -> Self {
        Self(mix(number))
    }

    /// A random-looking number that depends only on this key and the seed.
    pub fn shuffled(self, seed: u64) -> u64 {
        mix(self.0 ^ mix(seed))
    }
}

/// FNV-1a, which unlike the standard hasher is the same in every release.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    // No text holds the byte 0xff, so it marks where a part ends.
    let add = |hash, part: &str| step(part.bytes().fold(hash, step), 0xff);
    mix(parts.into_iter().fold(0xcbf2_9ce4_8422_2325, add))
}

/// The finaliser of `SplitMix64`.
fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

impl fmt::Display for TwinKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

// Text, because most JSON readers round integers of this size.
impl Serialize for TwinKey {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for TwinKey {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let key = u64::from_str_radix(&String::deserialize(input)?, 16);
        key.map(Self)
            .map_err(|_| D::Error::custom("a request's key is 16 hexadecimal digits"))
    }
}

/// `*` for a path segment with a digit, so that `/orders/7` and `/orders/8` are one route.
pub fn starred(segment: &str) -> &str {
    if segment.contains(|symbol: char| symbol.is_ascii_digit()) {
        "*"
    } else {
        segment
    }
}
