//! The objects that make up a running detector.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::{
    Deployment, DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment,
};
use k8s_openapi::api::autoscaling::v2::{
    CrossVersionObjectReference, HorizontalPodAutoscaler, HorizontalPodAutoscalerSpec, MetricSpec,
    MetricTarget, ResourceMetricSource,
};
use k8s_openapi::api::core::v1::{PodTemplateSpec, Service, ServicePort, ServiceSpec};
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{Resource, ResourceExt};

use super::pod::{API_PORT, CHECK_PORT, Serving};
use crate::api::{DetectorDeployment, PodSettings};
use crate::operator::{Config, child::Child, names, pod};

/// An annotation with the fingerprint of a pod's spec, which tells new pods from old.
pub const REVISION: &str = "parapet.dev/revision";
/// Annotations with what a pod was started with.
pub const MODE: &str = "parapet.dev/mode";
pub const MODEL: &str = "parapet.dev/model";
pub const SHADOW: &str = "parapet.dev/shadow";
const COMPONENT: &str = "detector";

/// The name of each child.
pub fn name(detector: &DetectorDeployment) -> String {
    names::shorten(&detector.name_any(), names::LABEL_LENGTH)
}

pub fn selector(detector: &DetectorDeployment) -> BTreeMap<String, String> {
    names::selector(detector, COMPONENT)
}

fn label_selector(detector: &DetectorDeployment) -> LabelSelector {
    LabelSelector {
        match_labels: Some(selector(detector)),
        match_expressions: None,
    }
}

/// Without the user's labels and annotations, which are for the pods and their Deployment.
fn plain_metadata(detector: &DetectorDeployment) -> ObjectMeta {
    pod::metadata(detector, COMPONENT, &PodSettings::default())
}

pub fn service(detector: &DetectorDeployment) -> Child {
    let port = |name: &str, port: u16, protocol: &str| ServicePort {
        name: Some(name.into()),
        port: port.into(),
        target_port: Some(IntOrString::String(name.into())),
        app_protocol: Some(protocol.into()),
        ..ServicePort::default()
    };
    let checks = if detector.spec.tls.is_some() {
        "https"
    } else {
        "http"
    };
    let spec = ServiceSpec {
        selector: Some(selector(detector)),
        ports: Some(vec![
            port("api", API_PORT, "http"),
            port("check", CHECK_PORT, checks),
        ]),
        ..ServiceSpec::default()
    };
    Child::new(
        detector,
        name(detector),
        Service {
            metadata: plain_metadata(detector),
            spec: Some(spec),
            status: None,
        },
    )
}

pub fn deployment(detector: &DetectorDeployment, serving: &Serving, config: &Config) -> Child {
    let metadata = pod::metadata(detector, COMPONENT, &detector.spec.pod);
    let pod = super::pod::spec(detector, serving, &label_selector(detector), config);
    let mut pod_metadata = metadata.clone();
    if let Some(storage) = detector
        .spec
        .storage
        .as_ref()
        .or(serving.model.storage.as_ref())
    {
        pod::ask_for_identity(&mut pod_metadata, &serving.model.url, storage);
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
    let started_with = started_with
        .into_iter()
        .filter_map(|(name, value)| Some((name.into(), value?)));
    pod_metadata
        .annotations
        .get_or_insert_default()
        .extend(started_with);
    // An old pod goes only after a new one has loaded its model.
    let rolling = RollingUpdateDeployment {
        max_unavailable: Some(IntOrString::Int(0)),
        max_surge: Some(IntOrString::String("25%".into())),
    };
    let spec = DeploymentSpec {
        replicas: Some(detector.spec.replicas),
        selector: label_selector(detector),
        strategy: Some(DeploymentStrategy {
            rolling_update: Some(rolling),
            type_: None,
        }),
        revision_history_limit: Some(2),
        template: PodTemplateSpec {
            metadata: Some(pod_metadata),
            spec: Some(pod),
        },
        ..DeploymentSpec::default()
    };
    Child::new(
        detector,
        name(detector),
        Deployment {
            metadata,
            spec: Some(spec),
            status: None,
        },
    )
}

/// A drain takes one pod at a time, and is blocked neither by a lone replica nor by a broken one.
pub fn budget(detector: &DetectorDeployment) -> Child {
    let spec = PodDisruptionBudgetSpec {
        selector: Some(label_selector(detector)),
        max_unavailable: Some(IntOrString::Int(1)),
        unhealthy_pod_eviction_policy: Some("AlwaysAllow".into()),
        min_available: None,
    };
    Child::new(
        detector,
        name(detector),
        PodDisruptionBudget {
            metadata: plain_metadata(detector),
            spec: Some(spec),
            status: None,
        },
    )
}

/// It scales the resource and not the Deployment, like any other autoscaler, so nothing fights it.
pub fn autoscaler(detector: &DetectorDeployment) -> Option<Child> {
    let autoscaling = detector.spec.autoscaling.as_ref()?;
    let target = MetricTarget {
        type_: "Utilization".into(),
        average_utilization: Some(autoscaling.target_cpu_utilization),
        ..MetricTarget::default()
    };
    let cpu = MetricSpec {
        type_: "Resource".into(),
        resource: Some(ResourceMetricSource {
            name: "cpu".into(),
            target,
        }),
        ..MetricSpec::default()
    };
    let spec = HorizontalPodAutoscalerSpec {
        scale_target_ref: CrossVersionObjectReference {
            api_version: Some(DetectorDeployment::api_version(&()).into()),
            kind: DetectorDeployment::kind(&()).into(),
            name: detector.name_any(),
        },
        min_replicas: Some(autoscaling.min_replicas),
        max_replicas: autoscaling.max_replicas,
        metrics: Some(vec![cpu]),
        behavior: None,
    };
    let autoscaler = HorizontalPodAutoscaler {
        metadata: plain_metadata(detector),
        spec: spec.into(),
        status: None,
    };
    Some(Child::new(detector, name(detector), autoscaler))
}
