//! A fixed amount of memory for the requests in hand, which no client can keep to itself.
//!
//! When it runs out, the request that has held the most for the longest while waiting for its
//! client gives way. A newcomer is refused only if nobody is waiting: in a spike.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use foldhash::HashMap;
use tokio_util::sync::CancellationToken;

use crate::detect::Overloaded;

/// Requests that hold more than this leave a quarter of the budget to the others.
const LARGE: usize = 2 << 20;

pub struct Budget {
    capacity: usize,
    holders: Mutex<Holders>,
}

#[derive(Default)]
struct Holders {
    by_id: HashMap<u64, Holder>,
    next_id: u64,
    used: usize,
}

struct Holder {
    bytes: usize,
    since: Instant,
    /// Gone once the body has arrived.
    evict: Option<CancellationToken>,
}

/// One request's share of a budget, until it is dropped.
pub struct Room {
    budget: Arc<Budget>,
    id: u64,
    pub evicted: CancellationToken,
}

impl Budget {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self {
            capacity,
            holders: Mutex::default(),
        })
    }

    pub fn room(self: &Arc<Self>) -> Room {
        let (mut holders, evicted) = (self.holders(), CancellationToken::new());
        holders.next_id += 1;
        let id = holders.next_id;
        let holder = Holder {
            bytes: 0,
            since: Instant::now(),
            evict: Some(evicted.clone()),
        };
        holders.by_id.insert(id, holder);
        Room {
            budget: self.clone(),
            id,
            evicted,
        }
    }

    fn holders(&self) -> MutexGuard<'_, Holders> {
        self.holders.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Holders {
    fn remove(&mut self, id: u64) -> Option<Holder> {
        self.by_id
            .remove(&id)
            .inspect(|holder| self.used -= holder.bytes)
    }
}

impl Room {
    /// Makes the share at least this large.
    pub fn grow_to(&self, bytes: usize) -> Result<(), Overloaded> {
        let capacity = self.budget.capacity;
        let capacity = if bytes > LARGE {
            capacity / 4 * 3
        } else {
            capacity
        };
        let mut holders = self.budget.holders();
        let held = holders.by_id.get(&self.id).ok_or(Overloaded)?.bytes;
        let Some(growth @ 1..) = bytes.checked_sub(held) else {
            return Ok(());
        };
        while holders.used + growth > capacity {
            let now = Instant::now();
            let waiting = holders
                .by_id
                .iter()
                .filter(|(_, holder)| holder.evict.is_some() && holder.bytes > 0);
            let worst = waiting
                .max_by_key(|(_, holder)| holder.bytes as u128 * (now - holder.since).as_micros());
            let id = *worst.filter(|(id, _)| **id != self.id).ok_or(Overloaded)?.0;
            holders
                .remove(id)
                .and_then(|holder| holder.evict)
                .inspect(CancellationToken::cancel);
        }
        holders.used += growth;
        holders
            .by_id
            .entry(self.id)
            .and_modify(|holder| holder.bytes = bytes);
        Ok(())
    }

    /// Notes that the request waits for its client no longer.
    pub fn settle(&self) {
        let mut holders = self.budget.holders();
        holders
            .by_id
            .entry(self.id)
            .and_modify(|holder| holder.evict = None);
    }

    /// Gives back all but this much.
    pub fn shrink_to(&self, bytes: usize) {
        let holders = &mut *self.budget.holders();
        if let Some(holder) = holders
            .by_id
            .get_mut(&self.id)
            .filter(|holder| holder.bytes > bytes)
        {
            holders.used -= std::mem::replace(&mut holder.bytes, bytes) - bytes;
        }
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.budget.holders().remove(self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiting_request_gives_way_and_one_that_has_arrived_does_not() {
        let budget = Budget::new(100);
        let holding = |bytes| {
            let room = budget.room();
            std::thread::sleep(std::time::Duration::from_millis(1));
            room.grow_to(bytes).map(|()| room)
        };
        let (arrived, large, small) = (
            holding(50).unwrap(),
            holding(40).unwrap(),
            holding(5).unwrap(),
        );
        arrived.settle();
        let newcomer = holding(20).unwrap();
        assert!(large.evicted.is_cancelled() && large.grow_to(41).is_err());
        assert!(!arrived.evicted.is_cancelled() && !small.evicted.is_cancelled());

        small.settle();
        newcomer.settle();
        assert!(holding(30).is_err());
        arrived.shrink_to(45);
        assert!(holding(30).is_ok());
        drop((arrived, large, small, newcomer));
        assert_eq!(budget.holders().used, 0);
    }
}
