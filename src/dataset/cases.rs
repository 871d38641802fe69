//! Cases: requests whose label a person has checked. They are always learned, and outrank a source.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::{Label, Labels, Record, Source, Split};
use crate::redact::replace_secrets;
use crate::request::{Location, Parameter, Parsed, digest};
use crate::settings::Screening;

/// The cases in these sources, all in the training part. Of several for one request the newest is
/// kept, or without times the last. Blocks like [`Source::for_each`].
pub fn read_cases(sources: &[Source], screening: Screening) -> Result<(Vec<Record>, Vec<String>)> {
    let (mut read, mut warnings) = (Vec::new(), Vec::new());
    for source in sources {
        let visit = |record, _: super::Position| {
            read.push(record);
            Ok(())
        };
        warnings.extend(
            source
                .clone()
                .may_be_empty()
                .for_each(Labels::Required, visit)
                .context("reading the cases")?,
        );
    }
    read.sort_by_key(|record: &Record| record.case.as_ref().and_then(|case| case.time));

    // An attack is its guilty value, in whichever request that comes.
    let (mut newest, mut owners) = (BTreeMap::new(), HashMap::default());
    for record in read {
        let parsed = record.request.parse();
        let identity = identity(&parsed);
        if record.is_malicious() {
            for guilty in attack_parts(&record, &parsed) {
                owners.entry(guilty).or_insert_with(Vec::new).push(identity);
            }
        } else {
            for overruled in parts(&parsed)
                .filter_map(|part| owners.remove(&part))
                .flatten()
            {
                newest.remove(&overruled);
            }
        }
        newest.insert(identity, record);
    }
    let is_current = |record: &Record| {
        record.is_malicious()
            || !parts(&record.request.parse()).any(|part| owners.contains_key(&part))
    };
    let cases = newest.into_values().filter(is_current).map(|mut record| {
        if !screening.keep_secrets {
            replace_secrets(&mut record.request);
        }
        // Without author and time, so that labelling a request again as it was retrains nothing.
        Record {
            case: Some(Box::default()),
            split: Some(Split::Train),
            origin: None,
            status: None,
            ..record
        }
    });
    Ok((cases.collect(), warnings))
}

/// Finds the rows that a case contradicts.
#[derive(Default)]
pub struct CaseLabels {
    /// The guilty parts of the attacks that name theirs.
    guilty: foldhash::HashSet<u64>,
    /// The label and the parts of each other case, by its URL.
    by_url: HashMap<String, Vec<LabelledParts>>,
}

type LabelledParts = (Option<Label>, Vec<u64>);

impl CaseLabels {
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        let mut case_labels = Self::default();
        for record in records.into_iter().filter(|record| record.case.is_some()) {
            let parsed = record.request.parse();
            let guilty = attack_parts(record, &parsed);
            if guilty.is_empty() {
                let case = (record.label, parts(&parsed).collect());
                case_labels.by_url.entry(parsed.url).or_default().push(case);
            }
            case_labels.guilty.extend(guilty);
        }
        case_labels
    }

    pub fn overrule(&self, record: &Record) -> bool {
        if record.case.is_some() || (self.guilty.is_empty() && self.by_url.is_empty()) {
            return false;
        }
        let parsed = record.request.parse();
        let own: Vec<_> = parts(&parsed).collect();
        let is_within =
            |parts: &[u64], whole: &[u64]| parts.iter().all(|part| whole.contains(part));
        let mut cases = self.by_url.get(&parsed.url).into_iter().flatten();
        let mut contrary = cases.by_ref().filter(|(label, _)| *label != record.label);
        // A log shows less of a request than an event does.
        if record.is_malicious() {
            contrary.any(|(_, case)| is_within(&own, case))
        } else {
            own.iter().any(|part| self.guilty.contains(part))
                || contrary.any(|(_, case)| is_within(case, &own))
        }
    }
}

/// A digest of the URL, and of each parameter as a model tells it from others.
fn parts(request: &Parsed) -> impl Iterator<Item = u64> {
    std::iter::once(digest([request.url.as_str()])).chain(request.parameters.iter().map(part))
}

fn part(
    Parameter {
        location,
        name,
        value,
    }: &Parameter,
) -> u64 {
    let place = match location {
        Location::Header => "header",
        Location::Cookie => "cookie",
        Location::Path | Location::Query | Location::Body => "",
    };
    digest([place, name, value])
}

fn identity(request: &Parsed) -> u64 {
    parts(request).fold(0, u64::wrapping_add)
}

/// The part that an attack names as guilty. Nothing if that leaves a doubt, as among a list's items.
fn attack_parts(record: &Record, request: &Parsed) -> Vec<u64> {
    let named = |name| {
        request
            .parameters
            .iter()
            .filter(move |found| found.name == name)
    };
    let shown = record.case.as_ref().map_or("", |case| &case.value);
    match record
        .attack_field
        .as_deref()
        .filter(|_| record.is_malicious())
    {
        Some(Record::ATTACK_IN_PATH) if named(Record::ATTACK_IN_PATH).count() == 0 => {
            parts(request).take(1).collect()
        }
        Some(name) if named(name).count() == 1 => named(name).map(part).collect(),
        Some(name) if !shown.is_empty() => named(name)
            .filter(|found| found.value.starts_with(shown))
            .map(part)
            .collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::request::Request;

    fn case(url: &str, label: &str, hour: u8) -> Value {
        let time = format!("2030-01-01T{hour:02}:00:00Z");
        json!({"method": "GET", "url": url, "headers": {"Cookie": "theme=dark"}, "label": label, "culprit": "q", "case": {"time": time}})
    }

    async fn read(lines: &[Value]) -> Vec<Record> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(
            folder.path().join("a.jsonl"),
            lines
                .iter()
                .map(|line| line.to_string() + "\n")
                .collect::<String>(),
        )
        .unwrap();
        let sources = ["", "/missing"]
            .map(|name| Source::open(&format!("{}{name}", folder.path().display()), None).unwrap());
        let read = tokio::task::spawn_blocking(move || read_cases(&sources, Screening::default()));
        let (cases, warnings) = read.await.unwrap().unwrap();
        assert!(matches!(&warnings[..], [only] if only.ends_with("missing holds no requests yet")));
        cases
    }

    #[tokio::test]
    async fn the_newest_label_of_a_value_wins_in_any_order_and_on_any_route() {
        for (older, newer) in [("benign", "malicious"), ("malicious", "benign")] {
            let cases = read(&[
                case("/a?q=x", newer, 2),
                case("/a?q=x", older, 1),
                case("/b?q=x", older, 1),
                case("/a?q=y", older, 1),
            ])
            .await;
            let mut found: Vec<_> = cases
                .iter()
                .map(|case| format!("{} {}", case.request.url, case.label.unwrap()))
                .collect();
            found.sort();
            assert_eq!(
                found,
                [format!("/a?q=x {newer}"), format!("/a?q=y {older}")]
            );
            assert!(cases.iter().all(|case| case.split == Some(Split::Train)));
        }
    }

    #[tokio::test]
    async fn a_case_overrules_only_the_rows_that_it_contradicts() {
        let case_labels = CaseLabels::of(
            &read(&[
                case("/a?q=bad", "malicious", 1),
                case("/a?q=fine", "benign", 1),
            ])
            .await,
        );
        for (url, label, is_overruled) in [
            ("/b?page=2&q=bad", Label::Benign, true),
            ("/a?q=bad", Label::Malicious, false),
            ("/a?q=other", Label::Benign, false),
            ("/a?q=fine", Label::Malicious, true),
            ("/a?q=fine&id=1'--", Label::Malicious, false),
        ] {
            assert_eq!(
                case_labels.overrule(&Record::labelled(Request::new("GET", url), label)),
                is_overruled,
                "{url}"
            );
        }
    }
}
