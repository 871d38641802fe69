//! The events that wait to be stored, within a bound, and without a flood pushing out a rare one.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::RawEvent;
use crate::request::digest;

/// The file that is being written may hold as much again.
pub const CAPACITY: usize = 16 << 20;
/// Quotas start afresh this often.
const PERIOD: Duration = Duration::from_hours(1);
/// Enough like events to show a reviewer their variety, and to train on.
const FOR_A_GROUP: Quota = Quota {
    events: 256,
    bytes: 2 << 20,
};
/// For a scanner that tries one attack on every route, or in every parameter.
const FOR_A_FAMILY: Quota = Quota {
    events: 2048,
    bytes: 4 << 20,
};
/// Enough to trace complaints during a flood, at about 60 KB for an event.
const MOST_OTHER_IDS: usize = 1000;
/// Bounds the quotas' own memory, where every request is of a new kind.
const MOST_QUOTAS: usize = 1 << 16;

#[derive(Clone, Copy, Default)]
struct Quota {
    events: usize,
    bytes: usize,
}

#[derive(Debug, PartialEq)]
pub enum Admission {
    Kept,
    /// It was added to the count of a like event.
    Counted,
    Dropped,
}

pub struct Buffer {
    waiting: Vec<RawEvent>,
    bytes: usize,
    /// For each group and family, the latest of those waiting.
    latest: HashMap<u64, usize>,
    used: HashMap<u64, Quota>,
    period_start: Instant,
}

/// An event's group, then its two families: on any route, and in any parameter.
pub fn keys(raw_event: &RawEvent) -> [u64; 3] {
    let likeness = raw_event.likeness();
    [
        likeness.key(),
        digest([likeness.kind.as_str(), &likeness.parameter]),
        !digest([likeness.kind.as_str(), &likeness.route]),
    ]
}

impl Buffer {
    pub fn new() -> Self {
        Self {
            waiting: Vec::new(),
            bytes: 0,
            latest: HashMap::default(),
            used: HashMap::default(),
            period_start: Instant::now(),
        }
    }

    pub fn admit(&mut self, raw_event: RawEvent, keys: [u64; 3]) -> Admission {
        let is_spent = |(key, most): &(u64, Quota)| {
            self.used
                .get(key)
                .is_some_and(|used| used.events >= most.events || used.bytes >= most.bytes)
        };
        let mut spent = keys
            .into_iter()
            .zip([FOR_A_GROUP, FOR_A_FAMILY, FOR_A_FAMILY])
            .filter(is_spent);
        let flood = spent.find_map(|(key, _)| self.latest.get(&key));
        let (group, family) = (
            self.latest.get(&keys[0]),
            keys[1..].iter().find_map(|key| self.latest.get(key)),
        );
        // Half of the room is kept for what is unlike all that waits.
        let room = if family.is_some() {
            CAPACITY / 2
        } else {
            CAPACITY
        };
        let is_full = self.bytes + raw_event.bytes > room;
        let is_new_group = group.is_none() && self.bytes + raw_event.bytes <= CAPACITY * 3 / 4;
        if flood.is_some() || (is_full && !is_new_group) {
            let Some(&like) = group.or(flood).or(family) else {
                return Admission::Dropped;
            };
            let like = &mut self.waiting[like].facts;
            like.count += 1;
            if like.other_request_ids.len() < MOST_OTHER_IDS && self.bytes < CAPACITY * 3 / 4 {
                self.bytes += size_of::<String>() + raw_event.facts.request_id.len();
                like.other_request_ids.push(raw_event.facts.request_id);
            }
            return Admission::Counted;
        }
        for key in keys {
            let used = self.used.entry(key).or_default();
            used.events += 1;
            used.bytes += raw_event.bytes;
            self.latest.insert(key, self.waiting.len());
        }
        self.bytes += raw_event.bytes;
        self.waiting.push(raw_event);
        Admission::Kept
    }

    pub fn is_filling(&self) -> bool {
        self.bytes > CAPACITY / 4
    }

    pub fn take(&mut self) -> Vec<RawEvent> {
        if self.period_start.elapsed() >= PERIOD || self.used.len() > MOST_QUOTAS {
            (self.used, self.period_start) = (HashMap::default(), Instant::now());
        }
        self.bytes = 0;
        self.latest.clear();
        std::mem::take(&mut self.waiting)
    }
}
