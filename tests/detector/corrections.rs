//! From a blocked request, through `parapet review`, to a model that lets it pass.

use serde_json::{Value, json};

use crate::support::{ATTACK, Client, ENFORCE, Folder, Reply, Server, start};

const JSON: &str = "Content-Type: application/json";

/// What the users of an SQL course post, and a general model takes for attacks.
fn exercise(number: usize) -> String {
    format!(
        "/course/{number}/answer?sql=1+union+select+name,+grade+from+pupils+where+year%3D{number}+--"
    )
}

/// A folder with the events of 12 exercises, 3 attacks and an unread request.
fn with_events() -> Folder {
    let folder = Folder::new();
    let server = Server::of("builtin", &[ENFORCE, "--events-to", &folder.at("events")]);
    for url in (0..12).map(exercise).chain([ATTACK; 3].map(String::from)) {
        assert_eq!(
            server.ask(&url, &["Host: school.example"], b"").status,
            403,
            "{url}"
        );
    }
    server.ask(
        "/deep",
        &["X-Request-Id: deep-1"],
        ["[".repeat(99), "]".repeat(99)].concat().as_bytes(),
    );
    server.terminate();
    server.log();
    folder
}

struct Review(Server);

impl Review {
    fn of(folder: &Folder) -> Self {
        let (events, cases) = (folder.at("events"), folder.at("cases"));
        Self(Server::greeting(start(&[
            "review",
            "--events",
            &events,
            "--cases",
            &cases,
            "--listen=127.0.0.1:0",
            "--author=ann",
        ])))
    }

    fn send(&self, line: &str, headers: &[&str], body: &str) -> Reply {
        let host = format!("Host: {}", self.0.api);
        Client::to(&self.0.api).send(line, &[&[host.as_str()], headers].concat(), body.as_bytes())
    }

    fn get(&self, path: &str) -> Value {
        self.send(&format!("GET /v1/groups{path}"), &[], "")
            .body
            .parse()
            .unwrap()
    }

    /// The ids and counts of the open groups.
    fn open(&self) -> (Vec<String>, Vec<u64>) {
        let groups = self.get("");
        let groups = groups.as_array().unwrap().iter();
        groups
            .map(|group| {
                (
                    group["id"].as_str().unwrap().to_owned(),
                    group["count"].as_u64().unwrap(),
                )
            })
            .unzip()
    }

    fn label(&self, id: &str, label: &str) -> u16 {
        self.send(
            &format!("POST /v1/groups/{id}"),
            &[JSON],
            &json!({"label": label}).to_string(),
        )
        .status
    }
}

#[test]
fn labels_outlast_a_restart_can_be_undone_and_an_unread_group_gets_none() {
    let folder = with_events();
    let review = Review::of(&folder);
    let (ids, counts) = review.open();
    assert_eq!(counts, [12, 3, 1]);
    assert_eq!(review.get("?request=deep-1")[0]["id"], ids[2]);
    assert_eq!(
        review.get(&format!("/{}", ids[0]))["remedies"][0]["flag"],
        "'--exclude=POST school.example/course/*/answer?sql'"
    );
    assert!(
        review.get(&format!("/{}", ids[2]))["remedies"][0]["yaml"]
            .as_str()
            .unwrap()
            .contains("maxDepth")
    );
    let statuses = [(0, "malicious"), (0, "benign"), (2, "benign"), (1, "maybe")]
        .map(|(group, label)| review.label(&ids[group], label));
    assert_eq!(statuses, [200, 200, 409, 422]);

    let review = Review::of(&folder);
    assert_eq!(review.open().0, ids[1..]);
    let labelled = review.get("?all=true")[0].take();
    assert_eq!(
        (&labelled["label"], &labelled["author"]),
        (&json!("benign"), &json!("ann"))
    );
    let undo = || {
        review
            .send(&format!("DELETE /v1/groups/{}", ids[0]), &[], "")
            .body
            .parse::<Value>()
            .unwrap()["label"]
            .take()
    };
    assert_eq!([undo(), undo()], [json!("malicious"), Value::Null]);
    assert_eq!(Review::of(&folder).open().0, ids);
}

#[test]
fn another_website_cannot_drive_the_api() {
    let folder = with_events();
    let (review, before) = (Review::of(&folder), folder.files());
    let (post, body) = (
        format!("POST /v1/groups/{}", review.open().0[0]),
        r#"{"label": "benign"}"#,
    );
    for (headers, status) in [
        (&[JSON, "Origin: https://evil.example"][..], 403),
        (&[JSON, "Origin: null"], 403),
        (&[JSON, "Origin: http://127.0.0.1:1"], 403),
        (&[JSON, "Sec-Fetch-Site: cross-site"], 403),
        (&["Content-Type: text/plain"], 415),
        (&[], 415),
    ] {
        assert_eq!(
            review.send(&post, headers, body).status,
            status,
            "{headers:?}"
        );
    }
    for host in [
        "Host: evil.example",
        "Host: localhost.evil.example:80",
        "Accept: */*",
    ] {
        assert_eq!(
            Client::to(&review.0.api)
                .send("GET /v1/groups", &[host], b"")
                .status,
            403
        );
    }
    assert_eq!(folder.files(), before);
    assert!(
        folder
            .refuses("review --events events --cases cases --listen 0.0.0.0:0")
            .contains("loopback")
    );
}

#[test]
fn a_correction_is_learned_also_for_requests_like_it_and_attacks_are_still_caught() {
    let folder = with_events();
    let review = Review::of(&folder);
    let (ids, _) = review.open();
    assert_eq!(
        [
            review.label(&ids[0], "benign"),
            review.label(&ids[1], "malicious")
        ],
        [200; 2]
    );
    let line = |url: String| json!({"method": "GET", "url": url}).to_string() + "\n";
    folder.write(
        "log",
        (0..300)
            .map(|page| line(format!("/course/{page}?tab=notes")))
            .collect::<String>(),
    );

    let trained = folder.succeeds(
        "train --benign log --benign samples/passed --from builtin --cases cases --out model",
    );
    assert!(
        trained.contains("It judges all 13 cases rightly"),
        "{trained}"
    );
    let server = Server::of(&folder.at("model"), &[ENFORCE]);
    assert!((0..30).all(|number| server.ask(&exercise(number), &[], b"").status == 200));
    assert_eq!(server.ask(ATTACK, &[], b"").status, 403);

    let compare = |line: &str| {
        folder
            .succeeds(&format!("compare {line} log --cases cases --json"))
            .parse::<Value>()
            .unwrap()
    };
    let forward = compare("--model model --against builtin");
    assert_eq!(
        (&forward["newlyPassed"], &forward["objections"]),
        (&json!(12), &json!([]))
    );
    let back = compare("--model builtin --against model");
    assert!(
        back["objections"][0]
            .as_str()
            .unwrap()
            .contains("12 of 13 cases wrong")
    );
    assert!(
        folder
            .refuses("train --benign log --benign mistyped --out model")
            .contains("mistyped")
    );
}
