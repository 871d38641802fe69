//! Declared state in, the right model out.

use parapet::store::StorePath;
use serde_json::{Value, json};

use crate::support::{
    RUNTIME, Space, assert_contains, condition, digest,
    load::Detector,
    resources::{
        self, ATTACK, AUGMENTATIONS, DATASETS, DETECTORS, ORDINARY, ROWS, TRAININGS, augmentation,
        detector, endless, training,
    },
    run, text, try_run, until,
};

#[test]
#[ignore = "needs a cluster"]
fn four_resources_in_any_order_give_a_detector_and_a_rebuilt_cluster_retrains_nothing() {
    let space = Space::new("pipeline");
    let apply = |pods: &Value| {
        let augmented = json!({"dataRef": {"kind": "AugmentationJob"}});
        space.apply(&[
            detector("shop", &json!({"mode": "Enforce"})),
            training("shop", &resources::merged(augmented, pods)),
            augmentation("shop", pods),
            space.dataset("shop", &json!({})),
        ]);
    };
    apply(&json!({}));
    let model = digest(&space.ready(TRAININGS, "shop"));
    space.serving(&model);
    let service = Detector::connect(&space);
    assert_eq!(service.verdict(ATTACK)["model"], model);
    assert!(service.blocks(ATTACK) && !service.blocks(ORDINARY));

    for plural in [DATASETS, AUGMENTATIONS, TRAININGS, DETECTORS] {
        let resource = space.ready(plural, "shop");
        assert_eq!(
            resource["metadata"]["generation"], 1,
            "the spec is never written to"
        );
        assert_eq!(
            resource["status"]["conditions"].as_array().unwrap().len(),
            1
        );
    }
    let report = space.get(TRAININGS, "shop")["status"]["summary"]["report"].take();
    let report = RUNTIME
        .block_on(StorePath::open(text(&report)).unwrap().read())
        .unwrap();
    assert!(report.to_ascii_lowercase().starts_with(b"<!doctype html>"));
    let table = space
        .kubectl("get parapet")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    assert_contains(&table, &format!("True Succeeded {ROWS} 60 60"));
    assert_contains(&table, "F1 FPR PROGRESS LEFT");
    assert_contains(&table, "True Available Enforce 1 1");
    space.announced("TrainingJob", "shop", "Succeeded");

    space.kubectl("delete parapet --all --cascade=foreground");
    apply(&json!({"resources": {"limits": {"nvidia.com/gpu": 99}}}));
    space.serving(&model);
    for plural in [DATASETS, AUGMENTATIONS, TRAININGS] {
        assert_eq!(space.get(plural, "shop")["status"]["run"]["reused"], true);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn an_edit_stops_the_run_that_it_supersedes_and_a_revert_is_a_rollback() {
    let space = Space::new("edits");
    let first = space.train();
    space.edit(
        TRAININGS,
        "shop",
        &json!({"resources": {"requests": {"memory": "200Mi"}}}),
    );
    assert_eq!(
        space.ready(TRAININGS, "shop")["status"]["run"],
        first["status"]["run"]
    );

    space.edit(TRAININGS, "shop", &endless());
    let running = space.under_way("shop");
    assert_eq!(condition(&running, "Reconciling")["status"], "True");
    assert_eq!(digest(&running), digest(&first));
    let no_worker = || space.named("pods", "train-build").is_empty();
    space.edit(TRAININGS, "shop", &json!({"suspend": true}));
    space.reason(TRAININGS, "shop", "Suspended");
    until("the suspended worker to end", no_worker);
    space.edit(TRAININGS, "shop", &json!({"suspend": false}));
    space.running_pod("train-build");

    space.edit(
        TRAININGS,
        "shop",
        &json!({"training": first["spec"]["training"]}),
    );
    let reverted = space.ready(TRAININGS, "shop");
    assert_eq!(digest(&reverted), digest(&first));
    assert_eq!(reverted["status"]["run"]["reused"], true);
    assert!(no_worker());
}

#[test]
#[ignore = "needs a cluster"]
fn new_data_flows_downstream_and_a_worse_model_is_never_served() {
    let space = Space::new("gate");
    let first = digest(&space.train());
    space.apply(&[detector("shop", &json!({}))]);
    space.put("traffic.jsonl", resources::traffic(1));
    space.edit(DATASETS, "shop", &json!({"refreshInterval": "10s"}));
    let good = digest(&space.when(TRAININGS, "shop", |job| digest(job) != first));
    space.serving(&good);

    space.put("traffic.jsonl", resources::noise());
    assert_contains(
        &space.reason(TRAININGS, "shop", "GateFailed"),
        "has learned nothing",
    );
    space.edit(DATASETS, "shop", &json!({"refreshInterval": null}));
    space.edit(TRAININGS, "shop", &json!({"gate": {"minF1": 0.99}}));
    assert_contains(
        &space.reason(TRAININGS, "shop", "GateFailed"),
        "is below 0.99",
    );
    let refused = space.get(TRAININGS, "shop");
    assert_eq!(condition(&refused, "Stalled")["status"], "True");
    assert!(refused["status"]["summary"]["f1"].as_f64().unwrap() < 0.99);
    assert_eq!(
        refused["status"]["run"]["reused"], true,
        "a new gate retrains nothing"
    );
    space.serving(&good);
    assert_eq!(Detector::connect(&space).verdict(ATTACK)["model"], good);
}

#[test]
#[ignore = "needs a cluster"]
fn prune_spares_what_only_the_cluster_refers_to() {
    let space = Space::new("prune");
    // Other traffic gives other keys, which no other test's resources name.
    space.put("traffic.jsonl", resources::traffic(2));
    let pinned = space.train()["status"]["artifact"].take();
    let model = json!({"trainingJobRef": null, "url": pinned["url"]});
    space.apply(&[detector(
        "old",
        &json!({"model": model, "storage": {}, "replicas": 0}),
    )]);
    space.edit(
        TRAININGS,
        "shop",
        &json!({"training": {"seed": 1}, "gate": {}}),
    );
    let latest = space.ready(TRAININGS, "shop");
    let prune = format!(
        "parapet prune --store {} --older-than 0s --delete",
        space.url("store")
    );
    assert_eq!(run(&prune), "");

    space.kubectl("delete parapet --all --cascade=foreground");
    let deleted = run(&prune);
    assert_eq!(deleted.lines().count(), 1, "{deleted}");
    assert_contains(&deleted, text(&pinned["url"]));
    Space::artifact(&latest);
}

#[test]
#[ignore = "needs a cluster"]
fn the_longest_names_work() {
    let space = Space::new("names");
    let name = &format!("1.{}", "x".repeat(251));
    space.apply(&[
        space.dataset(name, &json!({})),
        training(name, &json!({"dataRef": {"name": name}})),
        detector(name, &json!({"model": {"trainingJobRef": {"name": name}}})),
    ]);
    let service = space.ready(DETECTORS, name)["status"]["service"].take();
    assert!(space.get("services", text(&service)).is_object());
    space.announced("Dataset", name, "Succeeded");
}

#[test]
#[ignore = "needs a cluster"]
fn argo_cd_tells_the_four_states_apart() {
    let space = Space::new("argo");
    let cases = [
        (json!({}), "Succeeded", "Healthy"),
        (json!({"suspend": true}), "Suspended", "Suspended"),
        (
            json!({"serviceAccountName": "admin"}),
            "ServiceAccountNotAllowed",
            "Degraded",
        ),
        (
            json!({"nodeSelector": {"no": "such"}}),
            "Unschedulable",
            "Progressing",
        ),
    ];
    for (changes, reason, health) in cases {
        let name = &health.to_lowercase();
        space.apply(&[space.dataset(name, &changes)]);
        space.reason(DATASETS, name, reason);
        let mut dataset = space.get(DATASETS, name);
        assert_eq!(argo_health(&dataset), health);
        dataset["metadata"]["generation"] = json!(2);
        assert_eq!(argo_health(&dataset), "Progressing");
    }
}

fn argo_health(resource: &Value) -> String {
    let settings: Value =
        serde_saphyr::from_str(include_str!("../../manifests/argocd/health.yaml")).unwrap();
    let check = text(&settings["data"]["resource.customizations.health.parapet.dev_Dataset"]);
    let program = format!(
        "obj = {}\nio.write((function()\n{check}\nend)().status)",
        lua(resource)
    );
    try_run("lua5.1 -", &program).unwrap()
}

fn lua(value: &Value) -> String {
    let fields: Vec<_> = match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, it)| format!("[{name:?}] = {}", lua(it)))
            .collect(),
        Value::Array(items) => items.iter().map(lua).collect(),
        Value::Null => return "nil".into(),
        plain => return plain.to_string(),
    };
    format!("{{{}}}", fields.join(", "))
}
