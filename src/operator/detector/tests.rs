//! The planner against a cluster that stores what it is given.

use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Observed, planner};
use crate::{
    api::{DetectorDeployment, Reason, State, TrainingJob, Verdict},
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
    fn reconcile(&mut self) -> (Verdict, usize) {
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
        (plan.verdict, writes)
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
    let (verdict, writes) = cluster.reconcile();
    assert_eq!((verdict.reason, writes), (Reason::WaitingForInput, 0));
}

#[test]
fn a_detector_outlives_its_training_job() {
    let mut cluster = Cluster::new();
    cluster.set_model(Some("first"));
    cluster.reconcile();
    cluster.observed.training_jobs.clear();
    let (verdict, writes) = cluster.reconcile();
    assert_eq!((verdict.state, writes), (State::Ready, 0));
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
    let (verdict, writes) = cluster.reconcile();
    assert_eq!((verdict.reason, writes), (Reason::InvalidSpec, 0));
    assert!(verdict.message.starts_with("spec.policy.exclusions[1]"));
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
            let (verdict, writes) = cluster.reconcile();
            prop_assert_eq!(writes, 0);
            prop_assert_eq!(verdict.state == State::Ready, last_good.is_some());
            prop_assert!(last_good.as_ref().is_none_or(|digest| cluster.pins(digest)));
            prop_assert_eq!(cluster.observed.autoscaler.is_some(), autoscaled && last_good.is_some());
        }
    }
}
