//! Creates, updates and deletes what a resource owns, and nothing that it does not.

use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::{
    Api, Resource, ResourceExt,
    api::{
        ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions,
    },
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Context, names};
use crate::api::{Readiness, Reason, State};

/// An annotation with the fingerprint of what the operator last applied.
const APPLIED: &str = "parapet.dev/applied";
const FIELD_MANAGER: &str = "parapet";

/// An object as the operator wants it.
#[derive(Clone, Debug, PartialEq)]
pub struct Child {
    kind: ApiResource,
    /// As JSON, in which form it is compared with the live one and applied.
    pub object: Value,
}

/// The writes of one reconcile, but for the status.
#[derive(Debug, Default)]
pub struct Changes {
    /// Made once and never updated, so that others, such as Kueue, may change them.
    pub create: Option<Child>,
    pub apply: Vec<Child>,
    pub delete: Vec<Deletion>,
    pub annotate: Vec<Annotation>,
}

/// An annotation to set on a running pod, or without a value to remove.
#[derive(Debug, PartialEq)]
pub struct Annotation {
    pub pod: String,
    pub name: &'static str,
    pub value: Option<String>,
}

/// An object to delete. Its uid spares a namesake that was made since.
#[derive(Debug)]
pub struct Deletion {
    kind: ApiResource,
    pub name: String,
    uid: Option<String>,
}

impl Child {
    /// `object` gets its name and its owner here.
    pub fn new<K: Resource<DynamicType = ()> + Serialize>(
        owner: &impl Resource<DynamicType = ()>,
        name: String,
        mut object: K,
    ) -> Self {
        let mut owner_reference = owner.controller_owner_ref(&()).unwrap_or_default();
        // Setting this takes the right to update the owner's finalizers, on clusters that check.
        owner_reference.block_owner_deletion = None;
        *object.meta_mut() = ObjectMeta {
            name: Some(name),
            owner_references: Some(vec![owner_reference]),
            ..object.meta().clone()
        };
        let (kind, mut object) = (ApiResource::erase::<K>(&()), json!(object));
        drop_empty(&mut object);
        object["metadata"]["annotations"][APPLIED] = names::fingerprint(&object).into();
        Self { kind, object }
    }

    pub fn name(&self) -> &str {
        self.object["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn was_applied_to(&self, live: &impl Resource) -> bool {
        let applied = live.annotations().get(APPLIED).map(String::as_str);
        applied == self.object["metadata"]["annotations"][APPLIED].as_str()
    }

    /// Whether `live` has all that is wanted. Fields that others added do not matter, and one that
    /// the operator no longer wants shows in the fingerprint.
    pub fn is_met_by(&self, live: &impl Serialize) -> bool {
        contains(&json!(live), &self.object)
    }
}

impl Deletion {
    pub fn new<K: Resource<DynamicType = ()>>(live: &K) -> Self {
        Self {
            kind: ApiResource::erase::<K>(&()),
            name: live.name_any(),
            uid: live.uid(),
        }
    }
}

/// Whether `owner` is the controller of `object`.
pub fn is_owned(object: &impl Resource, owner: &impl Resource) -> bool {
    let mut references = object.owner_references().iter();
    references.any(|reference| {
        reference.controller == Some(true) && Some(&reference.uid) == owner.meta().uid.as_ref()
    })
}

/// Makes the changes. If one is refused for a reason that a user must mend, returns that.
pub async fn carry_out(
    owner: &impl Resource,
    changes: &Changes,
    context: &Context,
) -> kube::Result<Option<Readiness>> {
    let writer = Writer { owner, context };
    for annotation in &changes.annotate {
        writer.annotate(annotation).await?;
    }
    for deletion in &changes.delete {
        writer.delete(deletion).await?;
    }
    if let Some(child) = &changes.create {
        return refusal(child, writer.create(child).await);
    }
    for child in &changes.apply {
        if let Some(readiness) = refusal(child, writer.apply(child).await)? {
            return Ok(Some(readiness));
        }
    }
    Ok(None)
}

enum Written {
    Done,
    NameTaken,
}

struct Writer<'a, Owner> {
    owner: &'a Owner,
    context: &'a Context,
}

impl<Owner: Resource> Writer<'_, Owner> {
    async fn create(&self, child: &Child) -> kube::Result<Written> {
        let api = self.api(&child.kind);
        let object =
            serde_json::from_value(child.object.clone()).map_err(kube::Error::SerdeError)?;
        self.context.metrics.wrote(&child.kind.kind);
        match api.create(&PostParams::default(), &object).await {
            Err(kube::Error::Api(error)) if error.is_already_exists() => {}
            created => return created.map(|_| Written::Done),
        }
        let live = api.get_metadata(child.name()).await?;
        if !is_owned(&live, self.owner) {
            return Ok(Written::NameTaken);
        }
        // Either the cache is behind, or someone removed the label by which it finds the child.
        let (label, value) = names::MANAGED_BY;
        if live.labels().get(label).is_none_or(|found| found != value) {
            let patch = Patch::Merge(json!({"metadata": {"labels": {label: value}}}));
            api.patch(child.name(), &PatchParams::default(), &patch)
                .await?;
        }
        Ok(Written::Done)
    }

    async fn apply(&self, child: &Child) -> kube::Result<Written> {
        let api = self.api(&child.kind);
        // The cache holds only labelled objects, so it cannot tell whether a stranger is there.
        let live = api.get_metadata_opt(child.name()).await?;
        if live.is_some_and(|live| !is_owned(&live, self.owner)) {
            return Ok(Written::NameTaken);
        }
        self.context.metrics.wrote(&child.kind.kind);
        let parameters = PatchParams::apply(FIELD_MANAGER).force();
        api.patch(child.name(), &parameters, &Patch::Apply(&child.object))
            .await?;
        Ok(Written::Done)
    }

    async fn annotate(&self, annotation: &Annotation) -> kube::Result<()> {
        let patch =
            Patch::Merge(json!({"metadata": {"annotations": {annotation.name: annotation.value}}}));
        self.context.metrics.wrote("Pod");
        match self
            .api(&ApiResource::erase::<Pod>(&()))
            .patch(&annotation.pod, &PatchParams::default(), &patch)
            .await
        {
            Err(kube::Error::Api(error)) if error.is_not_found() => Ok(()),
            patched => patched.map(drop),
        }
    }

    async fn delete(&self, deletion: &Deletion) -> kube::Result<()> {
        let same_object = Preconditions {
            uid: deletion.uid.clone(),
            resource_version: None,
        };
        let parameters = DeleteParams::background().preconditions(same_object);
        self.context.metrics.wrote(&deletion.kind.kind);
        match self
            .api(&deletion.kind)
            .delete(&deletion.name, &parameters)
            .await
        {
            Err(kube::Error::Api(error)) if error.is_not_found() || error.is_conflict() => Ok(()),
            deleted => deleted.map(drop),
        }
    }

    fn api(&self, kind: &ApiResource) -> Api<DynamicObject> {
        let namespace = self.owner.meta().namespace.as_deref().unwrap_or_default();
        Api::namespaced_with(self.context.client.clone(), namespace, kind)
    }
}

fn refusal(child: &Child, written: kube::Result<Written>) -> kube::Result<Option<Readiness>> {
    let title = format!("{} {}", child.kind.kind, child.name());
    let (reason, message) = match written {
        Ok(Written::Done) => return Ok(None),
        Ok(Written::NameTaken) => {
            let advice = "rename this resource or delete that object";
            (
                Reason::NameTaken,
                format!("{title} exists and is not this resource's; {advice}"),
            )
        }
        Err(kube::Error::Api(error)) if matches!(error.code, 400 | 403 | 422) => (
            Reason::InvalidSpec,
            format!("the cluster refused {title}: {}", error.message),
        ),
        Err(error) => return Err(error),
    };
    Ok(Some(State::Stalled.because(reason, message)))
}

/// Removes what the API server would not store, so that wanted and live objects compare.
fn drop_empty(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.values_mut().for_each(drop_empty);
            fields.retain(|_, field| !field.is_null() && *field != json!([]));
        }
        Value::Array(items) => items.iter_mut().for_each(drop_empty),
        _ => {}
    }
}

fn contains(live: &Value, wanted: &Value) -> bool {
    match wanted {
        // The API server rewrites quantities (0.5 becomes 500m); the fingerprint covers them.
        Value::Object(fields) => fields
            .iter()
            .all(|(name, field)| name == "resources" || contains(&live[name], field)),
        Value::Array(items) => live.as_array().is_some_and(|live| {
            items
                .iter()
                .all(|item| live.iter().any(|candidate| contains(candidate, item)))
        }),
        _ => live == wanted || (live.is_null() && wanted == ""),
    }
}
