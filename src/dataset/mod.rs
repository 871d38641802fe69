//! Labelled traffic: reading it, dividing it and counting it.
//!
//! ```text
//! Source ─► formats ─► Record ─┬─► in portions: as it is, for scanning and evaluation
//!                              └─► gather: a bounded sample, without secrets ─► screen: suspects, split
//! ```

mod cases;
mod counts;
mod formats;
mod gather;
mod portions;
mod quality;
mod record;
mod sample;
mod screen;
mod source;
mod split;
mod stored;
mod suspects;
pub mod synthetic;
#[cfg(test)]
mod tests;

pub use cases::{CaseLabels, read_cases};
pub use counts::Counts;
pub use formats::{Options, Position, text};
pub use gather::{Gathering, SampleCache};
pub use portions::in_portions;
pub use quality::{QualityReport, Suspect};
pub use record::{Case, Label, Origin, Record, Seen, Split};
pub use screen::{Screened, screen};
pub use source::{Labels, Source, read};
pub use split::split;
pub use stored::{decode, encode, gzip, write_json_lines};

/// A screened and split sample of these sources. Blocks like [`Source::for_each`].
pub fn read_screened(
    sources: &[Source],
    screening: crate::settings::Screening,
    split: &crate::settings::SplitSettings,
    progress: &crate::progress::Progress,
) -> anyhow::Result<Screened> {
    let gathered = Gathering::new(sources, screening, progress)?.merge(None)?;
    screen(gathered, sources, screening, split, progress)
}
