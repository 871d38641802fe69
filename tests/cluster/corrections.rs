//! The whole loop, from a wrongly blocked request to the model that lets it pass.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::support::{
    RUNTIME, Space, assert_contains, cluster, digest,
    envoy::{Envoy, Process},
    eventually,
    load::Detector,
    name,
    resources::{ATTACK, DETECTORS, ORDINARY, TRAININGS, detector, training},
    run, text, until, variable,
};

/// What a user of an SQL course sends.
const EXERCISE: &str =
    "/course/3/answer?sql=1+union+select+name,+grade+from+pupils+where+year%3D3+--";

fn log(extra: &[&str]) -> String {
    let urls = (0..300)
        .map(|item| format!("/item?id={item}&colour=red"))
        .chain(extra.iter().map(|&url| url.into()));
    urls.map(|url| json!({"method": "GET", "url": url}).to_string() + "\n")
        .collect()
}

/// Finds the request's group as a reviewer would, and calls it ordinary.
fn call_ordinary(space: &Space, request_id: &str) {
    let mut review = Command::new(env!("CARGO_BIN_EXE_parapet"));
    review.args([
        "review",
        "--listen=127.0.0.1:0",
        "--events",
        &space.url("events"),
        "--cases",
        &space.url("cases"),
    ]);
    let mut review = Process(review.stdout(Stdio::piped()).spawn().unwrap());
    let greeting = BufReader::new(review.0.stdout.take().unwrap())
        .lines()
        .next();
    let groups = format!(
        "{}/v1/groups",
        text(&greeting.unwrap().unwrap().parse::<Value>().unwrap()["page"])
    );
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let call = |request: reqwest::RequestBuilder| {
        RUNTIME
            .block_on(async { request.send().await?.json::<Value>().await })
            .unwrap()
    };
    let id = eventually("the event", || {
        call(client.get(format!("{groups}?request={request_id}")))[0]["id"]
            .as_str()
            .map(String::from)
    });
    assert_eq!(
        call(
            client
                .post(format!("{groups}/{id}"))
                .json(&json!({"label": "benign"}))
        )["label"],
        "benign"
    );
}

fn rollout(space: &Space) -> Value {
    space.get(DETECTORS, "shop")["status"]["rollout"].take()
}

#[test]
#[ignore = "needs a cluster"]
fn a_blocked_request_is_reviewed_learned_shadowed_and_passed_and_spoilt_labels_are_refused() {
    let space = Space::new("loop");
    space.put("log.jsonl", log(&[]));
    space.secret("events", &variable("AWS_SECRET_ACCESS_KEY"));
    let own_keys =
        json!({"endpoint": variable("AWS_ENDPOINT_URL"), "secretRef": {"name": "events"}});
    let sources = json!([{"url": space.url("log.jsonl"), "label": "benign"}, {"url": space.url("samples/passed/"), "label": "benign"}]);
    space.apply(&[
        space.dataset("shop", &json!({"sources": sources, "cases": [{"url": space.url("cases/")}], "keepSuspects": true, "refreshInterval": "10s"})),
        training("shop", &json!({"training": {"epochs": 3, "batchSize": null}})),
        detector("shop", &json!({
            "mode": "Enforce",
            "events": {"url": space.url("events"), "storage": own_keys},
            "rollout": {"minRequests": 60, "minDuration": "5s", "maxNewlyPassed": 0.2},
        })),
    ]);
    let first = digest(&space.ready(TRAININGS, "shop"));
    space.serving(&first);
    let envoy = Envoy::before(&Detector::connect(&space));
    let (status, page) = envoy.get(EXERCISE);
    assert_eq!(status, 403);
    call_ordinary(&space, page.trim().rsplit(' ').next().unwrap());

    let second = digest(&space.when(TRAININGS, "shop", |job| digest(job) != first));
    assert_contains(&space.reason(DETECTORS, "shop", "Shadowing"), &second);
    until("one pod", || {
        // Until the pod without a shadow has gone, it may be the one that answers.
        space
            .named("pods", "shop-")
            .iter()
            .filter(|pod| pod["metadata"]["annotations"]["parapet.dev/mode"].is_string())
            .count()
            == 1
    });
    assert_eq!(envoy.get(EXERCISE).0, 403, "a shadow decides nothing");
    until("the disagreement to be counted", || {
        rollout(&space)["newlyPassed"] == 1
    });
    cluster::kill(&space.running_pod(name(&detector_pod(&space))));
    until("the promotion", || {
        envoy.get(ORDINARY);
        let rollout = rollout(&space);
        assert!(
            rollout.is_null() || rollout["newlyPassed"] == 1,
            "the count outlives its pod"
        );
        rollout.is_null()
    });
    space.serving(&second);
    until("the correction to serve", || {
        envoy.get(EXERCISE).0 == 200 && envoy.get(ATTACK).0 == 403
    });

    space.put("log.jsonl", log(&["/.env"; 60]));
    assert_contains(&space.reason(TRAININGS, "shop", "GateFailed"), "GET /.env");
    space.serving(&second);
    assert_eq!(envoy.get("/.env").0, 403);
    assert_contains(
        &run(&format!("parapet history --store {}", space.url("store"))),
        "refused",
    );

    space.edit(DETECTORS, "shop", &json!({"rollback": true}));
    space.serving(&first);
}

fn detector_pod(space: &Space) -> Value {
    let mut pods = space.list("pods").into_iter();
    pods.find(|pod| pod["metadata"]["annotations"]["parapet.dev/mode"].is_string())
        .unwrap()
}

#[test]
#[ignore = "needs a cluster"]
fn monitor_reaches_running_pods_when_no_new_one_can_start() {
    let space = Space::new("emergency");
    space.apply(&[detector(
        "shop",
        &json!({"model": {"trainingJobRef": null, "url": "builtin"}, "mode": "Enforce"}),
    )]);
    space.serving(&parapet::model::builtin().digest);
    let (client, pod) = (Detector::connect(&space), detector_pod(&space));
    assert!(client.blocks(ATTACK));
    for (mode, blocks) in [("Monitor", false), ("Enforce", true)] {
        let start = std::time::Instant::now();
        space.edit(
            DETECTORS,
            "shop",
            &json!({"mode": mode, "nodeSelector": {"node": "none"}}),
        );
        until(mode, || client.blocks(ATTACK) == blocks);
        println!("{mode} after {:.1?}", start.elapsed());
    }
    assert_eq!(
        space.get("pods", name(&pod))["status"]["containerStatuses"][0]["restartCount"],
        0
    );
}

#[test]
#[ignore = "needs a cluster"]
fn a_model_at_a_url_is_tried_as_it_would_serve_and_is_promoted_on_approval() {
    let space = Space::new("held");
    let url = space.train()["status"]["artifact"]["url"].take();
    let storage = json!({"endpoint": variable("AWS_ENDPOINT_URL"), "secretRef": {"name": "s3"}});
    // At this threshold both models flag everything, unless the candidate is tried at its own.
    let spec = json!({
        "model": {"trainingJobRef": null, "url": "builtin"},
        "storage": storage,
        "rollout": {"minRequests": 1_000_000},
        "policy": {"threshold": 0},
    });
    space.apply(&[detector("shop", &spec)]);
    space.ready(DETECTORS, "shop");
    space.edit(DETECTORS, "shop", &json!({"model": {"url": url}}));
    space.reason(DETECTORS, "shop", "Shadowing");
    let client = Detector::connect(&space);
    until("requests to be counted", || {
        client.verdict(ORDINARY)["malicious"] == true
            && rollout(&space)["requests"].as_u64() > Some(0)
    });
    assert_eq!(rollout(&space)["newlyPassed"], 0);

    space.kubectl(&format!(
        "annotate detector shop parapet.dev/approve={}",
        text(&url)
    ));
    space.when(DETECTORS, "shop", |detector| {
        detector["status"]["serving"] == url
    });
    assert_contains(&space.kubectl("get detector shop -o wide"), text(&url));
}
