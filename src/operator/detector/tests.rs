//! The planner against a cluster that stores what it is given.

use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Observed, children::MODEL, planner};
use crate::{
    api::{DetectorDeployment, Readiness, Reason, State, TrainingJob},
    operator::fixtures::{config, decode, output, resource, seeded},
};

struct Cluster {
    detector: DetectorDeployment,
    observed: Observed,
}

impl Cluster {
    fn new() -> Self {
        let detector = resource(&json!({"model": {"trainingJobRef": {"name": "shop"}}}));
        Self {
            detector,
            observed: Observed::default(),
        }
    }

    fn set_model(&mut self, digest: Option<&str>) {
        let mut job: TrainingJob = resource(&json!({"dataRef": {"name": "shop"}}));
        job.status = Some(decode(json!({"artifact": digest.map(output)})));
        self.observed.training_jobs = vec![job];
    }

    /// Reconciles once, and returns the verdict and the number of writes to children.
    fn reconcile(&mut self) -> (Readiness, usize) {
        let plan = planner::plan(&self.detector, &self.observed, &config());
        let writes = plan.changes.apply.len() + plan.changes.delete.len();
        self.detector.status = Some(plan.status);
        if !plan.changes.delete.is_empty() {
            self.observed.autoscaler = None;
        }
        for mut object in plan.changes.apply.into_iter().map(|child| child.object) {
            match object["kind"].as_str().unwrap() {
                "Service" => self.observed.service = Some(Arc::new(decode(object))),
                "PodDisruptionBudget" => self.observed.budget = Some(Arc::new(decode(object))),
                "Deployment" => {
                    let all = object["spec"]["replicas"].clone();
                    object["status"] =
                        json!({"replicas": all, "updatedReplicas": all, "availableReplicas": all});
                    self.observed.deployment = Some(Arc::new(decode(object)));
                }
                _ => self.observed.autoscaler = Some(Arc::new(decode(object))),
            }
        }
        (plan.readiness, writes)
    }

    fn container(&self) -> Value {
        let deployment = json!(self.observed.deployment.as_deref());
        deployment["spec"]["template"]["spec"]["containers"][0].clone()
    }

    fn pins(&self, digest: &str) -> bool {
        let pin = json!(format!("--model-digest={digest}"));
        self.container()["args"]
            .as_array()
            .is_some_and(|arguments| arguments.contains(&pin))
    }
}

#[test]
fn nothing_is_deployed_until_a_model_has_passed() {
    let mut cluster = Cluster::new();
    assert_eq!(cluster.reconcile().0.reason, Reason::ReferenceNotFound);
    cluster.set_model(None);
    let (readiness, writes) = cluster.reconcile();
    assert_eq!((readiness.reason, writes), (Reason::WaitingForInput, 0));
}

#[test]
fn a_detector_outlives_its_training_job() {
    let mut cluster = Cluster::new();
    cluster.set_model(Some("first"));
    cluster.reconcile();
    cluster.observed.training_jobs.clear();
    let (readiness, writes) = cluster.reconcile();
    assert_eq!((readiness.state, writes), (State::Ready, 0));
}

#[test]
fn keys_of_its_own_replace_the_inherited_ones() {
    let mut cluster = Cluster::new();
    cluster.set_model(Some("first"));
    cluster.detector.spec.storage = Some(decode(json!({"secretRef": {"name": "read-only"}})));
    cluster.reconcile();
    let secrets = json!([{"prefix": "", "secretRef": {"name": "read-only"}}]);
    assert_eq!(cluster.container()["envFrom"], secrets);
}

#[test]
fn suspension_holds_back_a_new_model() {
    let mut cluster = Cluster::new();
    cluster.set_model(Some("first"));
    cluster.reconcile();
    cluster.detector.spec.suspend = true;
    cluster.set_model(Some("second"));
    assert_eq!(cluster.reconcile().0.state, State::Suspended);
    assert!(cluster.pins("first"));
}

#[test]
fn a_stored_exclusion_that_can_never_match_is_named_and_the_pods_stay() {
    let mut cluster = Cluster::new();
    cluster.set_model(Some("first"));
    cluster.reconcile();
    cluster.detector.spec.policy.exclusions =
        decode(json!([{"path": "/a"}, {"path": "/teams/{id}"}]));
    let (readiness, writes) = cluster.reconcile();
    assert_eq!((readiness.reason, writes), (Reason::InvalidSpec, 0));
    assert!(readiness.message.starts_with("spec.policy.exclusions[1]"));
}

impl Cluster {
    /// Serving `first`, with `second` in shadow for 100 requests and a minute.
    fn staging() -> Self {
        let mut cluster = Self::new();
        cluster.detector.spec.rollout = Some(decode(
            json!({"minRequests": 100, "minDuration": "1m", "maxNewlyBlocked": 0.05}),
        ));
        for digest in ["first", "second"] {
            cluster.set_model(Some(digest));
            cluster.reconcile();
        }
        cluster
    }

    /// Lets time pass, in which each pod's process has come to so many requests and newly blocked ones.
    fn report(&mut self, seconds: u64, pods: &[(&str, &str, u64, u64)]) -> Readiness {
        self.observed.now += std::time::Duration::from_secs(seconds);
        let reports = pods.iter().map(|&(pod, process, requests, blocked)| {
            (
                pod.into(),
                Some(decode(
                    json!({"process": process, "requests": requests, "newlyBlocked": blocked}),
                )),
            )
        });
        self.observed.reports = reports.collect();
        self.reconcile();
        // As after a restart, the operator knows only what the status holds.
        self.detector = decode(json!(self.detector));
        self.reconcile().0
    }

    fn status(&self) -> Value {
        json!(self.detector.status)
    }
}

#[test]
fn a_new_model_is_promoted_after_enough_requests_and_time_however_pods_come_and_go() {
    let mut cluster = Cluster::staging();
    assert_eq!(cluster.report(3600, &[]).reason, Reason::Shadowing);
    cluster.report(5, &[("a", "1", 40, 1), ("b", "1", 20, 0)]);
    cluster.report(5, &[("a", "2", 10, 0)]);
    cluster.report(5, &[("a", "2", 15, 0), ("c", "1", 25, 1)]);
    let rollout = cluster.status()["rollout"].take();
    assert_eq!(
        (&rollout["requests"], &rollout["newlyBlocked"]),
        (&json!(100), &json!(2))
    );
    assert!(
        cluster.pins("first"),
        "the hour without pods does not count"
    );
    assert_eq!(cluster.report(50, &[]).reason, Reason::Available);
    assert!(cluster.pins("second") && cluster.status()["shadow"].is_null());
}

#[test]
fn a_model_that_would_block_too_much_is_held_until_it_is_approved() {
    let mut cluster = Cluster::staging();
    cluster.report(5, &[("a", "1", 100, 6)]);
    let held = cluster.report(60, &[("a", "1", 100, 6)]);
    assert_eq!(
        (held.state, held.reason),
        (State::Stalled, Reason::RolloutHeld)
    );
    assert!(held.message.contains("newly block 6 of 100"));
    for (approved, served) in [("another", "first"), ("second", "second")] {
        cluster.detector.metadata.annotations = decode(json!({"parapet.dev/approve": approved}));
        cluster.report(60, &[("a", "1", 100_000, 6)]);
        assert!(cluster.pins(served));
    }
}

#[test]
fn a_newer_candidate_starts_from_nothing_and_outlives_its_training_job() {
    let mut cluster = Cluster::staging();
    cluster.report(5, &[("a", "1", 99, 0)]);
    cluster.set_model(Some("third"));
    cluster.report(60, &[]);
    cluster.observed.training_jobs.clear();
    cluster.report(60, &[("b", "1", 1, 0)]);
    let rollout = cluster.status()["rollout"].take();
    assert_eq!(
        (&rollout["candidate"], &rollout["requests"]),
        (&json!("third"), &json!(1))
    );
}

#[test]
fn one_edit_goes_back_at_once_and_undoing_it_goes_through_the_rollout() {
    let mut cluster = Cluster::staging();
    cluster.detector.spec.rollback = true;
    assert_eq!(cluster.report(1, &[]).reason, Reason::InvalidSpec);
    cluster.detector.spec.rollback = false;
    cluster.report(1, &[]);
    cluster.report(1, &[("a", "1", 100, 0)]);
    cluster.report(60, &[]);
    assert!(cluster.pins("second"));
    cluster.detector.spec.rollback = true;
    cluster.report(1, &[]);
    assert!(cluster.pins("first"));
    cluster.detector.spec.rollback = false;
    assert_eq!(cluster.report(1, &[]).reason, Reason::Shadowing);
}

#[test]
fn after_an_upgrade_the_old_image_supplies_the_old_general_model() {
    let mut cluster = Cluster::new();
    cluster.detector = resource(&json!({"model": {"url": "builtin"}, "rollout": {}}));
    cluster.detector.status = Some(decode(
        json!({"model": {"url": "builtin", "digest": "old", "image": "parapet:old"}}),
    ));
    assert_eq!(cluster.report(1, &[]).reason, Reason::Shadowing);
    assert_eq!(
        cluster.status()["shadow"]["digest"],
        crate::model::builtin().digest
    );
    let export =
        json!(cluster.observed.deployment.as_deref())["spec"]["template"]["spec"]["initContainers"]
            [0]
        .take();
    let folder = json!(format!("--model={}", export["args"][1].as_str().unwrap()));
    assert!(export["image"] == "parapet:old" && cluster.pins("old"));
    assert!(
        cluster.container()["args"]
            .as_array()
            .unwrap()
            .contains(&folder)
    );
}

#[test]
fn running_pods_are_told_of_monitor_even_while_the_spec_cannot_be_applied() {
    let mut cluster = Cluster::new();
    cluster.detector.spec.policy.exclusions = decode(json!([{"path": "/{id}"}]));
    let pod = |name, annotations| {
        Arc::new(decode(
            json!({"metadata": {"name": name, "annotations": annotations}}),
        ))
    };
    cluster.observed.pods = vec![
        pod("blocking", json!({"parapet.dev/mode": "Enforce"})),
        pod(
            "told",
            json!({"parapet.dev/mode": "Enforce", "parapet.dev/monitor": "true"}),
        ),
        pod("watching", json!({"parapet.dev/mode": "Monitor"})),
    ];
    for (mode, pod, value) in [
        ("Monitor", "blocking", Some("true")),
        ("Enforce", "told", None),
    ] {
        cluster.detector.spec.mode = decode(json!(mode));
        let told = planner::plan(&cluster.detector, &cluster.observed, &config())
            .changes
            .annotate;
        assert!(matches!(&told[..], [only] if only.pod == pod && only.value.as_deref() == value));
    }
}

#[test]
fn a_candidate_waits_for_its_last_request_and_may_reach_its_bound() {
    let mut cluster = Cluster::staging();
    let plan = planner::plan(&cluster.detector, &cluster.observed, &config());
    assert!(plan.recheck.is_some(), "no event tells of new counts");
    cluster.report(5, &[("a", "1", 50, 5)]);
    assert_eq!(
        cluster.report(60, &[("a", "1", 99, 5)]).reason,
        Reason::Shadowing
    );
    cluster.report(5, &[("a", "1", 100, 5)]);
    assert!(cluster.pins("second"));
}

#[test]
fn a_status_changes_only_with_the_counts_and_forgets_pods_that_are_gone() {
    let mut cluster = Cluster::staging();
    cluster.report(5, &[("a", "1", 10, 0)]);
    let before = cluster.status();
    cluster.report(5, &[("a", "1", 10, 0)]);
    assert_eq!(cluster.status(), before);
    cluster.report(5, &[]);
    assert!(cluster.status()["rollout"]["pods"].is_null());
}

#[test]
fn a_model_that_would_pass_too_much_is_held_until_the_bound_is_loosened() {
    let mut cluster = Cluster::staging();
    let mut report = |seconds, requests, passed| {
        cluster.observed.now += std::time::Duration::from_secs(seconds);
        let report = json!({"process": "1", "requests": requests, "newlyPassed": passed});
        cluster.observed.reports = [("a".into(), Some(decode(report)))].into();
        cluster.reconcile().0
    };
    report(5, 50, 1);
    assert!(report(60, 100, 2).message.contains("newly pass 2 of 100"));
    let rollout = cluster.detector.spec.rollout.as_mut().unwrap();
    (rollout.max_newly_passed, rollout.min_requests) = (0.02, 1000);
    cluster.reconcile();
    assert!(
        cluster.pins("second"),
        "held counts could never reach a new minimum"
    );
}

#[test]
fn naming_the_previous_model_needs_no_trial() {
    let mut cluster = Cluster::staging();
    cluster.detector.metadata.annotations = decode(json!({"parapet.dev/approve": "second\n"}));
    cluster.report(1, &[]);
    assert!(cluster.pins("second"));
    cluster.set_model(Some("first"));
    assert_eq!(cluster.report(1, &[]).reason, Reason::Available);
    assert!(cluster.pins("first"));
}

#[test]
fn only_a_model_that_never_came_up_is_replaced_without_a_trial() {
    let ready = json!({
        "metadata": {"annotations": {MODEL: "first"}},
        "status": {"containerStatuses": [{"name": "parapet", "ready": true}]},
    });
    for (reason, pods, is_staging, served) in [
        ("ModelNotLoaded", vec![], false, "third"),
        (
            "ModelNotLoaded",
            vec![Arc::new(decode(ready))],
            false,
            "first",
        ),
        ("ModelNotLoaded", vec![], true, "first"),
        ("InvalidSpec", vec![], false, "first"),
    ] {
        let mut cluster = Cluster::staging();
        let status = cluster.detector.status.as_mut().unwrap();
        status.rollout.take_if(|_| !is_staging);
        status.health.conditions = decode(json!([{
            "type": "Stalled", "status": "True", "reason": reason, "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }]));
        cluster.observed.pods = pods;
        cluster.set_model(Some("third"));
        cluster.reconcile();
        assert!(cluster.pins(served), "{reason}, {is_staging}");
        assert!(cluster.status()["previousModel"].is_null());
    }
}

#[test]
fn a_general_model_is_forgotten_only_if_its_tag_now_holds_another() {
    let current = crate::model::builtin().digest.as_str();
    for (previous, is_kept) in [("old", false), (current, true)] {
        let mut cluster = Cluster::new();
        cluster.set_model(Some("first"));
        cluster.reconcile();
        cluster.detector.status.as_mut().unwrap().previous_model = Some(decode(
            json!({"url": "builtin", "digest": previous, "image": config().image}),
        ));
        cluster.reconcile();
        assert_eq!(cluster.status()["previousModel"].is_object(), is_kept);
    }
}

#[test]
fn a_shadow_that_was_asked_for_never_takes_over_from_a_deleted_job() {
    let mut cluster = Cluster::staging();
    cluster.detector.spec.rollout = None;
    cluster.detector.status.as_mut().unwrap().rollout = None;
    cluster.observed.training_jobs.clear();
    cluster.reconcile();
    assert!(cluster.pins("first"));
}

#[test]
fn a_mistake_in_the_spec_is_told_before_a_missing_model() {
    let mut cluster = Cluster::new();
    cluster.detector.spec.policy.exclusions = decode(json!([{"path": "/{id}"}]));
    assert_eq!(cluster.reconcile().0.reason, Reason::InvalidSpec);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn one_reconcile_brings_any_edit_to_rest_on_the_last_good_model(
        edits in prop::collection::vec((prop::option::of("[a-c]"), 0..4_i32, any::<bool>()), 1..10),
    ) {
        let mut cluster = Cluster::new();
        let mut last_good = None;
        for (model, replicas, autoscaled) in edits {
            cluster.set_model(model.as_deref());
            cluster.detector.spec.replicas = replicas;
            cluster.detector.spec.autoscaling = autoscaled.then(|| decode(json!({"maxReplicas": 5})));
            last_good = model.or(last_good);
            cluster.reconcile();
            let (readiness, writes) = cluster.reconcile();
            prop_assert_eq!(writes, 0);
            prop_assert_eq!(readiness.state == State::Ready, last_good.is_some());
            prop_assert!(last_good.as_ref().is_none_or(|digest| cluster.pins(digest)));
            prop_assert_eq!(cluster.observed.autoscaler.is_some(), autoscaled && last_good.is_some());
        }
    }
}
