//! Features of texts that were seen before.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use quick_cache::Weighter;

use super::Channel;

/// What the table and the allocator spend on an entry, beside its text and its numbers.
const ENTRY_OVERHEAD: usize = 128;

pub(super) type Features = Arc<[f32]>;

/// A cache of bounded size. Texts that are seen once do not push out those that keep coming.
pub struct Cache {
    channels: [quick_cache::sync::Cache<Box<str>, Features, Bytes>; 2],
    /// Misses, then hits.
    lookups: [AtomicU64; 2],
}

#[derive(Clone, Copy, Debug)]
pub struct CacheCounts {
    pub hits: u64,
    pub misses: u64,
    pub bytes: u64,
}

#[derive(Clone)]
struct Bytes;

impl Weighter<Box<str>, Features> for Bytes {
    fn weight(&self, text: &Box<str>, features: &Features) -> u64 {
        (text.len() + size_of_val(&**features) + ENTRY_OVERHEAD) as u64
    }
}

impl Cache {
    /// Holds about `bytes`: a quarter for URLs, the rest for parameters.
    pub fn new(bytes: usize) -> Self {
        let channels = [bytes / 4, bytes - bytes / 4]
            .map(|bytes| quick_cache::sync::Cache::with_weighter(bytes / 512, bytes as u64, Bytes));
        Self {
            channels,
            lookups: Default::default(),
        }
    }

    pub fn counts(&self) -> CacheCounts {
        let [misses, hits] = self
            .lookups
            .each_ref()
            .map(|count| count.load(Ordering::Relaxed));
        CacheCounts {
            hits,
            misses,
            bytes: self
                .channels
                .iter()
                .map(quick_cache::sync::Cache::weight)
                .sum(),
        }
    }

    pub(super) fn has(&self, channel: Channel, text: &str) -> bool {
        self.channels[channel as usize].contains_key(text)
    }

    pub(super) fn get(&self, channel: Channel, text: &str) -> Option<Features> {
        let found = self.channels[channel as usize].get(text);
        self.lookups[usize::from(found.is_some())].fetch_add(1, Ordering::Relaxed);
        found
    }

    pub(super) fn insert(&self, channel: Channel, text: &str, features: Features) {
        self.channels[channel as usize].insert(text.into(), features);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_new_values_neither_grows_it_nor_pushes_out_the_hot_ones() {
        const BYTES: usize = 4 << 20;
        let cache = Cache::new(BYTES);
        let look_up = |text: String| {
            let known = cache.get(Channel::Payload, &text).is_some();
            if !known {
                cache.insert(Channel::Payload, &text, [0.0; 64].into());
            }
            known
        };
        let hot = || {
            (0..500)
                .filter(|number| look_up(format!("hot={number}")))
                .count()
        };
        assert_eq!([hot(), hot(), hot()], [0, 500, 500]);
        assert!(!(0..100_000).any(|number| look_up(format!("new={number}"))));
        assert_eq!(hot(), 500);
        assert!(cache.counts().bytes <= BYTES as u64);
    }
}
