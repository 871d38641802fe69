//! Events: the flagged and unread requests that a detector stores for review.
//!
//! ```text
//! RawEvent ─► Buffer: bounded, floods counted ─► Event: secrets replaced ─► a file every so often
//! ```

mod buffer;
mod event;
mod files;
mod likeness;
#[cfg(test)]
mod tests;
mod writer;

pub use self::event::{Candidate, Event, Facts, RawEvent};
pub use self::files::{file_name, is_detectors_file};
pub use self::likeness::{Likeness, kind_of, route_of};
pub use self::writer::{EventWriter, VARIABLE_PREFIX};
