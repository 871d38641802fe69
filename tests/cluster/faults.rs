//! Each fault leaves no half-written artifact, no duplicate run and nothing stuck.

use std::time::Duration;

use parapet::store::{StorePath, artifact};
use serde_json::{Value, json};

use crate::support::{
    RUNTIME, Space, cluster, digest, name,
    relay::{Link, Relay},
    resources::{DATASETS, DETECTORS, TRAININGS, detector, endless, training},
    text, until,
};

/// Starts training through a relay, and returns while the model's weights are being uploaded.
fn stall_upload(space: &Space) -> Relay {
    let relay = Relay::start();
    relay.link.send_replace(Link::StallsAt("model.safetensors"));
    let dataset = space.dataset("shop", &json!({"storage": {"endpoint": relay.endpoint}}));
    space.apply(&[dataset, training("shop", &json!({}))]);
    until("the upload", || *relay.link.borrow() == Link::Stalled);
    relay
}

fn published_models(space: &Space) -> usize {
    let objects = space.objects("store/models");
    objects
        .iter()
        .filter(|name| name.ends_with("manifest.json"))
        .count()
}

fn corrupt(resource: &Value, file: &str) {
    let location = StorePath::open(text(&resource["status"]["artifact"]["url"])).unwrap();
    let file = artifact::content_folder(&location, &digest(resource)).join(file);
    RUNTIME.block_on(file.write("rot".into())).unwrap();
}

#[test]
#[ignore = "needs a cluster"]
fn a_worker_is_killed_in_the_middle_of_an_upload() {
    let space = Space::new("upload");
    let relay = stall_upload(&space);
    assert_eq!(published_models(&space), 0);
    cluster::kill(&space.running_pod("train-build"));
    relay.link.send_replace(Link::Up);
    Space::artifact(&space.ready(TRAININGS, "shop"));
    assert_eq!(
        (
            published_models(&space),
            space.named("jobs", "train-build").len()
        ),
        (1, 1)
    );
}

#[test]
#[ignore = "needs a cluster"]
fn the_store_is_down_for_a_minute() {
    let space = Space::new("outage");
    let relay = stall_upload(&space);
    relay.link.send_replace(Link::Down);
    space.apply(&[space.dataset("late", &json!({"storage": {"endpoint": relay.endpoint}}))]);
    space.reason(DATASETS, "late", "StorageUnavailable");
    space.when(TRAININGS, "shop", |job| {
        job["status"]["progress"]["text"] == "waiting for the store"
    });
    std::thread::sleep(Duration::from_mins(1));

    relay.link.send_replace(Link::Up);
    Space::artifact(&space.ready(TRAININGS, "shop"));
    assert_eq!(
        space.named("pods", "train-build").len(),
        1,
        "the trained model was kept"
    );
    Space::artifact(&space.ready(DATASETS, "late"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_corrupt_artifact_is_never_used_and_is_made_again() {
    let space = Space::new("corruption");
    space.apply(&[space.dataset("shop", &json!({}))]);
    let dataset = space.ready(DATASETS, "shop");
    corrupt(&dataset, "requests.jsonl.gz");
    let model = space.train();
    Space::artifact(&dataset);

    corrupt(&model, "model.safetensors");
    space.apply(&[detector("shop", &json!({}))]);
    space.serving(&digest(&model));
    Space::artifact(&model);
    for kind in ["TrainingJob", "DetectorDeployment"] {
        space.announced(kind, "shop", "CorruptArtifact");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn two_runs_with_one_key_end_with_one_artifact() {
    let space = Space::new("rivals");
    // The first is held in its upload until the second has published.
    let relay = stall_upload(&space);
    space.apply(&[training("rival", &json!({}))]);
    let rival = space.ready(TRAININGS, "rival");
    relay.link.send_replace(Link::Up);
    let first = space.ready(TRAININGS, "shop");
    assert_eq!(first["status"]["artifact"], rival["status"]["artifact"]);
    Space::artifact(&first);
    assert_eq!(published_models(&space), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn deleted_children_come_back_and_a_deleted_namespace_goes_but_its_artifacts_stay() {
    let space = Space::new("deletion");
    let model = space.train();
    space.apply(&[
        detector("shop", &json!({})),
        training("endless", &endless()),
    ]);
    space.ready(DETECTORS, "shop");
    space.running_pod("endless-train-build");
    let job = space.named("jobs", "endless-train-build").remove(0);
    let children = [
        ("jobs", name(&job)),
        ("services", "shop"),
        ("deployments", "shop"),
        ("poddisruptionbudgets", "shop"),
    ];
    for (plural, name) in children {
        let before = space.get(plural, name)["metadata"]["uid"].take();
        space.kubectl(&format!("delete {plural} {name} --wait=false"));
        until(plural, || {
            let now = space.get(plural, name);
            now.is_object() && now["metadata"]["uid"] != before
        });
    }
    space.kubectl("scale deployment shop --replicas 0");
    until("the edit to be undone", || {
        space.get("deployments", "shop")["spec"]["replicas"] == 1
    });
    space.ready(DETECTORS, "shop");
    space.running_pod("endless-train-build");

    space.kubectl(&format!("delete namespace {} --timeout 5m", space.name));
    Space::artifact(&model);
    assert_eq!(published_models(&space), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_dataset_is_the_same_from_any_number_of_shards_though_one_is_killed() {
    let (space, relay) = (Space::new("reading"), Relay::start());
    for edition in 0..5 {
        space.put(
            &format!("logs/{edition}.jsonl"),
            crate::support::resources::traffic(edition),
        );
    }
    let sources = json!([{"url": space.url("logs/*.jsonl")}]);
    relay.link.send_replace(Link::StallsAt("sample.jsonl.zst"));
    space.apply(&[space.dataset(
        "sharded",
        &json!({"sources": sources, "shards": 3, "storage": {"endpoint": relay.endpoint}}),
    )]);
    until("a shard's upload", || *relay.link.borrow() == Link::Stalled);
    cluster::kill(&space.running_pod("ingest-generate"));
    relay.link.send_replace(Link::Up);
    space.apply(&[space.dataset(
        "whole",
        &json!({"sources": sources, "storage": {"url": space.url("other-store")}}),
    )]);
    assert_eq!(
        digest(&space.ready(DATASETS, "sharded")),
        digest(&space.ready(DATASETS, "whole"))
    );
    assert!(space.named("pods", "ingest-generate").len() > 3);
}
