//! A body as it arrives. A short one is collected; a long one is read as it streams by.

use std::io::{self, Read};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use tokio::runtime::Handle;
use tokio::time::{timeout, timeout_at};

use super::budget::{Budget, Room};

/// A request of up to this many bytes draws on no shared budget, so heavy requests and slow clients
/// cannot crowd it out.
pub const LIGHT_BYTES: usize = 16 << 10;
/// A proxy that holds a body sends it at once. This is nginx's own default for a stalled client.
const BODY_TIMEOUT: Duration = Duration::from_mins(1);
/// A client that has kept us waiting for longer than this is slow, and not part of a spike.
const PATIENCE: Duration = Duration::from_secs(1);

/// Why a body was not received to its end.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Interruption {
    #[error("the body is larger than the limit")]
    TooLarge,
    #[error("the body arrived too slowly")]
    TooSlow,
    #[error("the body did not arrive whole")]
    Broken,
    #[error("the detector is overloaded")]
    Overloaded,
}

/// A request's memory, which is taken from the budget only when it needs some.
pub struct Share {
    budget: Arc<Budget>,
    room: OnceLock<Room>,
}

impl Share {
    pub fn room(&self) -> &Room {
        self.room.get_or_init(|| self.budget.room())
    }

    pub fn shrink_to(&self, bytes: usize) {
        self.room.get().inspect(|room| room.shrink_to(bytes));
    }
}

pub struct Upload {
    /// What has arrived and has not been read.
    pub held: Bytes,
    /// Gone at its end.
    rest: Option<Body>,
    allowance: usize,
    pub received: usize,
    start: Instant,
    waited: Duration,
    pub share: Arc<Share>,
    pub interruption: Option<Interruption>,
}

impl Upload {
    pub fn new(body: Body, allowance: usize, budget: &Arc<Budget>) -> Self {
        let is_too_large = body.size_hint().lower() > allowance as u64;
        Self {
            held: Bytes::new(),
            // Of a body that is known to be too long, a start is enough to go by.
            allowance: if is_too_large {
                allowance.min(LIGHT_BYTES)
            } else {
                allowance
            },
            rest: (!body.is_end_stream()).then_some(body),
            received: 0,
            start: Instant::now(),
            waited: Duration::ZERO,
            share: Arc::new(Share {
                budget: budget.clone(),
                room: OnceLock::new(),
            }),
            interruption: None,
        }
    }

    /// Whether nothing more will come.
    pub fn has_ended(&self) -> bool {
        self.rest.is_none() || self.interruption.is_some()
    }

    /// How many bytes have been read.
    pub fn position(&self) -> u64 {
        (self.received - self.held.len()) as u64
    }

    /// Waits until the body has ended or more than `bytes` of it are held. Room is taken as they
    /// arrive, so a slow client holds only what it has sent.
    pub async fn collect(&mut self, bytes: usize) {
        let mut held = Vec::new();
        while held.len() <= bytes
            && let Some(piece) = self.next().await
        {
            held.extend_from_slice(&piece);
            if held.len() > LIGHT_BYTES {
                self.reserve(held.len());
            }
        }
        self.held = held.into();
    }

    /// Returns whether the request may hold this many bytes.
    pub fn reserve(&mut self, bytes: usize) -> bool {
        let room = self.share.room();
        if self.has_ended() {
            room.settle();
        }
        let is_granted = room.grow_to(bytes).is_ok();
        if !is_granted {
            self.give_way();
        }
        is_granted
    }

    /// Receives the rest and drops it, so that the connection can be used again.
    pub async fn finish(&mut self) {
        self.held = Bytes::new();
        while self.next().await.is_some() {}
    }

    async fn next(&mut self) -> Option<Bytes> {
        let rest = self.rest.as_mut().filter(|_| self.interruption.is_none())?;
        let (asked, room) = (Instant::now(), self.share.room.get());
        let frame = timeout_at((self.start + BODY_TIMEOUT).into(), rest.frame());
        let frame = match room {
            Some(room) => room.evicted.run_until_cancelled(frame).await,
            None => Some(frame.await),
        };
        self.waited += asked.elapsed();
        match frame {
            Some(Ok(Some(Ok(frame)))) => {
                let mut piece = frame.into_data().unwrap_or_default();
                if piece.len() > self.allowance - self.received {
                    piece.truncate(self.allowance - self.received);
                    self.interruption = Some(Interruption::TooLarge);
                }
                self.received += piece.len();
                return Some(piece);
            }
            Some(Ok(None)) => {
                room.inspect(|room| room.settle());
                self.rest = None;
            }
            Some(Ok(Some(Err(_)))) => self.interruption = Some(Interruption::Broken),
            Some(Err(_)) => self.interruption = Some(Interruption::TooSlow),
            None => self.give_way(),
        }
        None
    }

    fn give_way(&mut self) {
        let is_slow = self.waited > PATIENCE;
        let cause = if is_slow {
            Interruption::TooSlow
        } else {
            Interruption::Overloaded
        };
        self.interruption.get_or_insert(cause);
    }
}

/// Blocks unless the body [has ended](Upload::has_ended). An interruption reads as its end.
impl Read for Upload {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.held.is_empty() && !self.has_ended() {
            self.held = Handle::current().block_on(self.next()).unwrap_or_default();
        }
        let length = out.len().min(self.held.len());
        self.held.copy_to_slice(&mut out[..length]);
        Ok(length)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        // A proxy that cannot finish sending would take the answer for a failure.
        if let (Some(mut rest), Ok(runtime)) = (self.rest.take(), Handle::try_current()) {
            runtime.spawn(timeout(BODY_TIMEOUT, async move {
                while let Some(Ok(_)) = rest.frame().await {}
            }));
        }
    }
}
