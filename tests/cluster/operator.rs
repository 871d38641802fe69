//! The operator's own rights and restraint.

use serde_json::{Value, json};

use crate::support::{
    Space, assert_contains,
    cluster::{self, SYSTEM},
    digest, eventually, name,
    resources::{AUGMENTATIONS, DATASETS, DETECTORS, TRAININGS, augmentation, detector, training},
    try_run, until,
};

#[test]
#[ignore = "needs a cluster"]
fn the_operator_has_no_secrets_and_users_have_view_and_edit_roles() {
    let space = Space::new("roles");
    let may = |user: &str, action: &str| {
        try_run(
            &format!("kubectl -n {} auth can-i --as {user} {action}", space.name),
            "",
        )
        .is_ok()
    };
    let operator = &format!("system:serviceaccount:{SYSTEM}:parapet-operator");
    assert!(may(operator, "create jobs"));
    for action in [
        "get secrets",
        "list secrets",
        "watch secrets",
        "create pods",
        "get pods --subresource log",
        "patch datasets",
        "create rolebindings",
    ] {
        assert!(!may(operator, action), "{action}");
    }
    space.kubectl("create rolebinding viewer --clusterrole view --user viewer");
    space.kubectl("create rolebinding editor --clusterrole edit --user editor");
    until("the roles to aggregate", || {
        may("viewer", "list trainingjobs") && may("editor", "create trainingjobs")
    });
    assert!(may(
        "editor",
        "update detectordeployments --subresource scale"
    ));
    assert!(!may("viewer", "create trainingjobs"));
    assert!(!may("editor", "update trainingjobs --subresource status"));

    space.apply(&[space.dataset("shop", &json!({"serviceAccountName": "admin"}))]);
    assert_contains(
        &space.reason(DATASETS, "shop", "ServiceAccountNotAllowed"),
        "allowedServiceAccounts",
    );
    assert_eq!(space.list("jobs"), [Value::Null; 0]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_strangers_object_is_left_alone_and_an_undecodable_resource_stops_nothing() {
    let space = Space::new("strangers");
    space.apply(&[space.dataset("future", &json!({"suspend": true}))]);
    space.reason(DATASETS, "future", "Suspended");
    let run = json!({"id": "", "repeats": 0, "failures": 0, "job": "", "reused": false, "step": "Teleport"});
    space.kubectl(&format!(
        "patch dataset future --subresource status --type merge -p {}",
        json!({"status": {"run": run}})
    ));
    assert_contains(&space.reason(DATASETS, "future", "InvalidSpec"), "Teleport");

    space.kubectl("create service clusterip shop --tcp 80");
    let stranger = space.get("services", "shop");
    let model = json!({"trainingJobRef": null, "url": space.url("model")});
    space.apply(&[detector(
        "shop",
        &json!({"model": model, "storage": {}, "replicas": 0}),
    )]);
    assert_contains(
        &space.reason(DETECTORS, "shop", "NameTaken"),
        "Service shop exists",
    );
    assert_eq!(space.get("services", "shop"), stranger);
    space.kubectl("delete service shop");
    space.ready(DETECTORS, "shop");
    space.settle();
}

/// Kills the leader and waits for the next. Deleting the pod spares the kubelet's back-off.
fn kill_leader() {
    let leader = cluster::leader();
    cluster::kill(&leader);
    cluster::remove(&leader);
    assert_ne!(name(&cluster::leader()), name(&leader));
}

#[test]
#[ignore = "needs a cluster"]
fn a_leader_killed_in_each_phase_repeats_nothing_and_at_rest_writes_nothing() {
    let space = Space::new("failover");
    space.apply(&[
        space.dataset("shop", &json!({})),
        augmentation("shop", &json!({})),
        training("shop", &json!({"dataRef": {"kind": "AugmentationJob"}})),
        detector("shop", &json!({})),
    ]);
    for (plural, part) in [
        ("jobs", "ingest"),
        ("jobs", "augment-build"),
        ("jobs", "train-build"),
        ("deployments", "shop"),
    ] {
        eventually(part, || space.named(plural, part).pop());
        kill_leader();
    }
    space.serving(&digest(&space.ready(TRAININGS, "shop")));
    assert_eq!((space.list("jobs").len(), space.list("pods").len()), (6, 7));

    space.announced("DetectorDeployment", "shop", "Available");
    space.when("poddisruptionbudgets", "shop", |budget| {
        budget["status"]["currentHealthy"] == 1
    });
    let everything = || {
        let kinds = [
            DATASETS,
            AUGMENTATIONS,
            TRAININGS,
            DETECTORS,
            "jobs",
            "deployments",
            "services",
            "poddisruptionbudgets",
        ];
        let mut events = space.list("events");
        events.retain(|event| {
            event["reportingComponent"] == "parapet.dev/operator" && name(event).starts_with("shop")
        });
        assert_ne!(events, [] as [serde_json::Value; 0]);
        (kinds.map(|plural| space.list(plural)), events)
    };
    let before = everything();
    let leader = cluster::leader();
    crate::support::run(&format!("kubectl -n {SYSTEM} delete pod {}", name(&leader)));
    space.settle();
    assert_eq!(everything(), before);
    let metrics = cluster::metrics(&cluster::leader()).unwrap();
    assert!(cluster::total(&metrics, "parapet_operator_reconciles_total") >= 4.0);
}
