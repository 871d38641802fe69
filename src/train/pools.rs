//! The distinct pieces of a site's benign requests, and the pieces of its attacks that may be guilty.
//!
//! A real request has hundreds of pieces, nearly all of which its neighbours have too.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::dataset::Record;
use crate::model::{Channel, Pieces, Prepared, Reader, SYNTAX_MARK};
use crate::plant::{self, Site};
use crate::profile::signs_in;

/// Requests that are parsed at once.
const PORTION: usize = 256;
/// Enough repeats of a piece for its words to enter a vocabulary.
const MOST_REPEATS: usize = 5;
/// Text that shifts a piece as the mark of a syntax field does, and must not pass for it.
const DECOYS: [&str; 11] = [
    "\u{1f}", "~", "a", "\u{1}", "1", " ", "é", "_", "\n", "ok ", "\u{1d}",
];

pub struct Pools {
    /// One piece each, and how many real requests have it.
    pub benign: Vec<(Pieces, usize)>,
    /// At least one piece of each is an attack.
    pub attacks: Vec<Pieces>,
    /// Which of the two above come from cases.
    pub benign_cases: Vec<usize>,
    pub attack_cases: Vec<usize>,
}

impl Pools {
    pub fn gather(records: &[&Record], reader: &Reader, channels: &[Channel]) -> (Self, Site) {
        let (malicious, benign): (Vec<&Record>, Vec<_>) =
            records.iter().partition(|record| record.is_malicious());
        let prepare = |record: &&Record| Prepared::new(record.request.parse(), reader);
        let (mut site, mut counts) = (
            Site::default(),
            [(); 2].map(|()| HashMap::<String, usize>::default()),
        );
        let mut checked = HashSet::default();
        for portion in benign.chunks(PORTION) {
            let prepared: Vec<_> = portion.par_iter().map(prepare).collect();
            for (record, request) in portion.iter().zip(&prepared) {
                if record.is_traffic() {
                    site.add(&record.request, &request.parsed, &reader.syntax_fields);
                }
                for (channel, piece) in request.reading.in_channels() {
                    if record.case.is_some() {
                        checked.insert(piece.text.clone());
                    }
                    *counts[channel as usize]
                        .entry(piece.text.clone())
                        .or_default() += usize::from(record.is_traffic());
                }
            }
        }

        let is_unexplained = malicious.iter().any(|record| record.attack_field.is_none());
        let normal = plant::profile_of(if is_unexplained { records } else { &[] });
        let guilty = malicious.par_iter().map(|record| {
            let request = prepare(record);
            let attack_parts = plant::attack_parts(record, &request.parsed, &normal);
            let new = request.reading.in_channels().filter(|(channel, piece)| {
                channels.contains(channel) && !counts[*channel as usize].contains_key(&piece.text)
            });
            let (blamed, others): (Vec<_>, Vec<_>) = new
                .partition(|(_, piece)| attack_parts.iter().any(|part| piece.parts.contains(part)));
            let guilty = if blamed.is_empty() { others } else { blamed };
            Pieces::of_texts(
                guilty
                    .into_iter()
                    .map(|(channel, piece)| (channel, piece.text.clone())),
            )
        });
        let mut attacks: Vec<Pieces> = guilty.collect();
        let mut seen = HashSet::default();
        let of_cases = malicious
            .iter()
            .zip(&attacks)
            .filter(|(record, _)| record.case.is_some());
        let of_cases: HashSet<Pieces> = of_cases.map(|(_, attack)| attack.clone()).collect();
        attacks.extend(only_usual_with_mark(&counts[Channel::Payload as usize]));
        attacks
            .retain(|attack| attack.all_pieces().next().is_some() && seen.insert(attack.clone()));
        let attack_cases = (0..attacks.len())
            .filter(|&index| of_cases.contains(&attacks[index]))
            .collect();

        let mut pieces = Vec::new();
        for &channel in channels {
            pieces.extend(
                counts[channel as usize]
                    .drain()
                    .map(|(text, count)| (channel, text, count)),
            );
        }
        pieces.sort_unstable();
        let benign_cases = (0..pieces.len())
            .filter(|&index| checked.contains(&pieces[index].1))
            .collect();
        let benign = pieces
            .into_iter()
            .map(|(channel, text, count)| (Pieces::of_texts([(channel, text)]), count.max(1)));
        (
            Self {
                benign: benign.collect(),
                attacks,
                benign_cases,
                attack_cases,
            },
            site,
        )
    }

    pub fn with_repeats(&self) -> impl Iterator<Item = &Pieces> {
        let benign = self.benign.iter();
        benign
            .flat_map(|(piece, count)| std::iter::repeat_n(piece, MOST_REPEATS.min(*count)))
            .chain(&self.attacks)
    }
}

/// The textbook attacks that a site's syntax fields hold, as any other field would show them.
/// Without these, a model learns that the text is harmless, and not that its field is special.
fn only_usual_with_mark(benign: &HashMap<String, usize>) -> Vec<Pieces> {
    let unmarked = benign
        .keys()
        .filter_map(|text| text.strip_prefix(SYNTAX_MARK));
    let mut texts: Vec<_> = unmarked
        .filter(|text| signs_in(text) != 0 && !benign.contains_key(*text))
        .collect();
    texts.sort_unstable();
    let disguised = texts.into_iter().zip(DECOYS.iter().cycle());
    disguised
        .flat_map(|(text, decoy)| {
            let in_value = text.replacen('=', &format!("={decoy}"), 1);
            [text.into(), in_value, format!("{decoy}{text}")]
        })
        .map(|text| Pieces::of_texts([(Channel::Payload, text)]))
        .collect()
}
