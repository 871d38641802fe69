//! No client can switch protection off for others.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::json;

use crate::support::{ATTACK, Client, ENFORCE, HARMLESS, Server, UPLOAD, upload};

static NEXT: AtomicUsize = AtomicUsize::new(0);

/// Text that no cache has seen.
fn new_text(bytes: usize, separator: &str) -> String {
    let first = NEXT.fetch_add(bytes, Ordering::Relaxed);
    let mut text: String = (first..=first + bytes / (1 + first.to_string().len()))
        .map(|number| number.to_string() + separator)
        .collect();
    text.truncate(bytes);
    text
}

/// Requests of 1 KB and of 40 KB get their verdicts, from a proxy and through the API.
fn assert_protected(server: &Server) {
    for bytes in [1000, 40_000] {
        let body = format!("text={}", new_text(bytes, "+"));
        assert_eq!(server.ask(ATTACK, &[], body.as_bytes()).status, 403);
        let status = server.ask(HARMLESS, &[], body.as_bytes()).status;
        assert!(matches!(status, 200 | 403), "{status}");
        let verdict = server.detect(&json!({"method": "POST", "url": ATTACK, "body": body}));
        assert_eq!(verdict["malicious"], true, "{verdict}");
    }
}

#[test]
fn paused_uploads_and_calls_give_way() {
    let server = Server::start(&[ENFORCE]);
    let pause = |address: &str, line, sent: usize| {
        let mut client = Client::to(address);
        client.write(
            line,
            &["Content-Type: image/png"],
            16 << 20,
            &vec![0xfe; sent],
        );
        client
    };
    let mut first = pause(&server.check, "PUT /envoy/photo", 1 << 20);
    // Long enough to count as slow.
    std::thread::sleep(std::time::Duration::from_millis(1500));
    let uploads = (0..400).map(|index| {
        pause(
            &server.check,
            "PUT /envoy/photo",
            [200_000, 300_000][index % 2],
        )
    });
    let calls = (0..6).map(|_| pause(&server.api, "POST /v1/detect", 15 << 20));
    let _paused: Vec<_> = uploads.chain(calls).collect();
    assert_protected(&server);
    assert_eq!(
        server
            .ask("/upload", &[UPLOAD], &upload(20 << 20, "Nice photo"))
            .status,
        200
    );

    let reply = first.read();
    assert_eq!(
        (reply.status, reply.body.lines().next().unwrap()),
        (403, "Blocked: the body arrived too slowly.")
    );
}

#[test]
fn uploads_that_together_exceed_the_memory_all_stream_past() {
    let server = Server::start(&[ENFORCE]);
    let body = upload(30 << 20, "Nice photo");
    let (start, end) = body.split_at(29 << 20);
    let pause = |_| {
        let mut client = Client::to(&server.check);
        client.write("POST /envoy/upload", &[UPLOAD], body.len(), start);
        client
    };
    for mut client in (0..4).map(pause).collect::<Vec<_>>() {
        client.0.get_mut().write_all(end).unwrap();
        assert_eq!(client.read().status, 200);
    }
}

#[test]
fn costly_clients_are_blocked_and_others_served() {
    let server = Server::start(&[ENFORCE]);
    let is_done = AtomicBool::new(false);
    let numbers: Vec<_> = (1000..5000).collect();
    let names = || json!({"k".repeat(120): numbers}).to_string();
    let dense = || format!("text={}", new_text(125_000, "!"));
    std::thread::scope(|scope| {
        for client in 0..8 {
            let (server, is_done) = (&server, &is_done);
            scope.spawn(move || {
                while !is_done.load(Ordering::Relaxed) {
                    let (target, body) = if client < 3 {
                        (HARMLESS, names())
                    } else {
                        (ATTACK, dense())
                    };
                    assert_eq!(server.ask(target, &[], body.as_bytes()).status, 403);
                }
            });
        }
        let others = scope
            .spawn(|| (0..3).for_each(|_| assert_protected(&server)))
            .join();
        is_done.store(true, Ordering::Relaxed);
        others.unwrap();
    });
}

#[test]
fn a_spike_is_shed_and_lighter_requests_are_served() {
    let server = Server::start(&[ENFORCE]);
    let bodies: Vec<_> = (0..60)
        .map(|_| format!("text={}", new_text(120_000, "+")))
        .collect();
    let post = |body: &String| {
        let mut client = Client::to(&server.check);
        client.write("POST /envoy/", &[], body.len(), body.as_bytes());
        client
    };
    let mut spike: Vec<_> = bodies.iter().map(post).collect();
    assert_protected(&server);
    assert!(
        spike
            .iter_mut()
            .rev()
            .any(|client| client.read().status == 503)
    );
}
