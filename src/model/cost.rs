//! Keeps the model's work on a request in proportion to its size.
//!
//! Work is counted in bytes of distinct pieces. Ordinary text comes to 1.6 for each of its bytes,
//! since windows overlap. A long name over many short values comes to far more, as each repeats it.

use foldhash::HashSet;

use super::{Cache, Pieces, Reader};
use crate::request::{Parameter, Parsed, Unread, is_number};

/// What a piece costs besides its text.
const PIECE: usize = 8;
/// Work that any request may take, since a short one is mostly names.
const FREE: usize = 1 << 10;
/// Above this much work for each byte, names are not repeated in full.
const USUAL_FOR_A_BYTE: f64 = 2.5;
/// What may remain then, as of a long list of short strings: about three times ordinary text's CPU.
const MOST_FOR_A_BYTE: f64 = 3.75;
/// Real documents stay far below this, and a request above it is refused.
const REFUSED_FOR_A_BYTE: f64 = 12.0;
/// How much of a name is repeated all the same.
const SHORT_NAME: usize = 8;
/// How many of a name's parents are looked up, which bounds the hashing of a deep one.
const PARENTS: usize = 8;

/// A request as the model will read it.
pub struct Prepared {
    pub parsed: Parsed,
    pub reading: Pieces,
    pub work: usize,
}

impl Prepared {
    pub fn new(mut parsed: Parsed, reader: &Reader) -> Self {
        let size = parsed.size as f64;
        let allowed = |for_a_byte: f64| FREE + (for_a_byte * size) as usize;
        let read = |parsed: &Parsed| {
            let reading = reader.read(parsed);
            let work = work(&reading, allowed(USUAL_FOR_A_BYTE));
            (reading, work)
        };
        let (mut reading, mut work) = read(&parsed);
        if work > allowed(REFUSED_FOR_A_BYTE) {
            parsed.unread.get_or_insert(Unread::TooCostly);
        }
        if work > allowed(USUAL_FOR_A_BYTE) {
            let mut compact = compacted(&parsed);
            (reading, work) = read(&compact);
            while work > allowed(MOST_FOR_A_BYTE) && !compact.parameters.is_empty() {
                parsed.unread.get_or_insert(Unread::TooCostly);
                compact.parameters.truncate(compact.parameters.len() / 2);
                (reading, work) = read(&compact);
            }
        }
        Self {
            parsed,
            reading,
            work,
        }
    }

    /// The part of its work that the cache would not spare.
    pub fn uncached_work(&self, cache: &Cache) -> usize {
        let new = self
            .reading
            .in_channels()
            .filter(|(channel, piece)| !cache.has(*channel, &piece.text));
        self.work
            .min(new.map(|(_, piece)| piece.text.len() + PIECE).sum())
    }
}

/// Repeats are looked for only if the work would otherwise be more than `enough`.
fn work(reading: &Pieces, enough: usize) -> usize {
    let texts = || reading.all_pieces().map(|piece| piece.text.as_str());
    let cost = |text: &str| text.len() + PIECE;
    match texts().map(cost).sum() {
        all if all <= enough => all,
        _ => texts().collect::<HashSet<_>>().into_iter().map(cost).sum(),
    }
}

/// The same parameters, with each key read in full only once, and one number for each name.
fn compacted(parsed: &Parsed) -> Parsed {
    let mut seen = HashSet::<&str>::default();
    let parameters = parsed.parameters.iter().map(|parameter| {
        let name = parameter.name.as_str();
        let ends = name
            .match_indices('.')
            .map(|(at, _)| at + 1)
            .chain([name.len()]);
        let mut known = ends
            .rev()
            .take(PARENTS)
            .filter(|&end| !seen.insert(&name[..end]));
        let known = known.next().unwrap_or_default();
        let is_repeat = known == name.len();
        let key = name.rfind('.').map_or(0, |at| at + 1);
        let start = if is_repeat {
            key.max(name.ceil_char_boundary(name.len().saturating_sub(SHORT_NAME)))
        } else {
            known
        };
        let is_folded = is_repeat && is_number(&parameter.value);
        Parameter {
            location: parameter.location,
            name: name[start..].into(),
            value: if is_folded { "0" } else { &parameter.value }.into(),
        }
    });
    Parsed {
        url: parsed.url.clone(),
        parameters: parameters.collect(),
        ..Parsed::default()
    }
}
