//! What a detector stores of the requests that it flags.

use std::fs;
use std::io::Read;

use serde_json::{Value, json};

use crate::support::{ATTACK, ENFORCE, Folder, HARMLESS, MODEL, Server, eventually, json_lines};

fn stored(folder: &Folder) -> Vec<Value> {
    let mut text = String::new();
    for (_, content) in folder
        .files()
        .iter()
        .filter(|(path, _)| path.extension().is_some_and(|end| end == "gz"))
    {
        flate2::read::GzDecoder::new(&content[..])
            .read_to_string(&mut text)
            .unwrap();
    }
    json_lines(&text)
}

#[test]
fn each_flagged_or_unread_request_is_stored_on_sigterm_and_its_403_names_it() {
    let folder = Folder::new();
    let server = Server::start(&[ENFORCE, "--events-to", &folder.at("new/events")]);
    let long = json!({"password": "hunter2", "notes": "plain words ".repeat(9000), "q": "<script>alert(document.cookie)</script>"});
    let replies = [
        server.ask(
            ATTACK,
            &[
                "X-Request-Id: from-proxy-1",
                "X-Forwarded-For: 198.51.100.7",
            ],
            b"",
        ),
        server.ask(
            "/notes",
            &["X-Request-Id: <b>"],
            long.to_string().as_bytes(),
        ),
        server.ask(
            "/deep",
            &[],
            ["[".repeat(99), "]".repeat(99)].concat().as_bytes(),
        ),
    ];
    server.ask(HARMLESS, &[], b"");
    let verdict = server.detect(&json!({"method": "GET", "url": ATTACK}));
    server.terminate();
    assert!(json_lines(&server.log()).len() > 3, "every line is JSON");

    let events = stored(&folder);
    assert_eq!(events.len(), 3);
    for (reply, parameter) in replies.iter().zip([json!("id"), json!("q"), Value::Null]) {
        let id = reply
            .body
            .lines()
            .last()
            .unwrap()
            .strip_prefix("Request id: ")
            .unwrap();
        assert!(reply.head.contains(&format!("x-request-id: {id}")) && !id.contains('<'));
        let event = events
            .iter()
            .find(|event| event["requestId"] == id)
            .unwrap();
        assert_eq!(
            (&event["parameter"], &event["action"], &event["model"]),
            (&parameter, &json!("blocked"), &verdict["model"])
        );
        assert!(
            event["time"].is_string()
                && (event["score"].as_f64() >= event["threshold"].as_f64()
                    || event["reason"].is_string())
        );
    }
    let text = json!(events).to_string();
    assert!(text.contains("from-proxy-1") && !text.contains("hunter2") && !text.contains("198.51"));
    let scanned =
        json_lines(&folder.succeeds(&format!("scan --model {} --json new/events", *MODEL)));
    assert_eq!(
        scanned
            .iter()
            .filter(|verdict| verdict["malicious"] == true)
            .count(),
        2
    );

    folder.write("new/events/notes.jsonl", "someone else's");
    assert_eq!(folder.succeeds("prune --events new/events --delete"), "");
    folder.succeeds("prune --events new/events --older-than 0s --delete");
    assert_eq!(folder.files().len(), 1);
}

#[test]
fn events_wait_out_a_store_that_is_down_and_a_flood_is_counted() {
    let folder = Folder::new();
    let events = folder.at("events");
    let mut server = Server::start(&[
        "--events-to",
        &events,
        "--events-with-address",
        "--address-header=x-forwarded-for",
    ]);
    // The first answer comes once the folder has been made.
    assert_eq!(server.ask("/", &[], b"").status, 200);
    fs::remove_dir(&events).unwrap();
    fs::write(&events, "in the way").unwrap();
    let log = server.drain_log();
    for _ in 0..1000 {
        assert_eq!(server.ask(ATTACK, &[], b"").status, 200);
    }
    eventually(|| log.lock().unwrap().contains("events wait for the store"));
    server.ask(
        "/rare?q=<script>alert(1)</script>",
        &["X-Forwarded-For: 10.9.9.9, 198.51.100.7"],
        b"",
    );
    fs::remove_file(&events).unwrap();
    eventually(|| {
        stored(&folder)
            .iter()
            .map(|event| event["count"].as_u64().unwrap())
            .sum::<u64>()
            == 1001
    });
    let events = stored(&folder);
    assert!(events.len() < 270, "{}", events.len());
    assert!(
        events
            .iter()
            .any(|event| event["clientAddress"] == "198.51.100.7" && event["action"] == "allowed")
    );
}

#[test]
fn a_shadows_disagreements_are_events_and_large_requests_are_shadowed_and_sampled() {
    let (folder, samples) = (Folder::new(), Folder::new());
    let flags = [
        "--shadow-model",
        &MODEL,
        "--shadow-threshold=0",
        "--sample-rate=1",
    ];
    let server = Server::start(
        &[
            &flags[..],
            &[
                "--events-to",
                &folder.at("."),
                "--sample-to",
                &samples.at("."),
            ],
        ]
        .concat(),
    );
    server.ask(
        "/notes",
        &[],
        format!("text={}", "plain+words+".repeat(5000)).as_bytes(),
    );
    server.ask(ATTACK, &[], b"");
    server.terminate();
    server.log();
    let summary = |event: &Value| {
        (
            event["verdict"].clone(),
            event["candidate"]["malicious"].clone(),
        )
    };
    let events: Vec<_> = stored(&folder).iter().map(summary).collect();
    assert_eq!(
        events,
        [
            (json!("benign"), json!(true)),
            (json!("malicious"), Value::Null)
        ]
    );
    assert!(stored(&samples).iter().any(|sample| {
        sample["body"]
            .as_str()
            .is_some_and(|body| body.len() > 50_000)
    }));
}
