//! Labelled traffic: reading it, dividing it and counting it.
//!
//! ```text
//! Source ─► formats ─► Record ─┬─► read: as it is, for evaluation
//!                              └─► screen: secrets, suspects, profile ─┬─► read_screened, then split
//!                                                                      └─► ingest, as it streams by
//! ```

mod cases;
mod counts;
mod formats;
mod ingest;
mod portions;
mod profile;
mod record;
mod screen;
mod source;
mod split;
mod suspects;
pub mod synthetic;
#[cfg(test)]
mod tests;
mod web;

pub use cases::{Rulings, read_cases};
pub use counts::Counts;
pub use formats::Position;
pub use ingest::{Ingested, decode, encode, gzip, ingest, write_json_lines};
pub use portions::in_portions;
pub use profile::{Profile, Suspect};
pub use record::{Case, Label, Origin, Record, Split};
pub use screen::read_screened;
pub use source::{Labels, Source, read};
pub use split::split;
