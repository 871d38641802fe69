//! The objects that make up a running detector.

use std::collections::BTreeMap;

use k8s_openapi::api::{
    apps::v1::Deployment, autoscaling::v2::HorizontalPodAutoscaler, core::v1::Service,
    policy::v1::PodDisruptionBudget,
};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use crate::{
    api::{Connection, DetectorDeployment, GPU, PROGRESS_PORT, PodSettings, ServedModel},
    model::builtin,
    operator::{
        Config,
        child::Child,
        names,
        pod::{self, Pod},
    },
};

/// An annotation with the fingerprint of a pod's spec, which tells new pods from old.
pub const REVISION: &str = "parapet.dev/revision";
/// Annotations with what a pod was started with.
pub const MODE: &str = "parapet.dev/mode";
pub const MODEL: &str = "parapet.dev/model";
pub const SHADOW: &str = "parapet.dev/shadow";
/// Set on a running pod, which sees it as a file and stops blocking.
pub const MONITOR: &str = "parapet.dev/monitor";
const SWITCHES: &str = "/etc/parapet";
const CERTIFICATES: &str = "/etc/parapet-tls";
const COMPONENT: &str = "detector";
const API_PORT: u16 = 8080;
const CHECK_PORT: u16 = 8081;
/// A stopping pod serves on for this long, until every node and proxy has stopped sending to it.
const DRAIN_SECONDS: u32 = 5;
/// Time to download and warm up a large model.
const STARTUP_SECONDS: u32 = 600;

/// What the pods are to load, and as whom.
pub struct Serving<'a> {
    pub model: &'a ServedModel,
    pub shadow: Option<&'a ServedModel>,
    /// Whether the shadow is to take the model's place.
    pub is_staged: bool,
    pub service_account: &'a str,
}

/// The name of each child.
pub fn name(detector: &DetectorDeployment) -> String {
    names::shorten(&detector.name_any(), names::LABEL_LENGTH)
}

pub fn selector(detector: &DetectorDeployment) -> BTreeMap<String, String> {
    names::selector(detector, COMPONENT)
}

pub fn service(detector: &DetectorDeployment) -> Child {
    let port = |name, port, protocol| json!({"name": name, "port": port, "targetPort": name, "appProtocol": protocol});
    let checks = if detector.spec.tls.is_some() {
        "https"
    } else {
        "http"
    };
    let ports = [
        port("api", API_PORT, "http"),
        port("check", CHECK_PORT, checks),
    ];
    plain_child::<Service>(
        detector,
        &json!({"selector": selector(detector), "ports": ports}),
    )
}

pub fn deployment(detector: &DetectorDeployment, serving: &Serving, config: &Config) -> Child {
    let marks = pod::marks(detector, COMPONENT, &detector.spec.pod);
    let pod = pod_spec(detector, serving, config);
    let mut pod_marks = marks.clone();
    if let Some(storage) = detector
        .spec
        .storage
        .as_ref()
        .or(serving.model.storage.as_ref())
    {
        pod::ask_for_identity(&mut pod_marks, &serving.model.url, storage);
    }
    let started_with = [
        (REVISION, Some(names::fingerprint(&pod))),
        (MODE, Some(format!("{:?}", detector.spec.mode))),
        (MODEL, Some(serving.model.identity().into())),
        (
            SHADOW,
            serving.shadow.map(|shadow| shadow.identity().into()),
        ),
    ];
    pod_marks.annotations.extend(
        started_with
            .into_iter()
            .filter_map(|(name, value)| Some((name.into(), value?))),
    );
    let spec = json!({
        "replicas": detector.spec.replicas,
        "selector": {"matchLabels": selector(detector)},
        // An old pod goes only after a new one has loaded its model.
        "strategy": {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": "25%"}},
        "revisionHistoryLimit": 2,
        "template": {"metadata": pod_marks, "spec": pod},
    });
    Child::new::<Deployment>(detector, &name(detector), &marks, &spec)
}

/// A drain takes one pod at a time, and is blocked neither by a lone replica nor by a broken one.
pub fn budget(detector: &DetectorDeployment) -> Child {
    let spec = json!({
        "selector": {"matchLabels": selector(detector)},
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    });
    plain_child::<PodDisruptionBudget>(detector, &spec)
}

/// It scales the resource and not the Deployment, like any other autoscaler, so nothing fights it.
pub fn autoscaler(detector: &DetectorDeployment) -> Option<Child> {
    let autoscaling = detector.spec.autoscaling.as_ref()?;
    let target =
        json!({"type": "Utilization", "averageUtilization": autoscaling.target_cpu_utilization});
    let spec = json!({
        "scaleTargetRef": {
            "apiVersion": DetectorDeployment::api_version(&()),
            "kind": DetectorDeployment::kind(&()),
            "name": detector.name_any(),
        },
        "minReplicas": autoscaling.min_replicas,
        "maxReplicas": autoscaling.max_replicas,
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
    });
    Some(plain_child::<HorizontalPodAutoscaler>(detector, &spec))
}

fn plain_child<K: Resource<DynamicType = ()>>(
    detector: &DetectorDeployment,
    spec: &Value,
) -> Child {
    let marks = pod::marks(detector, COMPONENT, &PodSettings::default());
    Child::new::<K>(detector, &name(detector), &marks, spec)
}

fn pod_spec(detector: &DetectorDeployment, serving: &Serving, config: &Config) -> Value {
    let storage = detector
        .spec
        .storage
        .as_ref()
        .or(serving.model.storage.as_ref())
        .or(serving.shadow.and_then(|shadow| shadow.storage.as_ref()));
    let mut pod = Pod {
        settings: &detector.spec.pod,
        service_account: serving.service_account,
        arguments: arguments(detector, serving),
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
    let spread = |topology| {
        json!({
            "topologyKey": topology,
            "maxSkew": 1,
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": selector(detector)},
            "matchLabelKeys": ["pod-template-hash"],
        })
    };
    pod["topologySpreadConstraints"] = json!([
        spread("topology.kubernetes.io/zone"),
        spread("kubernetes.io/hostname")
    ]);

    let exports = std::iter::once(serving.model)
        .chain(serving.shadow)
        .filter_map(|model| Some((model, exported_to(model)?)));
    let exports: Vec<_> = exports
        .enumerate()
        .map(|(index, (model, folder))| {
            let own = &pod["containers"][0];
            let mut resources = own["resources"].clone();
            for amounts in ["limits", "requests"] {
                resources[amounts]
                    .as_object_mut()
                    .map(|amounts| amounts.remove(GPU));
            }
            json!({
                "name": format!("builtin-{index}"),
                "image": model.image,
                "args": ["export-builtin", folder],
                "imagePullPolicy": own["imagePullPolicy"],
                "resources": resources,
                "volumeMounts": own["volumeMounts"],
                "securityContext": own["securityContext"],
            })
        })
        .collect();
    pod["initContainers"] = exports.into();
    let switch = json!({"path": "monitor", "fieldRef": {"fieldPath": format!("metadata.annotations['{MONITOR}']")}});
    push(
        &mut pod["volumes"],
        json!({"name": "switches", "downwardAPI": {"items": [switch]}}),
    );

    if let Some(tls) = &detector.spec.tls {
        let client_ca = tls.client_ca_secret_ref.iter().map(|secret| json!({"secret": {"name": secret.name, "items": [{"key": "ca.crt", "path": "ca.crt"}]}}));
        let own = ["tls.crt", "tls.key"].map(|key| json!({"key": key, "path": key}));
        let sources: Value = client_ca
            .chain([json!({"secret": {"name": tls.secret_ref.name, "items": own}})])
            .collect();
        push(
            &mut pod["volumes"],
            json!({"name": "tls", "projected": {"sources": sources}}),
        );
        push(
            &mut pod["containers"][0]["volumeMounts"],
            json!({"name": "tls", "mountPath": CERTIFICATES, "readOnly": true}),
        );
    }

    let probe = |path, period, failures| {
        let get = json!({"path": path, "port": "api"});
        json!({"httpGet": get, "periodSeconds": period, "failureThreshold": failures, "timeoutSeconds": 5})
    };
    let container = &mut pod["containers"][0];
    container["ports"] = json!([
        {"name": "api", "containerPort": API_PORT},
        {"name": "check", "containerPort": CHECK_PORT},
        // The name by which the chart's network policy admits the operator.
        {"name": "progress", "containerPort": PROGRESS_PORT},
    ]);
    push(
        &mut container["volumeMounts"],
        json!({"name": "switches", "mountPath": SWITCHES, "readOnly": true}),
    );
    container["startupProbe"] = probe("/readyz", 1, STARTUP_SECONDS);
    container["readinessProbe"] = probe("/readyz", 5, 3);
    container["livenessProbe"] = probe("/healthz", 10, 6);
    container["lifecycle"] = json!({"preStop": {"sleep": {"seconds": DRAIN_SECONDS}}});
    pod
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

fn push(list: &mut Value, item: Value) {
    if let Value::Array(items) = list {
        items.push(item);
    }
}
