//! A training run's checkpoint in the store: one object, its digest and then its content.

use anyhow::Result;
use bytes::Bytes;

use super::artifacts::wait;
use crate::{
    store::{self, StorePath},
    train::Checkpoints,
};

pub struct StoredCheckpoint(pub StorePath);

impl Checkpoints for StoredCheckpoint {
    fn load(&self) -> Result<Option<Bytes>> {
        let Some(mut content) = wait(self.0.read_optional())? else {
            return Ok(None);
        };
        let digest = content.split_to(store::digest(&[]).len().min(content.len()));
        if digest != store::digest(&content) {
            tracing::warn!("{} is corrupt; training starts again", self.0);
            return Ok(None);
        }
        tracing::info!("resuming from {}", self.0);
        Ok(Some(content))
    }

    /// Training goes on without the store, which may well be back by the end.
    fn save(&self, content: Bytes) -> Result<()> {
        let framed = [store::digest(&content).as_bytes(), &content].concat();
        if let Err(error) = wait(self.0.write(framed.into())) {
            tracing::warn!("cannot save a checkpoint: {error}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_checkpoint_counts_as_none() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let _inside = runtime.enter();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("checkpoint");
        let checkpoint = StoredCheckpoint(StorePath::open(path.to_str().unwrap()).unwrap());
        checkpoint.save("step 7".into()).unwrap();
        assert_eq!(checkpoint.load().unwrap().unwrap(), "step 7");

        let whole = std::fs::read(&path).unwrap();
        for length in [0, 10, whole.len() - 1] {
            std::fs::write(&path, &whole[..length]).unwrap();
            assert_eq!(checkpoint.load().unwrap(), None);
        }
    }
}
