//! The pod of a detector.

use k8s_openapi::api::core::v1::{
    Container, DownwardAPIVolumeFile, DownwardAPIVolumeSource, HTTPGetAction, KeyToPath, Lifecycle,
    LifecycleHandler, ObjectFieldSelector, PodSpec, Probe, ProjectedVolumeSource, SecretProjection,
    SleepAction, TopologySpreadConstraint, Volume, VolumeProjection,
};
use k8s_openapi::apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString};

use crate::api::{Connection, DetectorDeployment, GPU, PROGRESS_PORT, Reference, ServedModel, Tls};
use crate::model::builtin;
use crate::operator::pod::{Pod, mount};
use crate::operator::{Config, names};

/// A busy detector answers a probe late, and must not be restarted for that.
const PROBE_TIMEOUT_SECONDS: i32 = 5;
const SWITCHES: &str = "/etc/parapet";

const CERTIFICATES: &str = "/etc/parapet-tls";

pub const API_PORT: u16 = 8080;

pub const CHECK_PORT: u16 = 8081;

/// A stopping pod serves on for this long, until every node and proxy has stopped sending to it.
const DRAIN_SECONDS: i64 = 5;

/// Time to download and warm up a large model.
const STARTUP_SECONDS: i32 = 600;

/// Set on a running pod, which sees it as a file and stops blocking.
pub const MONITOR: &str = "parapet.dev/monitor";

/// What the pods are to load, and as whom.
pub struct Serving<'a> {
    pub model: &'a ServedModel,
    pub shadow: Option<&'a ServedModel>,
    /// Whether the shadow is to take the model's place.
    pub is_staged: bool,
    pub service_account: &'a str,
}

pub fn spec(
    detector: &DetectorDeployment,
    serving: &Serving,
    peers: &LabelSelector,
    config: &Config,
) -> PodSpec {
    let models = || std::iter::once(serving.model).chain(serving.shadow);
    let storage = detector
        .spec
        .storage
        .as_ref()
        .or_else(|| models().find_map(|model| model.storage.as_ref()));
    let mut pod = Pod {
        settings: &detector.spec.pod,
        service_account: serving.service_account,
        arguments: arguments(detector, serving),
        // The chart's network policy admits the operator to the port named `progress`.
        ports: &[
            ("api", API_PORT),
            ("check", CHECK_PORT),
            ("progress", PROGRESS_PORT),
        ],
        variables: Vec::new(),
        storage: storage.unwrap_or(&Connection::default()),
        sources: &[],
        events: detector
            .spec
            .events
            .as_ref()
            .and_then(|events| events.storage.as_ref()),
    }
    .spec(config);
    let topologies = ["topology.kubernetes.io/zone", "kubernetes.io/hostname"];
    pod.topology_spread_constraints =
        Some(topologies.map(|topology| spread(topology, peers)).into());

    let exports = models()
        .filter_map(|model| Some((model, exported_to(model)?)))
        .enumerate();
    let exports =
        exports.map(|(index, (model, folder))| export(index, model, folder, &pod.containers[0]));
    pod.init_containers = Some(exports.collect());
    mount(&mut pod, switches(), SWITCHES);
    if let Some(tls) = &detector.spec.tls {
        mount(&mut pod, certificates(tls), CERTIFICATES);
    }

    let container = &mut pod.containers[0];
    container.startup_probe = Some(probe("/readyz", 1, STARTUP_SECONDS));
    container.readiness_probe = Some(probe("/readyz", 5, 3));
    container.liveness_probe = Some(probe("/healthz", 10, 6));
    let drain = LifecycleHandler {
        sleep: Some(SleepAction {
            seconds: DRAIN_SECONDS,
        }),
        ..LifecycleHandler::default()
    };
    container.lifecycle = Some(Lifecycle {
        pre_stop: Some(drain),
        ..Lifecycle::default()
    });
    pod
}

fn spread(topology: &str, peers: &LabelSelector) -> TopologySpreadConstraint {
    TopologySpreadConstraint {
        topology_key: topology.into(),
        max_skew: 1,
        when_unsatisfiable: "ScheduleAnyway".into(),
        label_selector: Some(peers.clone()),
        match_label_keys: Some(vec!["pod-template-hash".into()]),
        ..TopologySpreadConstraint::default()
    }
}

/// An init container of an earlier image, which writes out that release's general model.
fn export(index: usize, model: &ServedModel, folder: String, main: &Container) -> Container {
    let mut resources = main.resources.clone().unwrap_or_default();
    for amounts in [&mut resources.limits, &mut resources.requests]
        .into_iter()
        .flatten()
    {
        amounts.remove(GPU);
    }
    Container {
        name: format!("builtin-{index}"),
        image: model.image.clone(),
        args: Some(vec!["export-builtin".into(), folder]),
        image_pull_policy: main.image_pull_policy.clone(),
        resources: Some(resources),
        volume_mounts: main.volume_mounts.clone(),
        security_context: main.security_context.clone(),
        ..Container::default()
    }
}

fn switches() -> Volume {
    let monitor = DownwardAPIVolumeFile {
        path: "monitor".into(),
        field_ref: Some(ObjectFieldSelector {
            field_path: format!("metadata.annotations['{MONITOR}']"),
            api_version: None,
        }),
        ..DownwardAPIVolumeFile::default()
    };
    let source = DownwardAPIVolumeSource {
        items: Some(vec![monitor]),
        default_mode: None,
    };
    Volume {
        name: "switches".into(),
        downward_api: Some(source),
        ..Volume::default()
    }
}

fn certificates(tls: &Tls) -> Volume {
    let files = |secret: &Reference, keys: &[&str]| {
        let items = keys.iter().map(|&key| KeyToPath {
            key: key.into(),
            path: key.into(),
            mode: None,
        });
        let secret = SecretProjection {
            name: secret.name.clone(),
            items: Some(items.collect()),
            optional: None,
        };
        VolumeProjection {
            secret: Some(secret),
            ..VolumeProjection::default()
        }
    };
    let client_ca = tls
        .client_ca_secret_ref
        .iter()
        .map(|secret| files(secret, &["ca.crt"]));
    let sources = client_ca.chain([files(&tls.secret_ref, &["tls.crt", "tls.key"])]);
    let source = ProjectedVolumeSource {
        sources: Some(sources.collect()),
        default_mode: None,
    };
    Volume {
        name: "tls".into(),
        projected: Some(source),
        ..Volume::default()
    }
}

fn probe(path: &str, period_seconds: i32, failures: i32) -> Probe {
    Probe {
        http_get: Some(HTTPGetAction {
            path: Some(path.into()),
            port: IntOrString::String("api".into()),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(period_seconds),
        failure_threshold: Some(failures),
        timeout_seconds: Some(PROBE_TIMEOUT_SECONDS),
        ..Probe::default()
    }
}

fn arguments(detector: &DetectorDeployment, serving: &Serving) -> Vec<String> {
    let mut arguments = vec![
        "serve".into(),
        format!("--listen=0.0.0.0:{API_PORT}"),
        format!("--check-listen=0.0.0.0:{CHECK_PORT}"),
        format!("--operator-listen=0.0.0.0:{PROGRESS_PORT}"),
        format!("--monitor-file={SWITCHES}/monitor"),
        "--failure-file=/dev/termination-log".into(),
    ];
    let in_pod = |model: &ServedModel| ServedModel {
        url: exported_to(model).unwrap_or_else(|| model.url.clone()),
        ..model.clone()
    };
    arguments.extend(
        detector
            .spec
            .serve_flags(&in_pod(serving.model), serving.shadow.map(in_pod).as_ref()),
    );
    if let Some(tls) = &detector.spec.tls {
        arguments.push(format!("--check-tls={CERTIFICATES}"));
        arguments.extend(
            tls.client_ca_secret_ref
                .iter()
                .map(|_| format!("--check-client-ca={CERTIFICATES}/ca.crt")),
        );
    }
    // A candidate is tried as it would serve.
    let threshold = detector.spec.policy.threshold.filter(|_| serving.is_staged);
    arguments.extend(threshold.map(|threshold| format!("--shadow-threshold={threshold}")));
    arguments
}

/// For the general model of an earlier release, the folder that its image writes it to.
fn exported_to(model: &ServedModel) -> Option<String> {
    let is_earlier = model.image.is_some() && model.identity() != builtin().digest;
    is_earlier.then(|| format!("/tmp/builtin-{}", names::fingerprint(&model.digest)))
}
