//! What the API server accepts and refuses.

use serde_json::{Value, json};

use crate::support::{
    Space, assert_contains,
    resources::{augmentation, detector, training},
    try_run,
};

/// Resources with one mistake each, and a part of the message that it must bring.
fn mistakes(space: &Space) -> Vec<(Value, &'static str)> {
    let data = |changes: Value| space.dataset("shop", &changes);
    let train = |changes: Value| training("shop", &changes);
    let serve = |changes: Value| detector("shop", &changes);
    vec![
        (data(json!({"sources": []})), "spec.sources"),
        (data(json!({"storage": null})), "spec.storage"),
        (
            data(json!({"storage": {"url": "models"}})),
            "use s3://BUCKET/PATH",
        ),
        (
            data(json!({"storage": {"endpoint": "http://key:secret@minio"}})),
            "put credentials in secretRef",
        ),
        (
            data(json!({"sources": [{"url": "ftp://host/file"}]})),
            "builtin:sample",
        ),
        (
            data(json!({"sources": [{"url": "a", "label": "good"}]})),
            "malicious",
        ),
        (
            data(json!({"sources": [{"url": "../a", "volumeClaim": {"name": "logs"}}]})),
            "a path inside the volume",
        ),
        (data(json!({"refreshInterval": "daily"})), "such as 24h"),
        (data(json!({"split": {"test": 0.9}})), "spec.split.test"),
        (augmentation("shop", &json!({"shards": 0})), "spec.shards"),
        (
            train(json!({"gate": {"minF1": 97}})),
            "such as 0.97 for 97%",
        ),
        (train(json!({"training": {"epoch": 3}})), "unknown field"),
        (
            train(json!({"training": {"epochs": "3"}})),
            "spec.training.epochs",
        ),
        (
            train(json!({"training": {"seed": 5_000_000_000_u64}})),
            "spec.training.seed",
        ),
        (train(json!({"model": {"preset": "Large"}})), "Paper"),
        (
            train(json!({"resources": {"requests": {"nvidia.com/gpu": 1}}})),
            "ask for a GPU under limits",
        ),
        (
            train(json!({"resources": {"limits": {"memory": "2 GB"}}})),
            "spec.resources.limits.memory",
        ),
        (
            serve(json!({"model": {"url": "s3://a/b"}, "storage": {}})),
            "either trainingJobRef or url",
        ),
        (
            serve(json!({"model": {"trainingJobRef": null, "url": "s3://a/b"}})),
            "say in spec.storage",
        ),
        (
            serve(json!({"policy": {"exclusions": [{"path": "/teams/{id}"}]}})),
            "with * for a segment that varies",
        ),
        (
            serve(json!({"policy": {"exclusions": [{"path": "/:id"}]}})),
            "with * for a segment that varies",
        ),
        (
            serve(json!({"policy": {"exclusions": [{"path": "/", "parameter": "a=1"}]}})),
            "one name without a value",
        ),
        (
            serve(json!({"policy": {"exclusions": [{"path": "/", "host": "http://a"}]}})),
            "without a scheme",
        ),
        (
            serve(json!({"autoscaling": {"minReplicas": 3, "maxReplicas": 2}})),
            "raise maxReplicas",
        ),
        (serve(json!({"replicas": -1})), "spec.replicas"),
    ]
}

/// Resources that ask for a privileged pod or for another namespace.
fn overreach() -> Vec<(Value, &'static str)> {
    let train = |changes: Value| training("shop", &changes);
    let far_term = json!({"topologyKey": "zone", "namespaces": ["other"]});
    vec![
        (
            train(json!({"securityContext": {"privileged": true}})),
            "unknown field",
        ),
        (train(json!({"image": "mine"})), "unknown field"),
        (
            train(json!({"priorityClassName": "system-node-critical"})),
            "a priority class of your own",
        ),
        (
            train(
                json!({"annotations": {"container.apparmor.security.beta.kubernetes.io/parapet": "unconfined"}}),
            ),
            "AppArmor",
        ),
        (
            train(json!({"dataRef": {"namespace": "other"}})),
            "unknown field",
        ),
        (
            train(json!({"dataRef": {"name": "other/shop"}})),
            "in this namespace",
        ),
        (
            train(
                json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [far_term]}}}),
            ),
            "unknown field",
        ),
    ]
}

#[test]
#[ignore = "needs a cluster"]
fn the_cluster_and_run_refuse_the_same_mistakes() {
    let space = Space::new("mistakes");
    let apply = format!("kubectl -n {} create --dry-run=server -f -", space.name);
    for (resource, advice) in [mistakes(&space), overreach()].concat() {
        for command in [&apply, "parapet run -f -"] {
            let refusal = try_run(command, &resource.to_string()).expect_err(&resource.to_string());
            assert_contains(&refusal, advice);
        }
    }
}

#[test]
#[ignore = "needs a cluster"]
fn the_examples_are_accepted_and_their_fields_explained() {
    let space = Space::new("examples");
    space.kubectl("apply --dry-run=server -f manifests/examples -f manifests/quickstart.yaml");
    assert_contains(
        &space.kubectl("explain trainingjob.spec.gate.minF1"),
        "The lowest F1",
    );
}
