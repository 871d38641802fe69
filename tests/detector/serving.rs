use std::io::Write;

use serde_json::{Value, json};

use crate::support::{
    ATTACK, Client, ENFORCE, HARMLESS, MODEL, Server, UPLOAD, eventually, json_lines, succeeds,
    upload,
};

fn get(url: &str) -> Value {
    json!({"method": "GET", "url": url})
}

#[test]
fn the_api_agrees_with_scan_on_one_request_and_on_many() {
    let server = Server::start(&[]);
    let requests: Vec<_> = (0..150)
        .map(|row| get(&format!("{}&page={row}", [HARMLESS, ATTACK][row % 2])))
        .collect();
    let lines: Vec<_> = requests.iter().map(Value::to_string).collect();
    let scanned = json_lines(&succeeds(
        &["scan", "--model", &MODEL, "-", "--json"],
        &lines.join("\n"),
    ));
    assert_eq!(server.detect(&requests[1]), scanned[1]);
    assert_eq!(server.detect(&requests.into()), Value::from(scanned));
    assert_eq!(server.detect(&json!([])), json!([]));
    assert!(
        server.detect(&json!({"url": "/"}))["error"]
            .as_str()
            .unwrap()
            .contains("missing field `method`")
    );
    assert_eq!(
        Client::to(&server.api)
            .send("POST /v1/detect", &[], &vec![b' '; 17 << 20])
            .status,
        413
    );
}

#[test]
fn monitor_allows_what_enforce_blocks() {
    let (monitor, enforce) = (Server::start(&[]), Server::start(&[ENFORCE]));
    let lenient = Server::start(&[ENFORCE, "--allow-unread", "--max-parameters=1"]);
    for (target, headers, body, verdict) in [
        (HARMLESS, &[][..], vec![], "benign"),
        (
            "/upload",
            &[UPLOAD],
            upload(20 << 20, "Nice photo"),
            "benign",
        ),
        (ATTACK, &[], vec![], "malicious"),
        (
            "/upload",
            &[UPLOAD],
            upload(1 << 20, "<script>alert(1)</script>"),
            "malicious",
        ),
        (
            "/search",
            &[],
            [&b"q="[..], &vec![b'a'; 1 << 20]].concat(),
            "unread",
        ),
        ("/search", &[], b"q=1&".repeat(9000), "unread"),
        (
            "/search",
            &["X-Envoy-Auth-Partial-Body: true"],
            b"q=1".into(),
            "unread",
        ),
    ] {
        let allowed = monitor.ask(target, headers, &body);
        assert!(
            allowed.status == 200
                && allowed
                    .head
                    .contains(&format!("x-parapet-verdict: {verdict}")),
            "{allowed:?}"
        );
        let enforced = enforce.ask(target, headers, &body);
        assert_eq!(enforced.status, if verdict == "benign" { 200 } else { 403 });
        assert_eq!(enforced.head.contains("x-parapet"), verdict == "benign");
        assert_eq!(
            enforced.body.starts_with("Blocked: the "),
            verdict == "unread"
        );
    }
    assert_eq!(
        [HARMLESS, ATTACK].map(|target| lenient.ask(target, &[], b"").status),
        [200, 403]
    );
    assert!(enforce.metrics().contains("parapet_blocked_total 5\n"));
}

#[test]
fn a_target_that_is_no_valid_uri_is_judged_whole() {
    let server = Server::start(&[]);
    let mut envoy = Client::to(&server.check);
    for target in [
        "/search?q=<script>alert(\"é\")</script>",
        "/a`b?q=x#'+or+1=1--",
        HARMLESS,
    ] {
        let score = server.detect(&get(target))["score"].as_f64().unwrap();
        let reply = envoy.send(&format!("GET /envoy{target}"), &[], b"");
        assert!(
            reply.head.contains(&format!("x-parapet-score: {score:.4}")),
            "{reply:?}"
        );
    }
}

#[test]
fn each_route_has_one_source_for_the_url_and_bodyless_ones_are_opt_in() {
    let (server, bodyless) = (
        Server::start(&[ENFORCE]),
        Server::start(&[ENFORCE, "--allow-bodyless"]),
    );
    let status = |server: &Server, line, headers: &[&str]| {
        Client::to(&server.check).send(line, headers, b"").status
    };
    let [forwarded, original] =
        ["X-Forwarded-Uri", "X-Original-URI"].map(|name| format!("{name}: {HARMLESS}"));
    let forwarded = ["X-Forwarded-Method: GET", &forwarded];
    let original = ["X-Original-Method: GET", &original];
    assert_eq!(
        server
            .ask(ATTACK, &[forwarded, original].concat(), b"")
            .status,
        403
    );
    assert_eq!(status(&server, "GET /traefik", &forwarded), 200);
    assert_eq!(status(&server, "GET /traefik", &original), 400);
    assert_eq!(
        status(&server, "GET /traefik", &[forwarded, forwarded].concat()),
        400
    );
    assert_eq!(status(&server, "GET /healthz", &[]), 404);
    for (line, headers) in [("GET /caddy", forwarded), ("GET /nginx", original)] {
        assert_eq!(
            [&server, &bodyless].map(|server| status(server, line, &headers)),
            [404, 200]
        );
    }
}

#[test]
fn the_policy_applies_without_a_new_model() {
    let server = Server::start(&[ENFORCE, "--exclude=/editor", "--exclude=/item?id"]);
    let status = |path| server.ask(&ATTACK.replace("/item", path), &[], b"").status;
    assert_eq!(
        ["/item", "/editor/1", "/editor/../cart", "/cart"].map(status),
        [200, 200, 403, 403]
    );
    let verdicts = server.detect(&json!([get("/editor"), get(HARMLESS)]));
    assert!(verdicts[0]["reason"].is_string() && verdicts[1]["reason"].is_null());
    assert_eq!(
        Server::start(&[ENFORCE, "--threshold=0"])
            .ask(HARMLESS, &[], b"")
            .status,
        403
    );
}

#[test]
fn logs_and_samples_hold_no_secret_and_samples_are_a_source() {
    let folder = tempfile::tempdir().unwrap();
    let samples = folder.path().to_str().unwrap();
    let server = Server::start(&["--sample-to", samples, "--sample-rate=1"]);
    for target in [HARMLESS, ATTACK] {
        server.ask(
            target,
            &["X-Request-Id: r-1", "Cookie: session=0badc0de0badc0de"],
            b"password=Hunter-22",
        );
    }
    server.detect(&json!([get("/typed-into-the-page"), {"method": "POST", "url": HARMLESS}]));
    server.terminate();
    let log = server.log();
    let [line] = &json_lines(&log)[..] else {
        panic!("{log}")
    };
    assert_eq!(
        ["request_id", "path", "in", "parameter"].map(|field| &line[field]),
        ["r-1", "/item", "query", "id"]
    );
    assert!(line["model"].as_str().unwrap().starts_with("sha256:") && !log.contains("Hunter"));

    let (passed, flagged) = (format!("{samples}/passed"), format!("{samples}/flagged"));
    let figures = succeeds(
        &[
            "eval",
            "--model",
            &MODEL,
            "--benign",
            &passed,
            "--malicious",
            &flagged,
            "--json",
        ],
        "",
    );
    assert_eq!(json_lines(&figures)[0]["rows"], 2);
    let file = std::fs::read_dir(passed)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let stored = format!(
        "{:?}",
        parapet::dataset::decode("sample", &std::fs::read(file).unwrap()).unwrap()
    );
    assert!(
        stored.contains(HARMLESS) && !stored.contains("Hunter") && !stored.contains("0badc0de"),
        "{stored}"
    );
}

#[test]
fn a_secret_in_a_path_or_a_name_is_neither_logged_nor_printed() {
    let (path, body) = (
        "/verify/Zk3_p9Qw-Lm27xTa_Vb81-HsYe4_Rn0c",
        r#"{"pwd":"lemon-6604","q":"a=' or 1=1--"#,
    );
    let form = "application/x-www-form-urlencoded";
    let server = Server::start(&["--threshold=0"]);
    server.ask(path, &[&format!("Content-Type: {form}")], body.as_bytes());
    server.terminate();
    let record =
        json!({"method": "POST", "url": path, "headers": {"Content-Type": form}, "body": body});
    let scan = |flags: &[&str]| {
        succeeds(
            &[&["scan", "--model", &MODEL, "--threshold=0", "-"], flags].concat(),
            &record.to_string(),
        )
    };
    for output in [server.log(), scan(&[]), scan(&["--json"])] {
        assert!(
            output.contains("malicious") && !output.contains("lemon") && !output.contains("Lm27"),
            "{output}"
        );
    }
}

#[test]
fn each_route_has_one_source_for_the_host() {
    let server = Server::start(&[ENFORCE, "--exclude=GET wiki.example/item"]);
    let status = |line: &str, host: &str, forwarded: &str| {
        let headers = [
            format!("Host: {host}"),
            format!("X-Forwarded-Host: {forwarded}"),
            format!("X-Forwarded-Uri: {ATTACK}"),
            "X-Forwarded-Method: GET".into(),
        ];
        let headers = headers.each_ref().map(String::as_str);
        Client::to(&server.check).send(line, &headers, b"").status
    };
    let (wiki, shop, envoy) = (
        "wiki.example",
        "shop.example",
        &format!("GET /envoy{ATTACK}"),
    );
    assert_ne!(status(envoy, shop, wiki), status(envoy, wiki, shop));
    assert_eq!(
        [
            status(envoy, shop, wiki),
            status("GET /traefik", wiki, shop),
            status("GET /traefik", shop, wiki)
        ],
        [403, 403, 200]
    );
}

#[test]
fn a_shadow_decides_nothing_and_its_disagreements_are_counted() {
    let server = Server::start(&["--shadow-model", &MODEL, "--threshold=0"]);
    assert_eq!(
        server.detect(&json!([get(HARMLESS), get(ATTACK)]))[0]["malicious"],
        true
    );
    let counted = |outcome| {
        server
            .metrics()
            .contains(&format!("shadow_requests_total{{outcome=\"{outcome}\"}} 1"))
    };
    eventually(|| counted("agreed") && counted("only_model"));
}

#[test]
fn a_stopping_server_warns_its_clients_and_finishes_what_it_has_begun() {
    let server = Server::start(&[]);
    let (mut busy, mut slow) = (Client::to(&server.api), Client::to(&server.check));
    slow.write("POST /envoy/cart", &[], 4, b"id");
    assert_eq!(busy.send("GET /readyz", &[], b"").status, 200);
    server.terminate();
    eventually(|| {
        busy.send("GET /healthz", &[], b"")
            .head
            .contains("connection: close")
    });
    eventually(|| std::net::TcpStream::connect(&server.check).is_err());
    slow.0.get_mut().write_all(b"=1").unwrap();
    assert_eq!(slow.read().status, 200);
    assert_eq!(server.log(), "");
}
