//! The part of a pod that a resource may set. Nothing here can raise a pod's privileges.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{Affinity, Toleration},
    apimachinery::pkg::api::resource::Quantity,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Reference;
use super::rules::{self, GPU};

/// Where and how a resource's pods run. Changing any of it retrains nothing.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSettings {
    /// CPU, memory and GPUs for each pod. A limit on `nvidia.com/gpu` selects the CUDA image.
    #[serde(default, skip_serializing_if = "Resources::is_empty")]
    pub resources: Resources,
    /// Labels that a node must have to run the pods.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// Taints that the pods tolerate. The one for GPUs is added when a GPU is asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    /// Node and pod affinity. Pod affinity is confined to this namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    /// The pods' priority class.
    #[schemars(length(max = 253), transform = &rules::PRIORITY_CLASS)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class_name: Option<String>,
    /// The service account whose cloud identity the pods use; they get no Kubernetes token. It
    /// must be on the operator's allow-list. By default, that of the resource this one reads.
    #[schemars(length(max = 253), transform = &rules::OBJECT_NAME)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    /// Secrets for pulling the image.
    #[schemars(length(max = 16))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<Reference>,
    /// Labels for the pods and for their Job or Deployment.
    #[schemars(extend("maxProperties" = 64))]
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations for the pods and for their Job or Deployment.
    #[schemars(extend("maxProperties" = 64), transform = &rules::ANNOTATIONS)]
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// Amounts by resource name.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[schemars(transform = &rules::GPU_LIMIT)]
pub struct Resources {
    /// What is reserved for each pod. CPU and memory default to `100m` and `384Mi`, which covers
    /// a detector with a Small model and the largest uploads.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, Quantity>,
    /// The most that each pod may use.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<String, Quantity>,
}

impl Resources {
    fn is_empty(&self) -> bool {
        self.requests.is_empty() && self.limits.is_empty()
    }
}

impl PodSettings {
    pub fn wants_gpu(&self) -> bool {
        self.resources
            .limits
            .get(GPU)
            .is_some_and(|count| count.0 != "0")
    }
}
