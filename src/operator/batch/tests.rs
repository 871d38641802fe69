//! The planner against a cluster in miniature.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{
    observe::{Input, Observed},
    outcome, planner,
};
use crate::{
    api::{Readiness, Reason, State, TASK_VARIABLE, TrainingJob},
    operator::fixtures::{config, decode, output, resource, seeded},
};

struct Cluster {
    training: TrainingJob,
    observed: Observed,
    /// Every Job that the planner has made.
    created: Vec<Value>,
}

impl Cluster {
    fn new() -> Self {
        let training = resource(&json!({"dataRef": {"name": "shop"}}));
        let mut cluster = Self {
            training,
            observed: Observed::default(),
            created: Vec::new(),
        };
        cluster.set_input("data", true);
        cluster
    }

    fn set_input(&mut self, digest: &str, is_ready: bool) {
        let artifact = Some(decode(output(digest)));
        self.observed.input = Some(Input {
            artifact,
            is_ready,
            stalled_by: None,
        });
    }

    /// Reconciles until a plan changes nothing.
    fn settle(&mut self) -> Readiness {
        for _ in 0..10 {
            let plan = planner::plan(&self.training, &self.observed, &config());
            let is_still = plan.changes.create.is_none()
                && plan.changes.delete.is_empty()
                && self.training.status.as_ref() == Some(&plan.status);
            if is_still {
                return plan.readiness;
            }
            self.training.status = Some(plan.status);
            for deletion in plan.changes.delete {
                self.observed
                    .jobs
                    .retain(|job| job.name_any() != deletion.name);
            }
            if let Some(mut job) = plan.changes.create {
                assert!(self.unfinished().is_none(), "two Jobs at once");
                job.object["metadata"]["uid"] = self.created.len().to_string().into();
                self.observed
                    .jobs
                    .push(Arc::new(decode(job.object.clone())));
                self.created.push(job.object);
            }
        }
        panic!("the planner never comes to rest");
    }

    fn unfinished(&mut self) -> Option<&mut Arc<Job>> {
        self.observed
            .jobs
            .iter_mut()
            .find(|job| outcome::ending(job).is_none())
    }

    /// Ends the unfinished Job, if there is one, with a pod that leaves `outcome`.
    fn end_job(&mut self, outcome: &Value) {
        let Some(job) = self.unfinished() else { return };
        let failed = outcome.get("failure").is_some();
        let (condition, phase) = if failed {
            ("Failed", "Failed")
        } else {
            ("Complete", "Succeeded")
        };
        Arc::make_mut(job).status = Some(decode(
            json!({"conditions": [{"type": condition, "status": "True"}]}),
        ));
        let state = json!({"terminated": {"exitCode": 0, "message": outcome.to_string()}});
        let pod = json!({
            "metadata": {"ownerReferences": [{"uid": job.uid(), "controller": true}]},
            "status": {"phase": phase, "containerStatuses": [{"name": "parapet", "state": state}]},
        });
        self.observed.pods.push(Arc::new(decode(pod)));
    }

    /// Lets the unfinished Job do as a worker would with an empty store.
    fn work(&mut self) {
        let Some(job) = self.unfinished() else { return };
        let container = &json!(**job)["spec"]["template"]["spec"]["containers"][0];
        if container["args"][1] == "lookup" {
            return self.end_job(&json!({}));
        }
        assert_eq!(container["env"][0]["name"], TASK_VARIABLE);
        let task: Value = container["env"][0]["value"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        let work = &task["work"]["train"];
        let digest = format!(
            "{}-{}",
            work["data"]["digest"].as_str().unwrap(),
            work["training"]["seed"]
        );
        let summary = json!(crate::api::TrainingSummary::default());
        self.end_job(&json!({"artifact": {"url": "s3://m", "digest": digest}, "summary": summary}));
    }

    fn finish(&mut self) -> Readiness {
        for _ in 0..4 {
            self.settle();
            self.work();
        }
        self.settle()
    }

    fn fail(&mut self, reason: Reason) -> Readiness {
        self.settle();
        self.end_job(&json!({"failure": {"reason": reason, "message": "it broke"}}));
        self.settle()
    }

    fn wait(&mut self, seconds: u64) {
        self.observed.now += Duration::from_secs(seconds);
    }

    fn set_memory(&mut self, mebibytes: u8) {
        let limits = json!({"limits": {"memory": format!("{mebibytes}Mi")}});
        self.training.spec.job.pod.resources = decode(limits);
    }

    fn model(&self) -> &str {
        &self
            .training
            .status
            .as_ref()
            .unwrap()
            .artifact
            .as_ref()
            .unwrap()
            .reference
            .digest
    }
}

#[test]
fn a_finished_run_outlasts_new_resources_and_the_deletion_of_its_jobs() {
    let mut cluster = Cluster::new();
    assert_eq!(cluster.finish().state, State::Ready);
    cluster.set_memory(200);
    cluster.observed.jobs.clear();
    assert_eq!(cluster.settle().state, State::Ready);
    assert_eq!(cluster.created.len(), 2);
}

#[test]
fn only_the_build_step_asks_for_the_gpu_and_joins_the_queue() {
    let mut cluster = Cluster::new();
    cluster.training.spec.job.pod.resources = decode(json!({"limits": {"nvidia.com/gpu": 1}}));
    cluster
        .training
        .labels_mut()
        .insert("kueue.x-k8s.io/queue-name".into(), "gpus".into());
    cluster.finish();
    let traits = |job: &Value| {
        let pod = &job["spec"]["template"]["spec"];
        let container = &pod["containers"][0];
        json!([
            container["image"],
            container["resources"]["limits"]["nvidia.com/gpu"],
            pod["tolerations"][0]["key"],
            job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"],
        ])
    };
    assert_eq!(
        traits(&cluster.created[0]),
        json!(["parapet:cpu", null, null, null])
    );
    assert_eq!(
        traits(&cluster.created[1]),
        json!(["parapet:cpu-cuda", "1", "nvidia.com/gpu", "gpus"])
    );
}

#[test]
fn nothing_starts_on_an_input_that_is_about_to_change() {
    let mut cluster = Cluster::new();
    cluster.set_input("old", false);
    assert_eq!(cluster.settle().reason, Reason::WaitingForInput);
    assert_eq!(cluster.created, [] as [serde_json::Value; 0]);
}

#[test]
fn a_permanent_failure_stands_until_something_is_changed() {
    let mut cluster = Cluster::new();
    assert_eq!(cluster.fail(Reason::InvalidData).state, State::Stalled);
    cluster.wait(100_000);
    cluster.observed.jobs.clear();
    assert_eq!(cluster.settle().reason, Reason::InvalidData);
    assert_eq!(cluster.created.len(), 1);
    cluster
        .training
        .annotations_mut()
        .insert("parapet.dev/rerun".into(), "1".into());
    assert_eq!(cluster.finish().state, State::Ready);
}

#[test]
fn a_failure_outside_the_spec_is_retried_ever_more_slowly() {
    let mut cluster = Cluster::new();
    for delay in [20, 40, 80, 160, 320, 600, 600] {
        cluster.fail(Reason::AccessDenied);
        cluster.wait(delay - 1);
        assert_eq!(cluster.settle().reason, Reason::AccessDenied);
        cluster.wait(1);
        assert_eq!(cluster.settle().reason, Reason::Pending);
    }
}

#[test]
fn a_variable_reference_in_the_spec_is_not_expanded() {
    let mut cluster = Cluster::new();
    cluster.set_input("$(AWS_SECRET_ACCESS_KEY)", true);
    cluster.settle();
    let task = cluster.created[0]["spec"]["template"]["spec"]["containers"][0]["env"].to_string();
    assert_eq!(task.matches("$$(").count(), task.matches("(AWS_").count());
}

#[derive(Clone, Debug)]
enum Happening {
    Seed(u32),
    Memory(u8),
    Data(u8, bool),
    Suspend(bool),
    Work,
    Outage,
    JobsDeleted,
    PodsDeleted,
    Wait(u64),
}

fn happening() -> impl Strategy<Value = Happening> {
    prop_oneof![
        1 => (0..3_u32).prop_map(Happening::Seed),
        1 => (100..103_u8).prop_map(Happening::Memory),
        1 => (0..3_u8, any::<bool>()).prop_map(|(data, ready)| Happening::Data(data, ready)),
        1 => any::<bool>().prop_map(Happening::Suspend),
        5 => Just(Happening::Work),
        1 => Just(Happening::Outage),
        1 => Just(Happening::JobsDeleted),
        1 => Just(Happening::PodsDeleted),
        1 => (0..100_u64).prop_map(Happening::Wait),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    /// The flag says whether the operator was up to see the happening.
    #[test]
    fn whatever_happens_ready_means_the_model_of_the_present_spec(
        history in prop::collection::vec((happening(), prop::bool::weighted(0.7)), 0..30),
    ) {
        let mut cluster = Cluster::new();
        let mut data = "data".to_owned();
        for (happening, seen) in history {
            match happening {
                Happening::Seed(seed) => cluster.training.spec.training.seed = seed,
                Happening::Memory(size) => cluster.set_memory(size),
                Happening::Data(version, ready) => {
                    data = format!("data{version}");
                    cluster.set_input(&data, ready);
                }
                Happening::Suspend(suspend) => cluster.training.spec.job.suspend = suspend,
                Happening::Work => cluster.work(),
                Happening::Outage => cluster.end_job(
                    &json!({"failure": {"reason": "StorageUnavailable", "message": "down"}}),
                ),
                Happening::JobsDeleted => cluster.observed.jobs.clear(),
                Happening::PodsDeleted => cluster.observed.pods.clear(),
                Happening::Wait(seconds) => cluster.wait(seconds),
            }
            if !seen {
                continue;
            }
            if cluster.settle().state == State::Ready {
                let seed = cluster.training.spec.training.seed;
                prop_assert_eq!(cluster.model(), format!("{data}-{seed}"));
            }
            prop_assert!(!cluster.training.spec.job.suspend || cluster.unfinished().is_none());
        }
        cluster.training.spec.job.suspend = false;
        cluster.set_input(&data, true);
        cluster.settle();
        cluster.wait(600);
        prop_assert_eq!(cluster.finish().state, State::Ready);
        let seed = cluster.training.spec.training.seed;
        prop_assert_eq!(cluster.model(), format!("{data}-{seed}"));
    }
}
