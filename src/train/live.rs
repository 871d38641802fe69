//! Requests from an access log, as they would arrive live.
//!
//! A log holds two headers. A model that saw nothing else would flag every cookie and token, so it
//! is also shown the same requests, whatever their label, with the headers that browsers send.

use foldhash::HashSet;
use rand::prelude::*;

use crate::dataset::Record;
use crate::dataset::synthetic::{cookie, expand, header};
use crate::nn::{self, Random};
use crate::request::Request;

const STRATEGY: &str = "live";
const MOST_REQUESTS: usize = 6_000;
/// Data is a log if fewer than one in this many requests have the headers that logs leave out.
const WHOLE_ONE_IN: usize = 100;

/// Judges by the benign requests, since attacks often come from another source.
pub fn is_log(records: &[&Record]) -> bool {
    let is_whole = |record: &&&Record| {
        ["accept", "cookie"]
            .iter()
            .any(|name| record.request.header(name).is_some())
    };
    let benign = records.iter().filter(|record| !record.is_malicious());
    benign.clone().filter(is_whole).count() * WHOLE_ONE_IN < benign.count()
}

/// Live forms of some of `records`.
pub fn requests(records: &[&Record], seed: u32) -> Vec<Record> {
    let benign = records.iter().filter(|record| !record.is_malicious());
    let usual_names: HashSet<&str> = benign
        .flat_map(|record| record.request.query())
        .map(|(name, _)| name)
        .collect();
    let random = &mut nn::random(seed, 0);
    let draw = |_| {
        let record = records.choose(random)?;
        Some(Record {
            culprit: None,
            ..record.derive(as_live(&record.request, &usual_names, random), STRATEGY)
        })
    };
    (0..MOST_REQUESTS.min(2 * records.len()))
        .filter_map(draw)
        .collect()
}

/// Adds ordinary headers and cookies. Some query values move into them, so that they can hold attacks.
fn as_live(request: &Request, usual_names: &HashSet<&str>, random: &mut Random) -> Request {
    let (mut query, mut cookies, mut live) = (Vec::new(), Vec::new(), request.clone());
    for (name, value) in request.query() {
        match (name, random.random_range(0..3)) {
            ("", _) => query.push(value.to_owned()),
            (_, 0) if usual_names.contains(name) => cookies.push(cookie(value, random)),
            (_, 1) if usual_names.contains(name) => {
                live.headers.push((header(random).0, value.to_owned()));
            }
            _ => query.push(format!("{name}={value}")),
        }
    }
    live.headers.push(header(random));
    cookies.push(cookie(&expand("«cookie-value»", random), random));
    live.url = format!("{}?{}", request.path(), query.join("&"));
    live.with_header("Cookie", cookies.join("; "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dataset::Label;

    #[test]
    fn a_log_gains_cookies_and_keeps_its_attacks() {
        let logged = [
            ("/?q=tea", Label::Benign),
            ("/?q=%3Cscript%3E", Label::Malicious),
        ];
        let logged = logged.map(|(url, label)| Record::labelled(Request::new("GET", url), label));
        let live = requests(&logged.each_ref().repeat(20), 0);
        assert_eq!(live.len(), 80);
        let mut places = std::collections::BTreeSet::new();
        for record in &live {
            let attack = record
                .request
                .parse()
                .parameters
                .into_iter()
                .find(|p| p.value == "<script>");
            assert_eq!(attack.is_some(), record.is_malicious());
            places.extend(attack.map(|parameter| parameter.location));
        }
        assert_eq!(places.len(), 3);
        assert!(is_log(&logged.each_ref()) && !is_log(&live.iter().collect::<Vec<_>>()));
    }
}
