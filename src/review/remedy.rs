//! Changes to a detector's policy that let a group pass until the next model does.

use serde::Serialize;
use serde_json::json;

use crate::events::{Event, Likeness};
use crate::request::{Location, Unread};
use crate::settings::{Exclusion, Limits, Policy};

/// The events that an exclusion is tried on before it is offered.
const TRIED: usize = 200;

#[derive(Serialize)]
pub struct Remedy {
    advice: &'static str,
    /// For a `DetectorDeployment`'s spec.
    yaml: String,
    /// The same for `parapet serve`, quoted for a shell.
    flag: String,
}

pub fn offer(likeness: &Likeness, events: &[&Event]) -> Vec<Remedy> {
    let exclusion = narrowest_exclusion(likeness, events).map(|exclusion| {
        let advice = match exclusion.parameter {
            Some(_) => "Leave this parameter unjudged there.",
            None => "Leave these requests unjudged altogether.",
        };
        remedy(
            advice,
            &Policy {
                exclusions: vec![exclusion],
                ..Policy::default()
            },
            None,
        )
    });
    raised_limit(&likeness.kind)
        .into_iter()
        .chain(exclusion)
        .collect()
}

fn remedy(advice: &'static str, policy: &Policy, limit: Option<&str>) -> Remedy {
    let written = json!(policy);
    let changed = match limit {
        Some(limit) => json!({"limits": {limit: written["limits"][limit]}}),
        None => json!({"exclusions": written["exclusions"]}),
    };
    let flags = policy
        .arguments()
        .into_iter()
        .map(|flag| format!("'{}'", flag.replace('\'', r"'\''")));
    Remedy {
        advice,
        yaml: serde_saphyr::to_string(&json!({"policy": changed})).unwrap_or_default(),
        flag: flags.collect::<Vec<_>>().join(" "),
    }
}

/// Four times the default of the limit that `reason` speaks of.
fn raised_limit(reason: &str) -> Option<Remedy> {
    let mut limits = Limits::default();
    let by_reason = [
        (
            Unread::TooMuchText,
            "maxTextBytes",
            &mut limits.max_text_bytes,
        ),
        (
            Unread::BodyTooLarge,
            "maxBodyBytes",
            &mut limits.max_body_bytes,
        ),
        (
            Unread::TooManyParameters,
            "maxParameters",
            &mut limits.max_parameters,
        ),
        (Unread::TooDeep, "maxDepth", &mut limits.max_depth),
        (
            Unread::TooManyEncodings,
            "maxDecodingRounds",
            &mut limits.max_decoding_rounds,
        ),
    ];
    let (_, name, limit) = by_reason
        .into_iter()
        .find(|(unread, ..)| unread.to_string() == reason)?;
    *limit *= 4;
    Some(remedy(
        "Raise the limit, here to four times its default.",
        &Policy {
            limits,
            ..Policy::default()
        },
        Some(name),
    ))
}

/// Nothing where only leaving the whole site unjudged would do.
fn narrowest_exclusion(likeness: &Likeness, events: &[&Event]) -> Option<Exclusion> {
    let requests = || events.iter().map(|event| &event.request);
    let first = requests().next()?;
    let mut segments: Vec<_> = first.path().split('/').collect();
    for request in requests() {
        let others: Vec<_> = request.path().split('/').collect();
        segments.truncate(others.len());
        segments
            .iter_mut()
            .zip(others)
            .filter(|(own, other)| *own != other)
            .for_each(|(own, _)| *own = "*");
    }
    while segments.pop_if(|last| matches!(*last, "*" | "")).is_some() {}
    let mut methods: Vec<_> = requests().map(|request| request.method.clone()).collect();
    methods.sort();
    methods.dedup();
    let host = first
        .host()
        .filter(|&host| requests().all(|request| request.host() == Some(host)));
    // These two put the detector's own address in `Host`.
    let host = first.only_header("x-forwarded-host").map_or(host, |_| None);

    let name = &likeness.parameter;
    let parameter = match likeness.location {
        Some(Location::Header) => Some(format!("header:{name}")),
        Some(Location::Cookie) => Some(format!("cookie:{name}")),
        Some(Location::Query | Location::Body) => Some(name.clone()),
        Some(Location::Path) | None => None,
    };
    let path = if segments.is_empty() {
        "/".into()
    } else {
        segments.join("/")
    };
    let whole = Exclusion {
        path,
        parameter: None,
        host: host.map(String::from),
        methods,
    };
    let of_parameter = Exclusion {
        parameter,
        ..whole.clone()
    };
    let works = |exclusion: &Exclusion| {
        let policy = Policy {
            exclusions: vec![exclusion.clone()],
            ..Policy::default()
        };
        let is_covered = |event: &&Event| {
            let left = policy.excluded(&event.request, event.request.host());
            left.is_none_or(|excluded| {
                likeness
                    .location
                    .is_some_and(|location| excluded.has(location, name))
            })
        };
        let is_everything =
            exclusion.parameter.is_none() && exclusion.path.trim_matches(['/', '*']).is_empty();
        // A star in a client's text would stand for more than it was.
        let is_literal = !name.contains('*')
            && !first.path().contains('*')
            && !host.is_some_and(|host| host.contains('*'));
        !is_everything
            && is_literal
            && exclusion.check().is_ok()
            && events.iter().take(TRIED).all(is_covered)
    };
    [of_parameter, whole].into_iter().find(works)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::Facts;
    use crate::request::Request;

    fn exclusion(location: Location, name: &str, urls: &[&str]) -> Option<String> {
        let event = |url: &&str| Event {
            request: Request::new("POST", *url).with_header("Host", "shop.example"),
            facts: Facts::default(),
        };
        let events: Vec<_> = urls.iter().map(event).collect();
        let likeness = Likeness::new(&events[0].request, Some(location), name, "text");
        narrowest_exclusion(&likeness, &Vec::from_iter(&events))
            .map(|exclusion| exclusion.to_string())
    }

    #[test]
    fn an_exclusion_covers_what_the_events_share_and_never_the_whole_site() {
        for (location, name, urls, expected) in [
            (
                Location::Body,
                "text",
                &["/t/1/notes", "/t/2/notes"][..],
                Some("POST shop.example/t/*/notes?text"),
            ),
            (
                Location::Query,
                "q",
                &["/t/1?q=a", "/t/1?q=b"],
                Some("POST shop.example/t/1?q"),
            ),
            (
                Location::Cookie,
                "prefs",
                &["/a", "/b/c"],
                Some("POST shop.example/?cookie:prefs"),
            ),
            (
                Location::Path,
                "/",
                &["/files/a.sql", "/files/b.bak"],
                Some("POST shop.example/files"),
            ),
            (Location::Body, "", &["/raw"], Some("POST shop.example/raw")),
            (Location::Path, "/", &["/.env", "/a.sql"], None),
            (Location::Query, "*", &["/?*=1"], None),
        ] {
            assert_eq!(exclusion(location, name, urls).as_deref(), expected);
        }
    }

    #[test]
    fn a_limit_is_offered_as_yaml_and_as_a_flag() {
        let remedy = raised_limit(&Unread::TooDeep.to_string()).unwrap();
        assert_eq!(
            (&*remedy.yaml, &*remedy.flag),
            (
                "policy:\n  limits:\n    maxDepth: 256\n",
                "'--max-depth=256'"
            )
        );
    }
}
