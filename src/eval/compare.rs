//! Two models on the same rows: how often each is right, and the rows where they differ.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::probes::{TEXTBOOK_CLASS, built_in_attacks, is_built_in};
use crate::dataset::{Label, Record};
use crate::model::{Bundle, Cache, Prepared, Score};
use crate::progress::Progress;
use crate::redact::{masked_name, masked_path};
use crate::request::TwinKey;
use crate::text::clipped;

/// How many logits above its threshold a model is sure. Another seed moves a logit by less.
const SURE: f32 = 2.0;
/// The rows that are listed for each kind of row and direction of change.
const MOST_LISTED: usize = 1000;
const SHOWN_BYTES: usize = 120;

/// What a row is, for the counts.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase", tag = "kind", content = "class")]
pub enum Kind {
    Case,
    Ordinary,
    /// The data's own attacks, of the class that it gives them.
    Attack(Option<String>),
    BuiltIn(String),
    Unlabelled,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    pub rows: usize,
    /// By the candidate.
    pub flagged: usize,
    pub newly_flagged: usize,
    pub newly_passed: usize,
    /// Of those newly passed, the ones that the other model was sure of.
    pub surely_lost: usize,
    /// The candidate's mistakes.
    pub wrong: usize,
}

/// A row on which the models differ, or a case that the candidate gets wrong. It shows no value of
/// a user's request, since it goes into a resource's status.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    #[serde(flatten)]
    pub kind: Kind,
    /// Where the row is, if it came from a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// The method and the path; the whole URL of a built-in attack.
    pub request: String,
    /// The parameter that the flagging model blames.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameter: Option<String>,
    pub is_flagged: bool,
    pub is_wrong: bool,
    pub score: f32,
    pub score_before: f32,
}

/// Takes rows a portion at a time, and keeps only counts and the first changes.
pub struct Comparison<'a> {
    pub candidate: &'a Bundle,
    baseline: &'a Bundle,
    caches: [Cache; 2],
    pub tallies: BTreeMap<Kind, Tally>,
    pub changes: Vec<Change>,
    /// A request's repeats are one piece of evidence.
    flagged_twins: HashSet<(TwinKey, bool, bool)>,
    /// The ordinary rows, counted without the repeats of those that either model flags.
    pub distinct_ordinary: Tally,
}

impl<'a> Comparison<'a> {
    pub(super) fn empty(candidate: &'a Bundle, baseline: &'a Bundle) -> Self {
        Self {
            candidate,
            baseline,
            caches: [(); 2].map(|()| Cache::new(super::CACHE_BYTES)),
            tallies: BTreeMap::new(),
            changes: Vec::new(),
            flagged_twins: HashSet::default(),
            distinct_ordinary: Tally::default(),
        }
    }

    /// Starts with the built-in attacks.
    pub fn new(candidate: &'a Bundle, baseline: &'a Bundle) -> Result<Self> {
        let mut comparison = Self::empty(candidate, baseline);
        comparison.add(
            &Vec::from_iter(&built_in_attacks()),
            &[],
            &Progress::default(),
        )?;
        Ok(comparison)
    }

    /// `places` says where each row is, or is empty.
    pub fn add(
        &mut self,
        records: &[&Record],
        places: &[String],
        progress: &Progress,
    ) -> Result<()> {
        let mut places = places.iter();
        for records in records.chunks(super::PORTION) {
            let [now, before] = [
                (self.candidate, &self.caches[0]),
                (self.baseline, &self.caches[1]),
            ]
            .map(|(bundle, cache)| super::score_portion(&bundle.model, records, cache));
            for ((record, now), before) in records.iter().zip(now?).zip(before?) {
                self.count(record, places.next(), &now, &before);
            }
            progress.advance(records.len() as u64);
            progress.check()?;
        }
        Ok(())
    }

    fn count(
        &mut self,
        record: &Record,
        place: Option<&String>,
        now: &(Prepared, Score),
        before: &(Prepared, Score),
    ) {
        let flags = |bundle: &Bundle, (request, score): &(Prepared, Score)| {
            super::Scored::new(record, request, score).is_flagged(bundle.threshold)
        };
        let (is_flagged, was_flagged) = (flags(self.candidate, now), flags(self.baseline, before));
        let is_wrong = record.label.is_some() && is_flagged != record.is_malicious();
        let row = Tally {
            rows: 1,
            flagged: is_flagged.into(),
            newly_flagged: (is_flagged && !was_flagged).into(),
            newly_passed: (was_flagged && !is_flagged).into(),
            surely_lost: (!is_flagged && self.baseline.threshold.flags(before.1.logit - SURE))
                .into(),
            wrong: is_wrong.into(),
        };
        let kind = Kind::of(record);
        // No model is to blame for a request past the limits.
        if kind == Kind::Ordinary
            && now.0.parsed.unread.is_none()
            && (!(is_flagged || was_flagged)
                || self
                    .flagged_twins
                    .insert((record.group(), is_flagged, was_flagged)))
        {
            self.distinct_ordinary += row;
        }
        let tally = self.tallies.entry(kind.clone()).or_default();
        *tally += row;
        let rank = match kind {
            Kind::Case if is_wrong => tally.wrong,
            _ if is_flagged == was_flagged => return,
            _ if is_flagged => tally.newly_flagged,
            _ => tally.newly_passed,
        };
        if rank <= MOST_LISTED {
            let (request, score) = if is_flagged { now } else { before };
            let guilty = request
                .parsed
                .parameter_at(score.heaviest_part())
                .filter(|_| !is_built_in(record));
            let target = if is_built_in(record) {
                record.request.url.clone()
            } else {
                masked_path(clipped(record.request.path(), 8 * SHOWN_BYTES))
            };
            self.changes.push(Change {
                kind,
                place: place.cloned(),
                request: format!(
                    "{} {}",
                    masked_name(clipped(&record.request.method, SHOWN_BYTES)),
                    clipped(&target, SHOWN_BYTES)
                ),
                parameter: guilty
                    .map(|guilty| clipped(&masked_name(&guilty.name), SHOWN_BYTES).into()),
                is_flagged,
                is_wrong,
                score: now.1.probability,
                score_before: before.1.probability,
            });
        }
    }

    /// The sum over the kinds that are `wanted`.
    pub fn total(&self, wanted: impl Fn(&Kind) -> bool) -> Tally {
        let mut total = Tally::default();
        for (_, &tally) in self.tallies.iter().filter(|(kind, _)| wanted(kind)) {
            total += tally;
        }
        total
    }
}

impl Kind {
    fn of(record: &Record) -> Self {
        match record.label {
            None => Self::Unlabelled,
            _ if record.case.is_some() => Self::Case,
            _ if is_built_in(record) => Self::BuiltIn(record.attack.clone().unwrap_or_default()),
            Some(Label::Malicious) => Self::Attack(
                record
                    .attack
                    .as_deref()
                    .map(|class| clipped(class, SHOWN_BYTES).into()),
            ),
            Some(Label::Benign) => Self::Ordinary,
        }
    }

    pub fn is_textbook(&self) -> bool {
        matches!(self, Self::BuiltIn(class) if class == TEXTBOOK_CLASS)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Case => formatter.write_str("cases"),
            Self::Ordinary => formatter.write_str("ordinary requests"),
            Self::Attack(None) => formatter.write_str("attacks"),
            Self::Attack(Some(class)) => write!(formatter, "{class} attacks"),
            Self::BuiltIn(class) => write!(formatter, "built-in {class} attacks"),
            Self::Unlabelled => formatter.write_str("unlabelled requests"),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.request)?;
        self.parameter
            .iter()
            .try_for_each(|name| write!(formatter, " ({name})"))
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.flagged += other.flagged;
        self.newly_flagged += other.newly_flagged;
        self.newly_passed += other.newly_passed;
        self.surely_lost += other.surely_lost;
        self.wrong += other.wrong;
    }
}
