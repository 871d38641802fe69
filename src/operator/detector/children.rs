//! The objects that make up a running detector.

use std::collections::BTreeMap;

use k8s_openapi::api::{
    apps::v1::Deployment, autoscaling::v2::HorizontalPodAutoscaler, core::v1::Service,
    policy::v1::PodDisruptionBudget,
};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use crate::{
    api::{Connection, DetectorDeployment, PodSettings, ServedModel},
    operator::{
        Config,
        child::Child,
        names,
        pod::{self, Pod},
    },
};

/// An annotation with the fingerprint of a pod's spec, which tells new pods from old.
pub const REVISION: &str = "parapet.dev/revision";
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
    let port =
        |name, port| json!({"name": name, "port": port, "targetPort": name, "appProtocol": "http"});
    let ports = [port("api", API_PORT), port("check", CHECK_PORT)];
    plain_child::<Service>(
        detector,
        &json!({"selector": selector(detector), "ports": ports}),
    )
}

pub fn deployment(detector: &DetectorDeployment, serving: &Serving, config: &Config) -> Child {
    let marks = pod::marks(detector, COMPONENT, &detector.spec.pod);
    let pod = pod_spec(detector, serving, config);
    let mut pod_marks = marks.clone();
    pod_marks
        .annotations
        .insert(REVISION.into(), names::fingerprint(&pod));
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
        .or(serving.model.storage.as_ref());
    let mut pod = Pod {
        settings: &detector.spec.pod,
        service_account: serving.service_account,
        arguments: arguments(detector, serving),
        variables: Vec::new(),
        storage: storage.unwrap_or(&Connection::default()),
        sources: &[],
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

    let probe = |path, period, failures| {
        let get = json!({"path": path, "port": "api"});
        json!({"httpGet": get, "periodSeconds": period, "failureThreshold": failures, "timeoutSeconds": 5})
    };
    let container = &mut pod["containers"][0];
    container["ports"] = json!([
        {"name": "api", "containerPort": API_PORT},
        {"name": "check", "containerPort": CHECK_PORT},
    ]);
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
        "--failure-file=/dev/termination-log".into(),
    ];
    arguments.extend(detector.spec.serve_flags(serving.model, serving.shadow));
    arguments
}
