//! The Job that does one step of a run.

use k8s_openapi::{api::batch::v1::Job, apimachinery::pkg::api::resource::Quantity};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{
    api::{
        Batch, EXIT_FAILED, EXIT_INTERRUPTED, GPU, PROGRESS_PORT, PodSettings, Run, Step,
        TASK_VARIABLE, Task,
    },
    operator::{
        Config,
        child::{Child, Marks},
        names,
        pod::{self, CONTAINER, Pod},
    },
};

/// The label with the [`run_label`] of a Job.
pub const RUN: &str = "parapet.dev/run";
/// Leaves room in a host name for the stage, the step, a fingerprint and a shard's index.
const NAME_LENGTH: usize = 28;
const KUEUE_PREFIX: &str = "kueue.x-k8s.io/";
const DEFAULT_BACKOFF_LIMIT: u32 = 3;
/// Time to finish a training step and upload the checkpoint.
const GRACE_SECONDS: u32 = 60;

/// An ordinary sidecar never ends, so neither would the Job. Workers stay out of the mesh; if the
/// user's labels or annotations let them in, the proxy is asked to be a native sidecar.
const MESH_LABELS: [(&str, &str); 1] = [("sidecar.istio.io/inject", "false")];
const MESH_ANNOTATIONS: [(&str, &str); 3] = [
    ("linkerd.io/inject", "disabled"),
    ("sidecar.istio.io/nativeSidecar", "true"),
    ("config.beta.linkerd.io/proxy-enable-native-sidecar", "true"),
];

/// Tells the Jobs of one pass over a run from those of earlier ones.
pub fn run_label(run: &Run) -> String {
    format!("{}-{}", run.id, run.repeats)
}

/// The Job for the run's current step. A Job cannot be edited, so all of it goes into its name.
pub fn job<K: Batch>(
    resource: &K,
    task: &Task,
    run: &Run,
    service_account: &str,
    config: &Config,
) -> Child {
    let limits = resource.job_settings();
    let settings = &settings_for(run.step, &limits.pod);
    let mut marks = marks(resource, run, settings);
    pod::ask_for_identity(&mut marks, &task.storage.url, &task.storage.connection);
    let mut pod = Pod {
        settings,
        service_account,
        arguments: vec![
            "worker".into(),
            run.step.name(),
            format!("--listen=0.0.0.0:{PROGRESS_PORT}"),
        ],
        variables: vec![(TASK_VARIABLE, json!(task).to_string())],
        storage: &task.storage.connection,
        sources: &task.sources(),
        events: None,
    }
    .spec(config);
    pod["restartPolicy"] = json!("Never");
    pod["terminationGracePeriodSeconds"] = json!(GRACE_SECONDS);
    pod["containers"][0]["ports"] = json!([{"name": "progress", "containerPort": PROGRESS_PORT}]);

    let mut spec = json!({
        "activeDeadlineSeconds": limits.active_deadline_seconds,
        "backoffLimit": limits.backoff_limit.unwrap_or(DEFAULT_BACKOFF_LIMIT),
        "ttlSecondsAfterFinished": limits.ttl_seconds_after_finished,
        "podFailurePolicy": failure_policy(),
        "template": {"metadata": marks, "spec": pod},
    });
    if run.step == Step::Generate {
        spec["completionMode"] = json!("Indexed");
        spec["completions"] = json!(task.work.shards());
        spec["parallelism"] = json!(task.work.shards());
    }
    let name = format!(
        "{}-{}-{}-{}",
        names::shorten(&resource.name_any(), NAME_LENGTH),
        K::STAGE,
        run.step.name(),
        names::fingerprint(&(resource.uid(), &spec))
    );
    Child::new::<Job>(resource, &name, &marks, &spec)
}

/// A step that trains and generates nothing waits for no GPU, and a lookup for nothing.
fn settings_for(step: Step, wanted: &PodSettings) -> PodSettings {
    let mut settings = wanted.clone();
    if matches!(step, Step::Lookup | Step::Merge | Step::Gate) && wanted.wants_gpu() {
        settings.resources.limits.remove(GPU);
        settings.resources.requests.remove(GPU);
        settings.node_selector.clear();
        settings.affinity = None;
    }
    if step == Step::Lookup {
        let least = [("cpu", "10m"), ("memory", "16Mi")];
        settings.resources.requests = least
            .map(|(name, amount)| (name.into(), Quantity(amount.into())))
            .into();
    }
    settings
}

fn marks<K: Batch>(resource: &K, run: &Run, settings: &PodSettings) -> Marks {
    let mut marks = pod::marks(resource, K::STAGE, settings);
    marks.labels.insert(RUN.into(), run_label(run));
    let queue = resource
        .labels()
        .iter()
        .filter(|(label, _)| label.starts_with(KUEUE_PREFIX));
    marks
        .labels
        .extend(queue.map(|(label, value)| (label.clone(), value.clone())));
    if run.step == Step::Lookup {
        marks
            .labels
            .retain(|label, _| !label.starts_with(KUEUE_PREFIX));
    }
    for (label, value) in MESH_LABELS {
        marks
            .labels
            .entry(label.into())
            .or_insert_with(|| value.into());
    }
    for (annotation, value) in MESH_ANNOTATIONS {
        marks
            .annotations
            .entry(annotation.into())
            .or_insert_with(|| value.into());
    }
    marks
}

fn failure_policy() -> Value {
    let on_exit = |action, code| {
        let codes = json!({"containerName": CONTAINER, "operator": "In", "values": [code]});
        json!({"action": action, "onExitCodes": codes})
    };
    json!({"rules": [
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
        on_exit("Ignore", EXIT_INTERRUPTED),
        on_exit("FailJob", EXIT_FAILED),
    ]})
}
