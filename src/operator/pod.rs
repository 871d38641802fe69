//! The pod that workers and detectors share. It passes the `restricted` Pod Security level.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerPort, EmptyDirVolumeSource, EnvFromSource, EnvVar,
    LocalObjectReference, PersistentVolumeClaimVolumeSource, PodSecurityContext, PodSpec,
    ResourceRequirements, SeccompProfile, SecretEnvSource, SecurityContext, Toleration, Volume,
    VolumeMount,
};
use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::ObjectMeta};
use kube::Resource;

use super::{Config, names};
use crate::api::{
    self, Connection, GPU, PodSettings, Readiness, Reason, Source, State, claim_folder,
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
    pub ports: &'a [(&'a str, u16)],
    pub variables: Vec<(&'static str, String)>,
    /// The store that the pod's variables describe.
    pub storage: &'a Connection,
    /// Sources, each of which may bring a Secret or a volume claim.
    pub sources: &'a [Source],
    /// The store for a detector's events, if they have one of their own.
    pub events: Option<&'a Connection>,
}

impl Pod<'_> {
    /// The pod's spec, which has one container.
    pub fn spec(&self, config: &Config) -> PodSpec {
        let settings = self.settings;
        let for_gpu = settings.wants_gpu().then(|| Toleration {
            key: Some(GPU.into()),
            operator: Some("Exists".into()),
            effect: Some("NoSchedule".into()),
            ..Toleration::default()
        });
        let own_pull_secrets = settings
            .image_pull_secrets
            .iter()
            .map(|secret| &secret.name);
        let pull_secrets: BTreeSet<_> =
            own_pull_secrets.chain(&config.image_pull_secrets).collect();
        let pull_secrets = pull_secrets
            .into_iter()
            .map(|name| LocalObjectReference { name: name.clone() });
        let mut pod = PodSpec {
            service_account_name: Some(self.service_account.into()),
            automount_service_account_token: Some(false),
            enable_service_links: Some(false),
            node_selector: Some(settings.node_selector.clone()),
            tolerations: Some(
                settings
                    .tolerations
                    .iter()
                    .cloned()
                    .chain(for_gpu)
                    .collect(),
            ),
            affinity: settings.affinity.clone(),
            priority_class_name: settings.priority_class_name.clone(),
            image_pull_secrets: Some(pull_secrets.collect()),
            security_context: Some(PodSecurityContext {
                run_as_non_root: Some(true),
                seccomp_profile: Some(SeccompProfile {
                    type_: "RuntimeDefault".into(),
                    ..SeccompProfile::default()
                }),
                ..PodSecurityContext::default()
            }),
            containers: vec![self.container(config)],
            ..PodSpec::default()
        };
        let scratch = Volume {
            name: "tmp".into(),
            empty_dir: Some(EmptyDirVolumeSource::default()),
            ..Volume::default()
        };
        mount(&mut pod, scratch, "/tmp");
        let claims = self
            .sources
            .iter()
            .filter_map(|source| source.volume_claim.as_ref());
        let claims: BTreeSet<_> = claims.map(|claim| &claim.name).collect();
        for (index, claim) in claims.into_iter().enumerate() {
            let source = PersistentVolumeClaimVolumeSource {
                claim_name: claim.clone(),
                read_only: Some(true),
            };
            let volume = Volume {
                name: format!("claim-{index}"),
                persistent_volume_claim: Some(source),
                ..Volume::default()
            };
            mount(&mut pod, volume, &claim_folder(claim));
        }
        pod
    }

    fn container(&self, config: &Config) -> Container {
        let mut image = config.image.clone();
        let mut arguments: Vec<_> = self
            .arguments
            .iter()
            .map(|argument| literal(argument))
            .collect();
        if self.settings.wants_gpu() {
            image = config.cuda_image.clone().unwrap_or(image + "-cuda");
            arguments.push("--gpu".into());
        }
        let port = |&(name, port): &(&str, u16)| ContainerPort {
            name: Some(name.into()),
            container_port: port.into(),
            ..ContainerPort::default()
        };
        Container {
            name: CONTAINER.into(),
            image: Some(image),
            image_pull_policy: config.image_pull_policy.clone().into(),
            args: Some(arguments),
            ports: Some(self.ports.iter().map(port).collect()),
            env: Some(self.environment()),
            env_from: Some(self.secrets()),
            resources: Some(resources(self.settings)),
            security_context: Some(SecurityContext {
                allow_privilege_escalation: Some(false),
                read_only_root_filesystem: Some(true),
                capabilities: Some(Capabilities {
                    drop: Some(vec!["ALL".into()]),
                    add: None,
                }),
                ..SecurityContext::default()
            }),
            ..Container::default()
        }
    }

    fn environment(&self) -> Vec<EnvVar> {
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
            .filter_map(|(name, value)| {
                Some(EnvVar {
                    name,
                    value: Some(literal(value?)),
                    value_from: None,
                })
            })
            .collect()
    }

    fn secrets(&self) -> Vec<EnvFromSource> {
        let sources = self.sources.iter().enumerate();
        let own = sources.filter_map(|(index, source)| {
            Some((source_variable_prefix(index), source.storage.as_ref()?))
        });
        std::iter::once((String::new(), self.storage))
            .chain(own)
            .chain(self.events.map(|store| (EVENTS_PREFIX.into(), store)))
            .filter_map(|(prefix, store)| {
                let secret = SecretEnvSource {
                    name: store.secret_ref.as_ref()?.name.clone(),
                    optional: None,
                };
                Some(EnvFromSource {
                    prefix: Some(prefix),
                    secret_ref: Some(secret),
                    config_map_ref: None,
                })
            })
            .collect()
    }
}

/// Adds a volume to the pod and to its container. Only a scratch volume is writable.
pub fn mount(pod: &mut PodSpec, volume: Volume, path: &str) {
    pod.containers[0]
        .volume_mounts
        .get_or_insert_default()
        .push(VolumeMount {
            name: volume.name.clone(),
            mount_path: path.into(),
            read_only: volume.empty_dir.is_none().then_some(true),
            ..VolumeMount::default()
        });
    pod.volumes.get_or_insert_default().push(volume);
}

/// The user's labels and annotations, and over them those by which the operator finds its own.
pub fn metadata(
    owner: &impl Resource<DynamicType = ()>,
    component: &str,
    settings: &PodSettings,
) -> ObjectMeta {
    let (mut labels, mut annotations) = (settings.labels.clone(), settings.annotations.clone());
    labels.extend(names::selector(owner, component));
    annotations.insert(names::OWNER.into(), api::title(owner));
    ObjectMeta {
        labels: Some(labels),
        annotations: Some(annotations),
        ..ObjectMeta::default()
    }
}

/// Azure gives a pod its service account's identity only if it has this label.
pub fn ask_for_identity(metadata: &mut ObjectMeta, url: &str, connection: &Connection) {
    if url.starts_with("az://") && connection.secret_ref.is_none() {
        let labels = metadata.labels.get_or_insert_default();
        labels
            .entry("azure.workload.identity/use".into())
            .or_insert_with(|| "true".into());
    }
}

/// The service account that pods run as: the resource's own, its input's, or `default`.
pub fn service_account(
    settings: &PodSettings,
    inherited: Option<&str>,
    config: &Config,
) -> Result<String, Readiness> {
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

fn resources(settings: &PodSettings) -> ResourceRequirements {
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
    ResourceRequirements {
        requests: Some(resources.requests),
        limits: Some(resources.limits).filter(|limits| !limits.is_empty()),
        claims: None,
    }
}

/// Keeps the kubelet from expanding `$(NAME)`, which could put a Secret's value in a message.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}
