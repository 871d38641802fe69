//! A queue for work beside the checks, bounded in bytes, whose sender never waits.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

/// What an entry costs besides its text.
pub const ENTRY_BYTES: usize = 1 << 10;

pub struct Backlog<T> {
    sender: mpsc::UnboundedSender<Entry<T>>,
    room: Arc<Semaphore>,
    capacity: u32,
}

/// Its room is free again once the permit is dropped.
pub type Entry<T> = (T, OwnedSemaphorePermit);

impl<T> Backlog<T> {
    pub fn new(capacity: u32) -> (Self, mpsc::UnboundedReceiver<Entry<T>>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let room = Arc::new(Semaphore::new(capacity as usize));
        (
            Self {
                sender,
                room,
                capacity,
            },
            receiver,
        )
    }

    /// Gives the item back if there is no room. An empty backlog has room for any size.
    pub fn offer(&self, item: T, bytes: usize) -> Option<T> {
        let bytes = bytes.min(self.capacity as usize) as u32;
        match self.room.clone().try_acquire_many_owned(bytes) {
            Ok(permit) => self
                .sender
                .send((item, permit))
                .err()
                .map(|refused| refused.0.0),
            Err(_) => Some(item),
        }
    }

    /// Resolves once all that was offered has been dealt with.
    pub async fn drained(&self) {
        drop(self.room.acquire_many(self.capacity).await);
    }
}
