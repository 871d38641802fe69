//! Planting: attack values, and harmless twins of them, in a site's own fields.
//!
//! ```text
//! InjectionPoint + Payload ─► Pair ─┬─► attack ─┐  Planter: one field at a time, as training goes
//!                                   └─► twin ───┘  graft:   in whole requests
//! ```
//!
//! The two sides of a pair differ in the value alone, so a model can learn neither where a row came
//! from nor that an unusual place is an attack. Both go through the real parser.

mod graft;
mod labelled;
mod pair;
mod payloads;
mod planter;
mod point;
mod scramble;
mod shares;
mod site;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result};

pub use self::graft::{STRATEGY, graft, graft_anywhere, graft_attacks, graft_live_fields};
pub use self::labelled::{attack_parts, profile_of};
pub use self::payloads::Payloads;
pub use self::planter::{Planted, Planter};
pub use self::scramble::Scrambler;
pub use self::site::Site;
use crate::dataset::{self, Record, Source};
use crate::model::BUILTIN;
use crate::progress::Progress;
use crate::redact::replace_secrets;

/// Data is a labelled set from this many real attacks on, if they are one in so many of its rows.
const FEWEST_ATTACKS: usize = 20;
const ATTACK_ONE_IN: usize = 10;
/// Data is a log if fewer than one in this many requests have the headers that logs leave out.
const WHOLE_ONE_IN: usize = 100;

/// Whether the data has enough attacks of its own to say what one is. Its labels may call any
/// unusual field or value an attack, and generated harmless values must not contradict them.
pub fn is_labelled_set(records: &[&Record]) -> bool {
    // However many attacks a reviewer has confirmed, they are only those that a model caught.
    let real = records
        .iter()
        .filter(|record| record.origin.is_none() && record.case.is_none());
    let attacks = real.clone().filter(|record| record.is_malicious()).count();
    attacks >= FEWEST_ATTACKS && attacks * ATTACK_ONE_IN >= real.count()
}

/// Judges by the benign requests, since attacks often come from another source.
pub fn is_log(records: &[&Record]) -> bool {
    let is_whole = |record: &&&Record| {
        ["accept", "cookie"]
            .iter()
            .any(|name| record.request.header(name).is_some())
    };
    let benign = records
        .iter()
        .filter(|record| record.is_traffic() && record.case.is_none());
    benign.clone().filter(is_whole).count() * WHOLE_ONE_IN < benign.count()
}

/// The requests of the donors other than `builtin`, with stand-ins for their secrets. Blocks.
pub fn read_donors(donors: &[String], progress: &Progress) -> Result<Vec<Record>> {
    let urls = donors.iter().filter(|&donor| donor != BUILTIN);
    let sources = urls
        .map(|url| Source::open(url, None))
        .collect::<Result<Vec<_>>>();
    let read = sources.and_then(|sources| dataset::read(&sources, progress));
    let mut donated = read.context("reading the donors")?;
    for record in &mut donated {
        replace_secrets(&mut record.request);
    }
    Ok(donated)
}
