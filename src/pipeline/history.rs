//! The decisions of each training job's gate. They outlive the models that they are about.

use std::collections::BTreeMap;
use std::collections::BTreeSet;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::artifacts::{HISTORY, RESOURCES};
use crate::api::{ArtifactRef, TrainingSummary};
use crate::eval::compare::Change;
use crate::store::{self, StorePath};

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub time: Option<Timestamp>,
    pub model: ArtifactRef,
    pub data: Option<ArtifactRef>,
    pub figures: TrainingSummary,
    /// The digest of the model that was the last good one.
    pub against: Option<String>,
    pub passed: bool,
    /// Why it was refused, or why it passed without being compared.
    pub reasons: Vec<String>,
    pub changes: Vec<Change>,
}

/// A decision that is made again keeps its first time.
pub(super) async fn record(folder: &StorePath, decision: &Decision) -> Result<()> {
    let key = store::key(&(
        &decision.model.digest,
        &decision.against,
        decision.passed,
        &decision.reasons,
    ));
    let content = serde_json::to_vec_pretty(decision)?;
    folder
        .join(&format!("{key}.json"))
        .create(content.into())
        .await?;
    Ok(())
}

/// A training job's decisions, oldest first, and the digest of its last good model.
#[derive(Default)]
pub struct History {
    pub decisions: Vec<Decision>,
    pub last_good: Option<String>,
}

/// By `namespace/name`.
pub async fn read(root: &StorePath) -> Result<BTreeMap<String, History>> {
    let mut histories = BTreeMap::<String, History>::new();
    for entry in root.join(HISTORY).list().await? {
        if let Some((owner, _)) = entry
            .name
            .rsplit_once('/')
            .filter(|_| entry.name.ends_with("json"))
        {
            histories
                .entry(owner.into())
                .or_default()
                .decisions
                .push(parse(&entry.location).await?);
        }
    }
    for entry in root.join(RESOURCES).list().await? {
        let Some(owner) = entry.name.strip_suffix("/train.json") else {
            continue;
        };
        let GateState {
            last_good, figures, ..
        } = parse(&entry.location).await?;
        let history = histories.entry(owner.into()).or_default();
        history.last_good = Some(last_good.digest.clone());
        // A store of format 1 has no decisions.
        if history
            .decisions
            .iter()
            .all(|decision| decision.model != last_good)
        {
            history.decisions.push(Decision {
                time: entry.modified.try_into().ok(),
                model: last_good,
                data: None,
                figures,
                against: None,
                passed: true,
                reasons: Vec::new(),
                changes: Vec::new(),
            });
        }
    }
    for history in histories.values_mut() {
        history.decisions.sort_by_key(|decision| decision.time);
    }
    Ok(histories)
}

async fn parse<T: DeserializeOwned>(file: &StorePath) -> Result<T> {
    serde_json::from_slice(&file.read().await?).with_context(|| format!("reading {file}"))
}

/// What the store remembers of a training job. `parapet prune` spares all that it names.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GateState {
    pub last_good: ArtifactRef,
    pub figures: TrainingSummary,
    /// What that was trained on.
    pub data: Option<ArtifactRef>,
    /// The best model so far, if that is an earlier one. Each candidate is compared with it too, so
    /// that losses too small to refuse cannot add up.
    pub best: Option<ArtifactRef>,
    /// The digests of all models that have passed, so that going back to one always works.
    pub passed: BTreeSet<String>,
}
