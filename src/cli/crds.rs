//! `parapet crds`

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::terminal;
use crate::api;

#[derive(clap::Args)]
pub struct Crds {
    /// Write each definition to a file of its own in this folder.
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print a reference of their fields, in Markdown.
    #[arg(long, conflicts_with = "out")]
    reference: bool,
}

impl Crds {
    pub fn run(self) -> Result<()> {
        if self.reference {
            return terminal::print(&api::reference());
        }
        let definitions = api::definitions();
        let Some(folder) = &self.out else {
            return definitions
                .iter()
                .try_for_each(|definition| terminal::print(&api::to_yaml(definition)?));
        };
        let file_of = |definition: &Value| {
            let name = definition["metadata"]["name"].as_str().unwrap_or_default();
            folder.join(format!("{name}.yaml"))
        };
        for definition in &definitions {
            check_replaceable(&file_of(definition), definition)?;
        }
        for definition in &definitions {
            let (file, yaml) = (file_of(definition), api::to_yaml(definition)?);
            fs::create_dir_all(folder)
                .and_then(|()| fs::write(&file, yaml))
                .with_context(|| format!("writing {}", file.display()))?;
        }
        Ok(())
    }
}

/// A file may be replaced if it is this definition, with no version that this release lacks.
fn check_replaceable(file: &Path, definition: &Value) -> Result<()> {
    if !file.exists() {
        return Ok(());
    }
    let text = fs::read(file).with_context(|| format!("reading {}", file.display()))?;
    let identity = |definition: &Value| {
        let versions = definition["spec"]["versions"]
            .as_array()
            .into_iter()
            .flatten();
        let versions = versions.map(|version| version["name"].clone());
        [&definition["kind"], &definition["metadata"]["name"]]
            .into_iter()
            .cloned()
            .chain(versions)
            .collect::<Vec<_>>()
    };
    let found = serde_saphyr::from_slice::<Value>(&text);
    ensure!(
        found.is_ok_and(|found| identity(&found) == identity(definition)),
        "{} exists, and is not this definition; move it, or choose another --out",
        file.display()
    );
    Ok(())
}
