//! The Job that does one step of a run.

use k8s_openapi::api::batch::v1::{
    Job, JobSpec, PodFailurePolicy, PodFailurePolicyOnExitCodesRequirement,
    PodFailurePolicyOnPodConditionsPattern, PodFailurePolicyRule,
};
use k8s_openapi::api::core::v1::{PodSpec, PodTemplateSpec};
use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::ObjectMeta};
use kube::ResourceExt;
use serde_json::json;

use crate::{
    api::{
        Batch, EXIT_FAILED, EXIT_INTERRUPTED, GPU, PROGRESS_PORT, PodSettings, Run, Step,
        TASK_VARIABLE, Task,
    },
    operator::{
        Config,
        child::Child,
        names,
        pod::{self, CONTAINER, Pod},
    },
};

/// The label with the [`run_label`] of a Job.
pub const RUN: &str = "parapet.dev/run";
/// Leaves room in a host name for the stage, the step, a fingerprint and a shard's index.
const NAME_LENGTH: usize = 28;
const KUEUE_PREFIX: &str = "kueue.x-k8s.io/";
/// Half of Kubernetes' own, since a pod that crashes may hold a GPU each time.
const DEFAULT_BACKOFF_LIMIT: u32 = 3;
/// Time to finish a training step and upload the checkpoint.
const GRACE_SECONDS: i64 = 60;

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
    let mut metadata = metadata(resource, run, settings);
    pod::ask_for_identity(&mut metadata, &task.storage.url, &task.storage.connection);
    let pod = Pod {
        settings,
        service_account,
        arguments: vec![
            "worker".into(),
            run.step.name(),
            format!("--listen=0.0.0.0:{PROGRESS_PORT}"),
        ],
        ports: &[("progress", PROGRESS_PORT)],
        variables: vec![(TASK_VARIABLE, json!(task).to_string())],
        storage: &task.storage.connection,
        sources: &task.sources(),
        events: None,
    }
    .spec(config);
    let pod = PodSpec {
        restart_policy: Some("Never".into()),
        termination_grace_period_seconds: Some(GRACE_SECONDS),
        ..pod
    };
    let shards = (run.step == Step::Generate).then(|| task.work.shards() as i32);
    let spec = JobSpec {
        active_deadline_seconds: limits.active_deadline_seconds.map(i64::from),
        backoff_limit: Some(limits.backoff_limit.unwrap_or(DEFAULT_BACKOFF_LIMIT) as i32),
        ttl_seconds_after_finished: limits
            .ttl_seconds_after_finished
            .map(|seconds| seconds.try_into().unwrap_or(i32::MAX)),
        pod_failure_policy: Some(failure_policy()),
        completion_mode: shards.map(|_| "Indexed".into()),
        completions: shards,
        parallelism: shards,
        template: PodTemplateSpec {
            metadata: Some(metadata.clone()),
            spec: Some(pod),
        },
        ..JobSpec::default()
    };
    let name = format!(
        "{}-{}-{}-{}",
        names::shorten(&resource.name_any(), NAME_LENGTH),
        K::STAGE,
        run.step.name(),
        names::fingerprint(&(resource.uid(), &spec))
    );
    Child::new(
        resource,
        name,
        Job {
            metadata,
            spec: Some(spec),
            status: None,
        },
    )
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

fn metadata<K: Batch>(resource: &K, run: &Run, settings: &PodSettings) -> ObjectMeta {
    let mut metadata = pod::metadata(resource, K::STAGE, settings);
    let labels = metadata.labels.get_or_insert_default();
    labels.insert(RUN.into(), run_label(run));
    let queue = resource
        .labels()
        .iter()
        .filter(|(label, _)| label.starts_with(KUEUE_PREFIX));
    labels.extend(queue.map(|(label, value)| (label.clone(), value.clone())));
    if run.step == Step::Lookup {
        labels.retain(|label, _| !label.starts_with(KUEUE_PREFIX));
    }
    let annotations = metadata.annotations.get_or_insert_default();
    for (given, defaults) in [(labels, &MESH_LABELS[..]), (annotations, &MESH_ANNOTATIONS)] {
        for &(name, value) in defaults {
            given.entry(name.into()).or_insert_with(|| value.into());
        }
    }
    metadata
}

fn failure_policy() -> PodFailurePolicy {
    let on_exit = |action: &str, code| PodFailurePolicyRule {
        action: action.into(),
        on_exit_codes: Some(PodFailurePolicyOnExitCodesRequirement {
            container_name: Some(CONTAINER.into()),
            operator: "In".into(),
            values: vec![code],
        }),
        on_pod_conditions: None,
    };
    let evicted = PodFailurePolicyOnPodConditionsPattern {
        type_: "DisruptionTarget".into(),
        status: "True".to_owned(),
    };
    let on_eviction = PodFailurePolicyRule {
        action: "Ignore".into(),
        on_exit_codes: None,
        on_pod_conditions: Some(vec![evicted]),
    };
    PodFailurePolicy {
        rules: vec![
            on_eviction,
            on_exit("Ignore", EXIT_INTERRUPTED),
            on_exit("FailJob", EXIT_FAILED),
        ],
    }
}
