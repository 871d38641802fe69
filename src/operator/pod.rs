//! The pod that workers and detectors share. It passes the `restricted` Pod Security level.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::Resource;
use serde_json::{Value, json};

use super::{Config, child::Marks, names};
use crate::api::{
    self, Connection, GPU, PodSettings, Reason, Source, State, Verdict, claim_folder,
    source_variable_prefix,
};

use crate::events::VARIABLE_PREFIX as EVENTS_PREFIX;

/// The name of our container. A mesh may add others.
pub const CONTAINER: &str = "parapet";
/// The memory covers a Small detector with a full cache and the largest uploads. A job may use more.
const DEFAULT_REQUESTS: [(&str, &str); 2] = [("cpu", "100m"), ("memory", "384Mi")];

/// What differs between the pods of one resource and another's.
pub struct Pod<'a> {
    pub settings: &'a PodSettings,
    pub service_account: &'a str,
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
    /// The store that the pod's variables describe.
    pub storage: &'a Connection,
    /// Sources, each of which may bring a Secret or a volume claim.
    pub sources: &'a [Source],
    /// The store for a detector's events, if they have one of their own.
    pub events: Option<&'a Connection>,
}

impl Pod<'_> {
    /// The pod's spec; its one container is at `["containers"][0]`.
    pub fn spec(mut self, config: &Config) -> Value {
        let settings = self.settings;
        let mut image = config.image.clone();
        let mut tolerations: Vec<_> = settings.tolerations.iter().map(|own| json!(own)).collect();
        if settings.wants_gpu() {
            image = config.cuda_image.clone().unwrap_or(image + "-cuda");
            tolerations.push(json!({"key": GPU, "operator": "Exists", "effect": "NoSchedule"}));
            self.arguments.push("--gpu".into());
        }
        let own_pull_secrets = settings
            .image_pull_secrets
            .iter()
            .map(|secret| &secret.name);
        let pull_secrets: BTreeSet<_> =
            own_pull_secrets.chain(&config.image_pull_secrets).collect();
        let pull_secrets = pull_secrets.iter().map(|name| json!({"name": name}));
        let arguments = self.arguments.iter().map(|argument| literal(argument));
        let claims = self
            .sources
            .iter()
            .filter_map(|source| source.volume_claim.as_ref());
        let claims: BTreeSet<_> = claims.map(|claim| &claim.name).collect();
        let mut volumes = vec![json!({"name": "tmp", "emptyDir": {}})];
        let mut mounts = vec![json!({"name": "tmp", "mountPath": "/tmp"})];
        for (index, claim) in claims.iter().enumerate() {
            let name = format!("claim-{index}");
            let source = json!({"claimName": claim, "readOnly": true});
            volumes.push(json!({"name": name, "persistentVolumeClaim": source}));
            mounts.push(json!({"name": name, "mountPath": claim_folder(claim), "readOnly": true}));
        }
        json!({
            "serviceAccountName": self.service_account,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "nodeSelector": settings.node_selector,
            "tolerations": tolerations,
            "affinity": settings.affinity,
            "priorityClassName": settings.priority_class_name,
            "imagePullSecrets": pull_secrets.collect::<Value>(),
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "volumes": volumes,
            "containers": [{
                "name": CONTAINER,
                "image": image,
                "imagePullPolicy": config.image_pull_policy,
                "args": arguments.collect::<Value>(),
                "env": self.environment(),
                "envFrom": self.secrets(),
                "resources": resources(settings),
                "volumeMounts": mounts,
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
            }],
        })
    }

    fn environment(&self) -> Value {
        let own = self
            .variables
            .iter()
            .map(|(name, value)| (*name, Some(value.as_str())));
        // The CUDA driver caches compiled kernels there, and nothing else is writable.
        let plain = own
            .chain([("HOME", Some("/tmp"))])
            .map(|(name, value)| (name.to_owned(), value));
        let stores = std::iter::once(("", self.storage))
            .chain(self.events.map(|store| (EVENTS_PREFIX, store)));
        let stores = stores.flat_map(|(prefix, store)| {
            // An empty endpoint still shows that the store has settings of its own.
            let endpoint = store
                .endpoint
                .as_deref()
                .or((!prefix.is_empty()).then_some(""));
            [
                ("ENDPOINT", endpoint),
                ("REGION", store.region.as_deref()),
                ("CA", store.ca_certificate.as_deref()),
            ]
            .map(|(name, value)| (format!("{prefix}PARAPET_STORAGE_{name}"), value))
        });
        plain
            .chain(stores)
            .filter_map(|(name, value)| Some(json!({"name": name, "value": literal(value?)})))
            .collect()
    }

    fn secrets(&self) -> Value {
        let sources = self.sources.iter().enumerate();
        let own = sources.filter_map(|(index, source)| {
            Some((source_variable_prefix(index), source.storage.as_ref()?))
        });
        std::iter::once((String::new(), self.storage))
            .chain(own)
            .chain(self.events.map(|store| (EVENTS_PREFIX.into(), store)))
            .filter_map(|(prefix, store)| {
                Some(json!({"prefix": prefix, "secretRef": store.secret_ref.as_ref()?}))
            })
            .collect()
    }
}

/// The user's labels and annotations, and over them those by which the operator finds its own.
pub fn marks(
    owner: &impl Resource<DynamicType = ()>,
    component: &str,
    settings: &PodSettings,
) -> Marks {
    let mut marks = Marks {
        labels: settings.labels.clone(),
        annotations: settings.annotations.clone(),
    };
    marks.labels.extend(names::selector(owner, component));
    marks
        .annotations
        .insert(names::OWNER.into(), api::title(owner));
    marks
}

/// Azure gives a pod its service account's identity only if it has this label.
pub fn ask_for_identity(marks: &mut Marks, url: &str, connection: &Connection) {
    if url.starts_with("az://") && connection.secret_ref.is_none() {
        marks
            .labels
            .entry("azure.workload.identity/use".into())
            .or_insert_with(|| "true".into());
    }
}

/// The service account that pods run as: the resource's own, its input's, or `default`.
pub fn service_account(
    settings: &PodSettings,
    inherited: Option<&str>,
    config: &Config,
) -> Result<String, Verdict> {
    let name = settings
        .service_account_name
        .as_deref()
        .or(inherited)
        .unwrap_or("default");
    if config
        .service_accounts
        .iter()
        .any(|allowed| allowed == name)
    {
        return Ok(name.to_owned());
    }
    let message = format!(
        "service account {name} is not allowed; use one of [{}], or add it to the chart's \
         allowedServiceAccounts",
        config.service_accounts.join(", ")
    );
    Err(State::Stalled.because(Reason::ServiceAccountNotAllowed, message))
}

fn resources(settings: &PodSettings) -> Value {
    let mut resources = settings.resources.clone();
    for (name, amount) in DEFAULT_REQUESTS {
        // A limit alone is also the request, and a default might exceed it.
        if !resources.limits.contains_key(name) {
            resources
                .requests
                .entry(name.into())
                .or_insert_with(|| Quantity(amount.into()));
        }
    }
    json!(resources)
}

/// Keeps the kubelet from expanding `$(NAME)`, which could put a Secret's value in a message.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}
