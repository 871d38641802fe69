//! Tells users how a resource stands: in its status, and in an Event when that changes.

use k8s_openapi::{
    api::events::v1::Event,
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
    jiff::Timestamp,
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, Patch, PatchParams, PostParams},
    core::error_boundary::InvalidObject,
};
use serde_json::json;

use super::{Context, names, now, plan::Managed};
use crate::api::{self, HasHealth, Health, Readiness, Reason, State};

/// Writes `status` with the conditions that follow from `verdict`, unless nothing would change.
pub async fn status<K: Managed>(
    resource: &K,
    mut status: K::Status,
    readiness: &Readiness,
    context: &Context,
) -> kube::Result<()> {
    let reason_before = status
        .health()
        .condition("Ready")
        .map(|ready| ready.reason.clone());
    status.health_mut().record(
        readiness,
        resource.meta().generation.unwrap_or_default(),
        now(),
    );
    if resource.status() == Some(&status) {
        return Ok(());
    }
    let mut updated = resource.clone();
    *updated.status_mut() = Some(status);
    let api = Api::<K>::namespaced(
        context.client.clone(),
        &resource.namespace().unwrap_or_default(),
    );
    context.metrics.wrote(&K::kind(&()));
    match api
        .replace_status(&resource.name_any(), &PostParams::default(), &updated)
        .await
    {
        // The plan was made from an old version. The new one is on its way and wakes us again.
        Err(kube::Error::Api(error)) if error.is_conflict() || error.is_not_found() => {
            return Ok(());
        }
        written => written?,
    };
    if reason_before != Some(readiness.reason.name()) {
        announce(resource, readiness, context).await;
    }
    Ok(())
}

/// Marks a resource that this operator cannot read, as after a downgrade. Its children stay.
pub async fn undecodable<K: Managed>(
    invalid: &InvalidObject,
    context: &Context,
) -> kube::Result<()> {
    let ObjectMeta {
        name: Some(name),
        namespace: Some(namespace),
        generation,
        ..
    } = &invalid.metadata
    else {
        return Ok(());
    };
    let kind = ApiResource::erase::<K>(&());
    let api = Api::<DynamicObject>::namespaced_with(context.client.clone(), namespace, &kind);
    let Some(mut object) = api.get_opt(name).await? else {
        return Ok(());
    };
    let before: Health = serde_json::from_value(object.data["status"].take()).unwrap_or_default();
    let message = format!("this version of the operator cannot read the resource: {invalid}");
    let mut health = before.clone();
    let readiness = State::Stalled.because(Reason::InvalidSpec, message);
    health.record(&readiness, generation.unwrap_or_default(), now());
    if health != before && object.metadata.generation == *generation {
        context.metrics.wrote(&kind.kind);
        let patch = Patch::Merge(json!({"status": health}));
        api.patch_status(name, &PatchParams::default(), &patch)
            .await?;
    }
    Ok(())
}

/// kube's `Recorder` names an Event after its object, which fails for long names.
async fn announce<K: Managed>(resource: &K, readiness: &Readiness, context: &Context) {
    let (title, namespace) = (
        api::title(resource),
        resource.namespace().unwrap_or_default(),
    );
    tracing::info!(namespace, resource = title, reason = ?readiness.reason, "{}", readiness.message);
    let is_warning = readiness.state == State::Stalled || readiness.reason.is_trouble();
    let prefix = names::shorten(&resource.name_any(), 40);
    let event = Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{prefix}-")),
            ..Default::default()
        },
        event_time: Some(MicroTime(Timestamp::now())),
        regarding: Some(resource.object_ref(&())),
        type_: Some(if is_warning { "Warning" } else { "Normal" }.into()),
        action: Some("Reconcile".into()),
        reason: Some(readiness.reason.name()),
        note: Some(readiness.message.clone()),
        reporting_controller: Some("parapet.dev/operator".into()),
        reporting_instance: Some(
            context
                .config
                .identity
                .as_deref()
                .unwrap_or("parapet")
                .into(),
        ),
        ..Event::default()
    };
    context.metrics.wrote("Event");
    let api = Api::namespaced(context.client.clone(), &namespace);
    // The status has said it already, so a lost Event is not worth a second reconcile.
    if let Err(error) = api.create(&PostParams::default(), &event).await {
        tracing::debug!(%error, "cannot record an Event");
    }
}
