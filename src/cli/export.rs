//! `parapet export-builtin`. Later operators run it from this release's image, so it must not change.

use anyhow::Result;

use crate::model::builtin;
use crate::store::{StorePath, artifact};

#[derive(clap::Args)]
pub struct Export {
    folder: String,
}

impl Export {
    pub async fn run(self) -> Result<()> {
        artifact::publish(&StorePath::open(&self.folder)?, builtin().files.clone()).await?;
        Ok(())
    }
}
