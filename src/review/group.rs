//! A group of like events, its labels, and how the page is shown it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde::Serialize;

use super::remedy::{self, Remedy};
use crate::dataset::{Case, Label, Record};
use crate::events::{Event, Likeness};
use crate::profile::is_textbook_class;
use crate::request::Location;
use crate::store;

/// A label stores one request for each distinct value, up to this many.
const MOST_CASES: usize = 1000;
/// Where there are few values, other requests with them make up this many.
const USUAL_CASES: usize = 50;
const MOST_VALUES_SHOWN: usize = 200;
const HOUR: i64 = 3600;

pub struct Group {
    pub likeness: Likeness,
    pub events: Vec<Event>,
}

/// The cases that one label stored.
pub struct StoredLabel {
    pub file: store::StorePath,
    pub label: Label,
    /// That of its first case.
    pub case: Case,
    values: HashSet<String>,
    pub records: Vec<Record>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary<'a> {
    pub id: &'a str,
    #[serde(flatten)]
    likeness: &'a Likeness,
    pub count: u64,
    blocked: u64,
    /// The requests on which a model in shadow disagreed.
    disputed: u64,
    is_unread: bool,
    is_textbook: bool,
    first: Option<Timestamp>,
    last: Option<Timestamp>,
    /// The latest value.
    value: &'a str,
    /// Counts by the Unix time at which each hour began.
    timeline: BTreeMap<i64, u64>,
    /// Nothing for an open group.
    label: Option<Label>,
    author: Option<&'a str>,
    labelled_at: Option<Timestamp>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    distinct_values: usize,
    /// The commonest, each with its latest event.
    values: Vec<Value<'a>>,
    /// The event of the request that was searched for.
    found: Option<&'a Event>,
    remedies: Vec<Remedy>,
}

#[derive(Serialize)]
struct Value<'a> {
    count: u64,
    event: &'a Event,
}

impl StoredLabel {
    /// Nothing unless one label of one group wrote all of these records.
    pub fn of(file: store::StorePath, records: Vec<Record>) -> Option<Self> {
        let (label, case) = (
            records.first()?.label?,
            (**records.first()?.case.as_ref()?).clone(),
        );
        let cases = records.iter().map(|record| {
            record
                .case
                .as_ref()
                .filter(|own| (&own.group, own.time) == (&case.group, case.time))
        });
        let values = cases
            .map(|case| Some(case?.value.clone()))
            .collect::<Option<_>>()?;
        Some(Self {
            file,
            label,
            case,
            values,
            records,
        })
    }

    /// Whether the event, or its value, was there to be seen when the label was given.
    fn covers(&self, event: &Event) -> bool {
        Some(event.facts.time) <= self.case.until || self.values.contains(&event.facts.value)
    }
}

/// A group as it stands: the events that no label covers, or if there are none, all of them.
pub struct View<'a> {
    id: &'a str,
    likeness: &'a Likeness,
    pub events: Vec<&'a Event>,
    /// Oldest first. Empty while the group is open.
    pub labels: &'a [StoredLabel],
}

impl Group {
    pub fn view<'a>(&'a self, id: &'a str, labels: &'a [StoredLabel]) -> View<'a> {
        let open = self
            .events
            .iter()
            .filter(|event| !labels.iter().any(|stored| stored.covers(event)));
        let open: Vec<_> = open.collect();
        let (mut events, labels) = if open.is_empty() {
            (self.events.iter().collect(), labels)
        } else {
            (open, &[][..])
        };
        events.sort_by_key(|event| Reverse(event.facts.time));
        View {
            id,
            likeness: &self.likeness,
            events,
            labels,
        }
    }

    pub fn find(&self, request_id: &str) -> Option<&Event> {
        self.events.iter().find(|Event { facts, .. }| {
            facts.request_id == request_id
                || facts.other_request_ids.iter().any(|id| id == request_id)
        })
    }
}

fn count(event: &Event) -> u64 {
    event.facts.count.max(1)
}

impl<'a> View<'a> {
    pub fn is_unread(&self) -> bool {
        self.likeness.location.is_none()
            && self.events.iter().any(|event| event.facts.reason.is_some())
    }

    pub fn summary(&self) -> Summary<'a> {
        let total = |wanted: fn(&Event) -> bool| {
            self.events
                .iter()
                .filter(|event| wanted(event))
                .map(|event| count(event))
                .sum()
        };
        let mut timeline = BTreeMap::new();
        for event in &self.events {
            *timeline
                .entry(event.facts.time.as_second() / HOUR * HOUR)
                .or_default() += count(event);
        }
        let (latest, stored) = (self.events.first().copied(), self.labels.last());
        Summary {
            id: self.id,
            likeness: self.likeness,
            count: total(|_| true),
            blocked: total(|event| event.facts.action == "blocked"),
            disputed: total(|event| event.facts.candidate.is_some()),
            is_unread: self.is_unread(),
            is_textbook: is_textbook_class(&self.likeness.kind),
            first: self.events.last().map(|event| event.facts.time),
            last: latest.map(|event| event.facts.time),
            value: latest.map_or("", |event| &event.facts.value),
            timeline,
            label: stored.map(|stored| stored.label),
            author: stored.map(|stored| stored.case.author.as_str()),
            labelled_at: stored.and_then(|stored| stored.case.time),
        }
    }

    pub fn details(&self, found: Option<&'a Event>) -> Details<'a> {
        let mut values = self.values();
        let distinct_values = values.len();
        values.truncate(MOST_VALUES_SHOWN);
        Details {
            summary: self.summary(),
            distinct_values,
            values,
            found,
            remedies: remedy::offer(self.likeness, &self.events),
        }
    }

    /// The commonest first.
    fn values(&self) -> Vec<Value<'a>> {
        let mut values = HashMap::default();
        for &event in &self.events {
            values
                .entry(&event.facts.value)
                .or_insert(Value { count: 0, event })
                .count += count(event);
        }
        let mut values: Vec<_> = values.into_values().collect();
        values.sort_by_key(|value| (Reverse(value.count), &value.event.facts.value));
        values
    }

    /// The cases for a new label. They repeat the requests of those that it replaces, so that it wins.
    pub fn cases(&self, label: Label, author: &str) -> Vec<Record> {
        let time = Some(Timestamp::now());
        let until = self.events.first().map(|event| event.facts.time);
        let case = |value: &str| {
            Some(Box::new(Case {
                author: author.into(),
                time,
                group: self.id.into(),
                until,
                value: value.into(),
            }))
        };
        let attack_field = match self.likeness.location {
            Some(Location::Path) => Some(Record::ATTACK_IN_PATH.to_owned()),
            location => location.map(|_| self.likeness.parameter.clone()),
        };
        let attack_field = attack_field.filter(|_| label == Label::Malicious);

        let mut seen = HashSet::default();
        let earlier = self.labels.iter().flat_map(|stored| &stored.records);
        let earlier = earlier
            .filter_map(|record| Some((&record.request, record.case.as_ref()?.value.as_str())));
        let of_event = |event: &'a Event| (&event.request, event.facts.value.as_str());
        let distinct = self
            .values()
            .into_iter()
            .take(MOST_CASES)
            .map(|value| of_event(value.event));
        let mut chosen: Vec<_> = earlier
            .chain(distinct)
            .filter(|(request, _)| seen.insert(*request))
            .collect();
        let others = self
            .events
            .iter()
            .copied()
            .map(of_event)
            .filter(|(request, _)| seen.insert(*request));
        chosen.extend(others.take(USUAL_CASES.saturating_sub(chosen.len())));
        let record = |(request, value): (&crate::request::Request, &str)| Record {
            attack_field: attack_field.clone(),
            case: case(value),
            ..Record::labelled(request.clone(), label)
        };
        chosen.into_iter().map(record).collect()
    }
}
