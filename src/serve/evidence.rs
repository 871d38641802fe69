//! What is known of a request that a proxy asked about, from which an event can be made.

use std::net::{IpAddr, SocketAddr};

use jiff::Timestamp;

use super::backlog::ENTRY_BYTES;
use crate::events::{Facts, RawEvent, kind_of};
use crate::request::{Body, Location, Parsed, Request};

/// Longer than a UUID or a trace id.
const LONGEST_ID: usize = 64;

pub struct Evidence {
    /// Without its body.
    pub request: Request,
    pub body: Body,
    pub facts: Facts,
}

impl Evidence {
    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        ENTRY_BYTES + self.request.size() + self.body.size()
    }

    /// `guilty_part` is nothing for a request that was only unread.
    pub fn raw_event(self, parsed: &Parsed, guilty_part: Option<usize>) -> RawEvent {
        let guilty = guilty_part.and_then(|part| parsed.parameter_at(part));
        let bytes = self.bytes() + guilty.map_or(0, |guilty| guilty.value.len());
        let facts = Facts {
            time: Timestamp::now(),
            location: guilty_part.map(|_| guilty.map_or(Location::Path, |guilty| guilty.location)),
            kind: guilty_part.map_or_default(|part| kind_of(parsed, part).into()),
            count: 1,
            ..self.facts
        };
        RawEvent {
            request: self.request,
            body: self.body,
            guilty: guilty.cloned(),
            facts,
            bytes,
        }
    }
}

/// The proxy's id for the request, if it is safe to repeat anywhere, or else a new one.
pub fn request_id(request: Option<&Request>) -> String {
    let is_plain = |id: &&str| {
        (1..=LONGEST_ID).contains(&id.len())
            && id
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let given = request
        .and_then(|request| request.header("x-request-id"))
        .filter(is_plain);
    given.map_or_else(|| format!("{:016x}", rand::random::<u64>()), String::from)
}

/// The last address in a header. Whatever the client wrote itself comes before the proxy's entry.
pub fn last_address(request: &Request, header: &str) -> Option<IpAddr> {
    let entry = request
        .headers_named(header)
        .last()?
        .rsplit(',')
        .next()?
        .trim();
    entry
        .parse()
        .ok()
        .or_else(|| Some(entry.parse::<SocketAddr>().ok()?.ip()))
}
