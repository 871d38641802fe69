//! Finds the artifacts that are old and that nothing refers to.

use std::{
    collections::{BTreeMap, HashSet},
    time::{Duration, SystemTime},
};

use anyhow::Result;

use super::artifacts::{AUGMENTED, DATASETS, MODELS, READ, RESOURCES, WORK};
use crate::{
    events::is_detectors_file,
    store::{KEY_LENGTH, StorePath},
};

const KEYED: [&str; 5] = [READ, DATASETS, AUGMENTED, MODELS, WORK];

/// An artifact, or what an unfinished run has left.
pub struct Unused {
    pub location: StorePath,
    pub bytes: u64,
    /// The time since any of it was written.
    pub age: Duration,
}

/// What is at least `min_age` old, and has a key that neither `references` nor the store's own
/// notes mention. Objects that Parapet did not name are never among them.
pub async fn unused(
    root: &StorePath,
    min_age: Duration,
    references: &[String],
) -> Result<Vec<Unused>> {
    let mut references = references.join("\n");
    for note in root.join(RESOURCES).list().await? {
        references += &String::from_utf8_lossy(&note.location.read().await?);
    }
    let named: HashSet<_> = references
        .split(|symbol: char| !symbol.is_ascii_hexdigit())
        .collect();
    let mut found = Vec::new();
    for folder in KEYED {
        let candidates = by_key(&root.join(folder)).await?.into_iter();
        let unnamed = candidates.filter(|(key, _)| !named.contains(key.as_str()));
        found.extend(unnamed.map(|(_, unused)| unused));
    }
    found.retain(|unused| unused.age >= min_age);
    Ok(found)
}

/// The files of events or samples in a folder that are at least `min_age` old. Cases, and whatever
/// else a detector did not name, are never among them.
pub async fn old_events(folder: &StorePath, min_age: Duration) -> Result<Vec<Unused>> {
    let now = SystemTime::now();
    let files = folder
        .list()
        .await?
        .into_iter()
        .filter(|entry| is_detectors_file(&entry.name));
    let files = files.map(|entry| Unused {
        age: now.duration_since(entry.modified).unwrap_or_default(),
        bytes: entry.size,
        location: entry.location,
    });
    Ok(files.filter(|file| file.age >= min_age).collect())
}

/// Whether any stage has left anything here.
pub async fn is_store(root: &StorePath) -> Result<bool> {
    let notes = root.join(RESOURCES).list().await?;
    Ok(notes.iter().any(|note| note.name.split('/').count() == 3) || !keys(root).await?.is_empty())
}

/// Whether a reference mentions a key that is in the store.
pub async fn names_something(root: &StorePath, reference: &str) -> Result<bool> {
    Ok(keys(root).await?.iter().any(|key| reference.contains(key)))
}

async fn keys(root: &StorePath) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    for folder in KEYED {
        keys.extend(by_key(&root.join(folder)).await?.into_keys());
    }
    Ok(keys)
}

async fn by_key(folder: &StorePath) -> Result<BTreeMap<String, Unused>> {
    let now = SystemTime::now();
    let mut found = BTreeMap::new();
    for entry in folder.list().await? {
        let Some((key, _)) = entry.name.split_once('/').filter(|(key, _)| is_key(key)) else {
            continue;
        };
        let unused = found.entry(key.to_owned()).or_insert_with(|| Unused {
            location: folder.join(key),
            bytes: 0,
            age: Duration::MAX,
        });
        unused.bytes += entry.size;
        unused.age = unused
            .age
            .min(now.duration_since(entry.modified).unwrap_or_default());
    }
    Ok(found)
}

fn is_key(name: &str) -> bool {
    name.len() == KEY_LENGTH && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}
