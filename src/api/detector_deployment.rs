//! The resource that serves a model.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Connection, HasHealth, Health, Output, PodSettings, Reference, Rollout, RolloutStatus, rules,
};
use crate::settings::{EventSettings, Mode, Policy, ProxySettings, Sampling};

/// The model to serve, and how.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "parapet.dev",
    version = "v1alpha1",
    kind = "DetectorDeployment",
    namespaced,
    category = "parapet",
    shortname = "detector",
    status = "DetectorDeploymentStatus",
    doc = "Replicas of a detector behind a Service with the ports api (8080) and check (8081).",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"),
    printcolumn(name = "Desired", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(
        name = "Available",
        type_ = "integer",
        json_path = ".status.readyReplicas"
    ),
    printcolumn(
        name = "Model",
        type_ = "string",
        json_path = ".status.serving",
        priority = "1"
    )
)]
#[schemars(transform = &rules::URL_NEEDS_STORAGE)]
#[serde(rename_all = "camelCase")]
pub struct DetectorDeploymentSpec {
    /// The model that gives the verdicts.
    pub model: ModelSource,
    /// A candidate that also scores requests. It decides nothing; its disagreements are counted in
    /// the metrics. It is read with the same storage settings as the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shadow: Option<ModelSource>,
    /// Has each new model shadow live traffic first, in place of any `shadow`. `rollout: {}` takes
    /// the defaults. Without it, a new model serves at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    /// Goes back to `status.previousModel` at once, and stays there until this is removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rollback: bool,
    /// How to reach the models' store, best with read-only keys. By default, as the Dataset does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<Connection>,
    /// Monitor logs and counts attacks but allows every request. Enforce blocks them. A switch to
    /// Monitor reaches the running pods within seconds.
    #[serde(default)]
    pub mode: Mode,
    /// What is judged and what counts as an attack. A change rolls the pods and retrains nothing.
    #[serde(default)]
    pub policy: Policy,
    /// What proxies tell the detector, and what they are told of requests that it cannot see whole.
    #[serde(default)]
    pub proxies: ProxySettings,
    /// Serves the port `check` over TLS. A renewed Secret is taken up without new pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// Stores each flagged or unread request, with stand-ins for its secrets, for `parapet review`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events: Option<Events>,
    /// Stores a share of the requests, with stand-ins for their secrets, for a Dataset to read.
    /// It uses the same storage settings as the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampling: Option<Sampling>,
    /// The number of pods. Leave it out of the manifest when an autoscaler sets it.
    #[schemars(range(min = 0))]
    #[serde(default = "one")]
    pub replicas: i32,
    /// Adds a horizontal pod autoscaler that sets `replicas` by CPU use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscaling: Option<Autoscaling>,
    /// Leaves the running pods as they are: no new model, setting or number of replicas applies.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    #[serde(flatten)]
    pub pod: PodSettings,
}

/// The certificates of the port that proxies ask.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    /// A Secret with `tls.crt` and `tls.key`, as cert-manager writes it.
    pub secret_ref: Reference,
    /// A Secret with `ca.crt`. Only clients with a certificate that it has signed may then connect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_ca_secret_ref: Option<Reference>,
}

/// Where events go.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Events {
    #[serde(flatten)]
    pub settings: EventSettings,
    /// How to reach that folder, best with keys that can only write there. By default, as the
    /// model's store is reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<Connection>,
}

/// Where a model comes from.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[schemars(transform = &rules::ONE_MODEL_SOURCE, transform = &rules::DIGEST_NEEDS_URL)]
#[serde(rename_all = "camelCase")]
pub struct ModelSource {
    /// Follows the latest model of this training job that passed its gate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub training_job_ref: Option<Reference>,
    /// The bundle at this URL, whatever a gate said of it, or `builtin` for the general model.
    #[schemars(length(max = 1024), transform = &rules::MODEL_URL)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The digest that the bundle at `url` must have.
    #[schemars(length(max = 71), transform = &rules::DIGEST)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

/// The bounds and target of the built-in autoscaler.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[schemars(transform = &rules::REPLICA_RANGE)]
#[serde(rename_all = "camelCase")]
pub struct Autoscaling {
    /// The fewest pods.
    #[schemars(range(min = 1))]
    #[serde(default = "one")]
    pub min_replicas: i32,
    /// The most pods.
    #[schemars(range(min = 1))]
    pub max_replicas: i32,
    /// The CPU use to aim for, as a percentage of the pods' CPU request.
    #[schemars(range(min = 1))]
    #[serde(default = "default_cpu_utilization")]
    pub target_cpu_utilization: i32,
}

/// What the operator has observed.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DetectorDeploymentStatus {
    #[serde(flatten)]
    pub health: Health,
    /// The model that the pods are given. It stays until there is another good one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ServedModel>,
    /// That model's digest, or its URL where no digest is given.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub serving: String,
    /// The model that served before it, which `spec.rollback` goes back to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_model: Option<ServedModel>,
    /// How far a new model has come in shadow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutStatus>,
    /// The model that runs in shadow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shadow: Option<ServedModel>,
    /// The pods that exist.
    pub replicas: i32,
    /// The pods that take traffic.
    pub ready_replicas: i32,
    /// The pods' label selector, for autoscalers.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub selector: String,
    /// The Service's name: the resource's own, unless that is not a valid name for a Service.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub service: String,
}

/// A model source, resolved.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServedModel {
    /// Where the bundle is.
    pub url: String,
    /// The digest that pods insist on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// For `builtin`, the image that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The training job that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub training_job: Option<String>,
    /// The storage settings inherited from that job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<Connection>,
    /// The service account inherited from that job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
}

impl DetectorDeployment {
    /// The names of the training jobs that the model and the shadow follow.
    pub fn training_jobs(&self) -> impl Iterator<Item = &str> {
        let sources = std::iter::once(&self.spec.model).chain(&self.spec.shadow);
        sources.filter_map(|source| Some(source.training_job_ref.as_ref()?.name.as_str()))
    }
}

impl DetectorDeploymentSpec {
    /// The flags with which `parapet serve` does as this spec says.
    pub fn serve_flags(&self, model: &ServedModel, shadow: Option<&ServedModel>) -> Vec<String> {
        let mut flags = vec![format!("--mode={:?}", self.mode).to_lowercase()];
        flags.extend(model.flags("--model"));
        flags.extend(
            shadow
                .iter()
                .flat_map(|model| model.flags("--shadow-model")),
        );
        flags.extend(self.policy.arguments());
        flags.extend(self.proxies.arguments());
        flags.extend(
            self.events
                .iter()
                .flat_map(|events| events.settings.arguments()),
        );
        flags.extend(self.sampling.iter().flat_map(Sampling::arguments));
        flags
    }
}

impl ModelSource {
    /// The model at `url`. It is `None` for a source that follows a training job.
    pub fn fixed(&self) -> Option<ServedModel> {
        Some(ServedModel {
            url: self.url.clone()?,
            digest: self.digest.clone(),
            ..ServedModel::default()
        })
    }
}

impl ServedModel {
    /// The model that a training job has made.
    pub fn trained_by(job: &str, output: Output) -> Self {
        Self {
            url: output.reference.url,
            digest: Some(output.reference.digest),
            image: None,
            training_job: Some(job.to_owned()),
            storage: Some(output.storage.connection),
            service_account_name: Some(output.service_account_name),
        }
    }

    /// What tells it from other models.
    pub fn identity(&self) -> &str {
        self.digest.as_ref().unwrap_or(&self.url)
    }

    fn flags(&self, flag: &str) -> impl Iterator<Item = String> + use<> {
        let digest = self
            .digest
            .as_ref()
            .map(|digest| format!("{flag}-digest={digest}"));
        std::iter::once(format!("{flag}={}", self.url)).chain(digest)
    }
}

impl HasHealth for DetectorDeploymentStatus {
    fn health(&self) -> &Health {
        &self.health
    }

    fn health_mut(&mut self) -> &mut Health {
        &mut self.health
    }
}

fn one() -> i32 {
    1
}

fn default_cpu_utilization() -> i32 {
    70
}
