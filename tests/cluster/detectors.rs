//! Scaling, rollouts and shadows.

use serde_json::{Value, json};

use crate::support::{
    Space, assert_contains, cluster, digest,
    load::Detector,
    resources::{self, ATTACK, DATASETS, DETECTORS, ORDINARY, TRAININGS, detector, training},
    run, text, until,
};

fn pods(space: &Space) -> Vec<Value> {
    let mut pods = space.list("pods");
    pods.retain(|pod| pod["metadata"]["labels"]["app.kubernetes.io/component"] == "detector");
    pods
}

/// Waits until the detector has this many pods and the others have ended.
fn rest_at(space: &Space, replicas: usize) {
    space.when(DETECTORS, "shop", |detector| {
        detector["status"]["readyReplicas"] == replicas
    });
    space.ready(DETECTORS, "shop");
    until("old pods to end", || pods(space).len() == replicas);
}

#[test]
#[ignore = "needs a cluster"]
fn the_check_port_serves_tls_from_a_secret() {
    let (space, folder) = (Space::new("tls"), tempfile::tempdir().unwrap());
    let [certificate, key] =
        ["tls.crt", "tls.key"].map(|name| folder.path().join(name).display().to_string());
    run(&format!(
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=shop -addext subjectAltName=DNS:shop -out {certificate} -keyout {key}"
    ));
    space.kubectl(&format!(
        "create secret tls shop --cert {certificate} --key {key}"
    ));
    space.apply(&[detector("shop", &json!({"model": {"trainingJobRef": null, "url": "builtin"}, "tls": {"secretRef": {"name": "shop"}}}))]);
    space.ready(DETECTORS, "shop");
    let address = Detector::connect(&space).check.replace("http://", "");
    let reply = run(&format!(
        "curl -sSi --noproxy * --cacert {certificate} --connect-to shop:443:{address} https://shop/envoy{ATTACK}"
    ));
    assert_contains(&reply, "x-parapet-verdict: malicious");
}

#[test]
#[ignore = "needs a cluster"]
fn the_resource_itself_scales_and_nothing_fights_its_scaler() {
    let space = Space::new("scaling");
    let trained = space.train();
    space.apply(&[detector("shop", &json!({}))]);
    space.kubectl("scale detector/shop --replicas 2");
    rest_at(&space, 2);
    let scale = space.get(DETECTORS, "shop/scale");
    let selected = space.kubectl(&format!(
        "get pods -o name -l {}",
        text(&scale["status"]["selector"])
    ));
    assert_eq!(selected.lines().count(), 2);
    assert_eq!(
        pods(&space)[0]["spec"]["topologySpreadConstraints"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    space.when("poddisruptionbudgets", "shop", |budget| {
        budget["status"]["disruptionsAllowed"] == 1
    });

    // An autoscaler enforces its bounds even without metrics.
    space.edit(
        DETECTORS,
        "shop",
        &json!({"autoscaling": {"minReplicas": 3, "maxReplicas": 4}}),
    );
    rest_at(&space, 3);
    space.apply(&[detector("shop", &json!({}))]);
    space.edit(DETECTORS, "shop", &json!({"autoscaling": null}));
    until("the autoscaler to go", || {
        space.list("horizontalpodautoscalers").is_empty()
    });
    assert_eq!(space.ready(DETECTORS, "shop")["status"]["replicas"], 3);

    space.edit(DETECTORS, "shop", &json!({"suspend": true, "replicas": 1}));
    space.reason(DETECTORS, "shop", "Suspended");
    assert_eq!(space.get("deployments", "shop")["spec"]["replicas"], 3);
    assert_eq!(space.get(TRAININGS, "shop")["status"], trained["status"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_rollout_a_broken_model_and_a_scale_down_lose_no_request() {
    let space = Space::new("rollout");
    let first = digest(&space.train());
    space.apply(&[detector("shop", &json!({"replicas": 2}))]);
    space.serving(&first);
    let service = Detector::connect(&space);

    let answered = service.under_load(|| {
        space.edit(
            TRAININGS,
            "shop",
            &json!({"training": {"seed": 1}, "gate": {}}),
        );
        space.serving(&digest(&space.ready(TRAININGS, "shop")));
        rest_at(&space, 2);
        space.kubectl("scale detector/shop --replicas 1");
        rest_at(&space, 1);
    });
    let second = space.get(TRAININGS, "shop")["status"]["artifact"].take();
    assert_eq!(answered.len(), 2);

    let answered = service.under_load(|| {
        let model = json!({"trainingJobRef": null, "url": second["url"], "digest": first});
        let mut storage = second["storage"].clone();
        storage["url"].take();
        space.edit(
            DETECTORS,
            "shop",
            &json!({"model": model, "storage": storage}),
        );
        assert_contains(
            &space.reason(DETECTORS, "shop", "CorruptArtifact"),
            &format!("not {first}"),
        );
    });
    assert_eq!(answered, [text(&second["digest"])]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_shadow_decides_nothing_and_its_disagreements_are_counted() {
    let space = Space::new("shadow");
    let swapped = resources::traffic(0)
        .replace("benign", "was-fine")
        .replace("malicious", "benign");
    space.put("contrary.jsonl", swapped.replace("was-fine", "malicious"));
    space.apply(&[
        space.dataset(
            "contrary",
            &json!({"sources": [{"url": space.url("contrary.jsonl")}]}),
        ),
        training("contrary", &json!({"dataRef": {"name": "contrary"}})),
    ]);
    let model = digest(&space.train());
    space.ready(TRAININGS, "contrary");
    let shadow = json!({"trainingJobRef": {"name": "contrary"}});
    space.apply(&[detector(
        "shop",
        &json!({"mode": "Enforce", "shadow": shadow}),
    )]);
    space.serving(&model);
    let service = Detector::connect(&space);
    assert!(service.blocks(ATTACK) && !service.blocks(ORDINARY));
    let pod = pods(&space).remove(0);
    until("disagreements", || {
        cluster::total(
            &cluster::metrics(&pod).unwrap(),
            r#"parapet_shadow_requests_total{outcome="only_"#,
        ) >= 2.0
    });
}

#[test]
#[ignore = "needs a cluster"]
fn policy_applies_without_retraining_and_samples_become_a_dataset() {
    let space = Space::new("policy");
    let trained = space.train();
    let sampling = json!({"url": space.url("live"), "rate": 1});
    space.apply(&[detector("shop", &json!({"sampling": sampling}))]);
    space.ready(DETECTORS, "shop");
    let service = Detector::connect(&space);
    assert_eq!(service.verdict(ATTACK)["malicious"], true);
    assert!(
        !service.blocks(ATTACK) && !service.blocks(ORDINARY),
        "the default mode never blocks"
    );

    let policy = json!({"exclusions": [{"path": "/editor"}], "limits": {"maxParameters": 20}});
    space.edit(
        DETECTORS,
        "shop",
        &json!({"mode": "Enforce", "policy": policy}),
    );
    rest_at(&space, 1);
    assert!(service.blocks(ATTACK) && !service.blocks(&ATTACK.replace("/item", "/editor")));
    assert!(service.verdict(&format!("/item?{}", "id=1&".repeat(21)))["reason"].is_string());
    assert_eq!(space.get(TRAININGS, "shop")["status"], trained["status"]);

    // The first pod stored its samples as it ended.
    let sources = [json!({"url": space.url("live/passed/"), "label": "benign"})];
    space.apply(&[space.dataset("live", &json!({"sources": sources}))]);
    let summary = space.ready(DATASETS, "live")["status"]["summary"].take();
    assert!(summary["benign"].as_u64() >= Some(1), "{summary}");
    assert_contains(
        &space.reason(DATASETS, "live", "Succeeded"),
        "warning: too few benign requests",
    );
}

#[test]
#[ignore = "needs a cluster"]
fn a_lone_detector_protects_a_site_and_a_log_alone_trains_its_successor() {
    let space = Space::new("lone");
    let general = json!({"model": {"trainingJobRef": null, "url": "builtin"}, "mode": "Enforce"});
    space.apply(&[detector("shop", &general)]);
    space.ready(DETECTORS, "shop");
    let served = Detector::connect(&space);
    assert!(served.blocks(ATTACK) && !served.blocks(ORDINARY));

    let ordinary = resources::traffic(0);
    let log: Vec<_> = ordinary.lines().step_by(2).collect();
    space.put("log.jsonl", log.join("\n"));
    let sources = json!({"sources": [{"url": space.url("log.jsonl"), "label": "benign"}]});
    space.apply(&[
        space.dataset("shop", &sources),
        training(
            "shop",
            &json!({"training": {"epochs": 1, "batchSize": null}}),
        ),
        detector("shop", &json!({"mode": "Enforce"})),
    ]);
    let trained = space.ready(TRAININGS, "shop");
    assert_eq!(trained["status"]["summary"]["synthetic"], true);
    space.serving(&digest(&trained));
    assert!(served.blocks(ATTACK) && !served.blocks(ORDINARY));
}
