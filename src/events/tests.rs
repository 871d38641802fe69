use super::buffer::{self, Admission, Buffer, CAPACITY};
use super::*;
use crate::request::{Body, Location, Request};
use crate::settings::Limits;

/// A sighting in which the last parameter is guilty.
fn raw_event(mut request: Request, id: usize) -> RawEvent {
    let (limits, bytes) = (Limits::default(), 512 + request.size());
    let sent = std::mem::take(&mut request.body);
    let body = Body::read(
        &request,
        &mut sent.as_bytes(),
        &limits,
        &|_, _| false,
        &|_| true,
    );
    let parsed = request.parse_with(&body, &limits, &|_, _| false);
    let guilty = parsed.parameters.last().cloned();
    let facts = Facts {
        request_id: id.to_string(),
        location: guilty.as_ref().map(|guilty| guilty.location),
        kind: kind_of(&parsed, parsed.parameters.len()).into(),
        count: 1,
        ..Facts::default()
    };
    RawEvent {
        request,
        body,
        guilty,
        facts,
        bytes,
    }
}

fn admit(buffer: &mut Buffer, url: &str, id: usize) -> Admission {
    let raw_event = raw_event(Request::new("GET", url), id);
    let keys = buffer::keys(&raw_event);
    buffer.admit(raw_event, keys)
}

fn letters(number: usize) -> String {
    number
        .to_string()
        .bytes()
        .map(|digit| char::from(digit - b'0' + b'a'))
        .collect()
}

#[test]
fn a_flood_is_counted_and_leaves_room_for_a_rare_event_whatever_it_varies() {
    let padding = "x".repeat(4000);
    let floods: [&dyn Fn(&str) -> String; 3] = [
        &|word| format!("/search?q=1'+or+1=1--{word}{padding}"),
        &|word| format!("/{word}?q=1'+or+1=1--{padding}"),
        &|word| format!("/search?{word}=1'+or+1=1--{padding}"),
    ];
    for flood in floods {
        let mut buffer = Buffer::new();
        for id in 0..6000 {
            assert_ne!(
                admit(&mut buffer, &flood(&letters(id)), id),
                Admission::Dropped
            );
        }
        assert_eq!(
            admit(&mut buffer, "/login?user=1'+or+1=1--", 0),
            Admission::Kept
        );
        assert_eq!(
            admit(&mut buffer, "/search?q=select+a+plan", 0),
            Admission::Kept
        );
        let kept = buffer.take();
        assert!(kept.len() < 1100, "{}", kept.len());
        assert_eq!(kept.iter().map(|kept| kept.facts.count).sum::<u64>(), 6002);
    }
}

#[test]
fn a_flood_that_goes_on_leaves_one_event_in_each_later_file_with_the_others_ids() {
    let mut buffer = Buffer::new();
    let mut file = |ids: std::ops::Range<usize>| {
        ids.for_each(|id| _ = admit(&mut buffer, &format!("/item/{id}?q=a+b"), id));
        buffer.take()
    };
    assert_eq!(file(0..300).len(), 256);
    let [only] = &file(300..303)[..] else {
        panic!("not one event")
    };
    assert_eq!(
        (only.facts.count, &only.facts.other_request_ids[..]),
        (3, &["301", "302"].map(String::from)[..])
    );
}

#[test]
fn events_that_are_all_unlike_stay_within_the_bound() {
    let (mut buffer, padding) = (Buffer::new(), "x".repeat(30_000));
    for id in 0..800 {
        admit(&mut buffer, &format!("/{0}?{0}={padding}", letters(id)), id);
    }
    let bytes: usize = buffer.take().iter().map(|kept| kept.bytes).sum();
    assert!((CAPACITY * 9 / 10..=CAPACITY).contains(&bytes), "{bytes}");
}

#[test]
fn an_event_holds_neither_a_secret_nor_an_address() {
    let request = Request::new("POST", "/login")
        .with_header("X-Forwarded-For", "198.51.100.7, 10.0.0.1")
        .with_header("Forwarded", "for=198.51.100.7")
        .with_header("Authorization", "Bearer hunter2hunter2")
        .with_body("user=ann&password=hunter2'+or+1=1--");
    let event = raw_event(request, 0).redact(&Limits::default());
    let stored = serde_json::to_string(&event).unwrap();
    assert!(
        !stored.contains("hunter2") && !stored.contains("198.51"),
        "{stored}"
    );
    assert_eq!(
        (&*event.facts.parameter, &*event.facts.kind),
        ("password", "SQL injection")
    );
    assert!(event.facts.value.contains("' or "), "{stored}");
}

#[test]
fn of_an_uploaded_file_only_the_guilty_text_is_kept_where_a_model_reads_it() {
    let file = "--B\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a.php\"\r\n\r\n<?php system($_GET[0]);\r\n--B--\r\n";
    let request = Request::new("POST", "/upload")
        .with_header("Content-Type", "multipart/form-data; boundary=B");
    let seen = raw_event(request.with_body(file), 0);
    let guilty = seen.guilty.clone().unwrap();
    let event = seen.redact(&Limits::default());
    assert!(guilty.value.contains("system(") && event.facts.value == guilty.value);
    let parsed = event.request.parse();
    assert!(
        parsed
            .parameters
            .iter()
            .any(|found| (&found.name, &found.value) == (&guilty.name, &guilty.value))
    );
}

#[test]
fn an_attack_beside_an_ordinary_value_is_of_another_kind() {
    let kind = |url| kind_of(&Request::new("GET", url).parse(), 1);
    assert_eq!(kind("/?q=select+a+plan&id=1"), "text");
    assert_eq!(kind("/?q=select+a+plan&id=1'+or+1=1--"), "SQL injection");
    let route =
        |url, location| Likeness::new(&Request::new("GET", url), Some(location), "q", "text").route;
    assert_eq!(
        route("/api/v2/items/17/notes?q=1", Location::Query),
        "GET /api/v2/items/*/notes"
    );
    assert_eq!(route("/files/a.sql", Location::Path), "GET /files/*");
    assert_eq!(route("/a", Location::Cookie), route("/b", Location::Cookie));
}
