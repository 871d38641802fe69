//! Where the stages keep things in a store, and how they wait for it.
//!
//! ```text
//! datasets/KEY  augmented/KEY  models/KEY    artifacts
//! read/KEY                                   the sample of one file of a source
//! work/KEY                                   checkpoints and shards of an unfinished run
//! resources/NAMESPACE/NAME/STAGE.json        each resource's latest good result
//! history/NAMESPACE/NAME/KEY.json            each decision of a training job's gate
//! ```

use std::time::Duration;

use anyhow::{Context, Result};
use backon::{BlockingRetryable, ConstantBuilder};
use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};
use tokio::runtime::Handle;

use crate::{
    api::{ArtifactRef, Outcome, Task},
    dataset::{self, Record},
    progress::Progress,
    store::{self, Artifact, Error, Files, StorePath, artifact},
};

pub const DATASETS: &str = "datasets";
pub const AUGMENTED: &str = "augmented";
pub const MODELS: &str = "models";
pub const READ: &str = "read";
pub const WORK: &str = "work";
pub const HISTORY: &str = "history";
pub const RESOURCES: &str = "resources";

/// The file of an artifact that holds requests.
pub const REQUESTS: &str = "requests.jsonl.gz";
/// The file with an artifact's figures, so that reusing it takes no computing.
pub const SUMMARY: &str = "summary.json";

/// A finished result is worth about ten minutes' wait for a store that is down.
const PATIENCE: ConstantBuilder = ConstantBuilder::new()
    .with_delay(Duration::from_secs(2))
    .with_max_times(100);

/// One resource's view of its store.
pub struct ArtifactStore<'a> {
    owner: &'a str,
    root: StorePath,
    progress: &'a Progress,
}

/// An artifact and its place.
pub struct Stored {
    pub location: StorePath,
    pub artifact: Artifact,
    /// It was there already.
    pub reused: bool,
}

/// Blocks until a storage operation has ended.
pub fn wait<T>(operation: impl Future<Output = T>) -> T {
    Handle::current().block_on(operation)
}

impl<'a> ArtifactStore<'a> {
    pub fn open(task: &'a Task, progress: &'a Progress) -> Result<Self> {
        let root = StorePath::open(&task.storage.url)?;
        Ok(Self {
            owner: &task.owner,
            root,
            progress,
        })
    }

    pub fn place(&self, folder: &str, key: &str) -> StorePath {
        self.root.join(folder).join(key)
    }

    /// The artifact at `location`, unless it is missing or corrupt and so has to be made.
    pub fn find(&self, location: &StorePath) -> Result<Option<Stored>> {
        self.progress.begin("looking in the store", 0);
        match wait(artifact::read(location)) {
            Ok(artifact) => Ok(Some(Stored {
                location: location.clone(),
                artifact,
                reused: true,
            })),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error @ Error::Corrupt { .. }) => {
                tracing::warn!("{error}; it will be made again");
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    pub fn find_or_make(
        &self,
        location: &StorePath,
        make: impl FnOnce() -> Result<Files>,
    ) -> Result<Stored> {
        match self.find(location)? {
            Some(stored) => Ok(stored),
            None => self.publish(location, &make()?),
        }
    }

    /// Returns what `location` then holds, which is a rival's result if that came first.
    pub fn publish(&self, location: &StorePath, files: &Files) -> Result<Stored> {
        Ok(Stored {
            location: location.clone(),
            artifact: self.patiently(|| wait(artifact::publish(location, files.clone())))?,
            reused: false,
        })
    }

    pub fn write_patiently(&self, location: &StorePath, content: &Bytes) -> Result<()> {
        self.patiently(|| wait(location.write(content.clone())))
    }

    fn patiently<T>(&self, write: impl FnMut() -> store::Result<T>) -> Result<T> {
        self.progress.begin("storing", 0);
        let written = write
            .retry(PATIENCE)
            .sleep(std::thread::sleep)
            .when(|error| {
                matches!(error, Error::Unavailable { .. }) && self.progress.check().is_ok()
            })
            .notify(|error, _| {
                tracing::warn!("{error}; trying again");
                self.progress.begin("waiting for the store", 0);
            })
            .call();
        written.or_else(|error| {
            self.progress.check()?;
            Err(error.into())
        })
    }

    /// The folder of the resource's past gate decisions.
    pub fn history(&self) -> StorePath {
        self.place(HISTORY, self.owner)
    }

    /// The requests of the resource upstream.
    pub fn requests(&self, input: &ArtifactRef) -> Result<Vec<Record>> {
        self.progress.begin("reading", 0);
        let location = StorePath::open(&input.url)?;
        let artifact = wait(artifact::read_pinned(&location, &input.digest))?;
        Stored {
            location,
            artifact,
            reused: true,
        }
        .requests()
    }

    /// Deletes what only an unfinished run needs. What is left, `parapet prune` removes.
    pub fn clear_work(&self, key: &str) {
        if let Err(error) = wait(artifact::delete(&self.place(WORK, key))) {
            tracing::warn!("cannot clear the run's intermediate files: {error}");
        }
    }

    /// What [`ArtifactStore::write_state`] was last given for this resource.
    pub fn read_state<T: DeserializeOwned>(&self, stage: &str) -> Result<Option<T>> {
        let note = self.note(stage);
        let Some(text) = wait(note.read_optional())? else {
            return Ok(None);
        };
        serde_json::from_slice(&text).with_context(|| format!("{note} does not parse; delete it"))
    }

    /// Notes the resource's latest good result. `parapet prune` spares what such a note names.
    pub fn write_state(&self, stage: &str, result: &impl Serialize) -> Result<()> {
        Ok(wait(
            self.note(stage)
                .write(serde_json::to_vec_pretty(result)?.into()),
        )?)
    }

    fn note(&self, stage: &str) -> StorePath {
        self.place(RESOURCES, &format!("{}/{stage}.json", self.owner))
    }
}

impl Stored {
    pub fn reference(&self) -> ArtifactRef {
        ArtifactRef {
            url: self.location.to_string(),
            digest: self.artifact.digest.clone(),
        }
    }

    pub fn requests(&self) -> Result<Vec<Record>> {
        dataset::decode(&self.location.to_string(), self.file(REQUESTS)?)
    }

    pub fn summary<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_slice(self.file(SUMMARY)?)?)
    }

    /// Where a person can fetch one of the files, if the artifact has it.
    pub fn url_of(&self, name: &str) -> Option<String> {
        let folder = artifact::content_folder(&self.location, &self.artifact.digest);
        self.artifact
            .files
            .contains_key(name)
            .then(|| folder.join(name).to_string())
    }

    pub fn outcome(&self, summary: &impl Serialize) -> Outcome {
        Outcome {
            artifact: Some(self.reference()),
            summary: Some(serde_json::json!(summary)),
            reused: self.reused,
            failure: None,
        }
    }

    fn file(&self, name: &str) -> Result<&[u8]> {
        let file = self.artifact.files.get(name);
        Ok(file.with_context(|| format!("the artifact at {} has no {name}", self.location))?)
    }
}
