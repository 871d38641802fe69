//! `parapet prune`

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{HumanBytes, HumanDuration};
use jiff::{Span, SpanRelativeTo};

use super::{run::DEFAULT_STORE, terminal};
use crate::{
    operator,
    pipeline::prune::{self, Unused},
    redact::masked_address,
    store::{self, StorePath, artifact},
};

#[derive(clap::Args)]
pub struct Prune {
    /// The folder given to `parapet run`, or a Dataset's `storage.url`. By default .parapet, unless
    /// --events is given.
    #[arg(long, value_name = "DIR")]
    store: Option<String>,
    /// A folder of events or samples, whose old files go too. May be repeated.
    #[arg(long, value_name = "DIR")]
    events: Vec<String>,
    /// Spare what is younger than this, such as 30d or 12h.
    #[arg(long, value_name = "AGE", default_value = "30d", value_parser = age)]
    older_than: Duration,
    /// Spare the artifact at this URL too. May be repeated.
    #[arg(long, value_name = "URL")]
    keep: Vec<String>,
    /// For a bucket, do not ask the cluster of the current kubeconfig what it uses.
    #[arg(long)]
    no_cluster: bool,
    /// Delete. Without this, only list what would go.
    #[arg(long)]
    delete: bool,
}

impl Prune {
    pub async fn run(mut self) -> Result<()> {
        let store = self
            .store
            .take()
            .or_else(|| self.events.is_empty().then(|| DEFAULT_STORE.into()));
        if let Some(store) = store {
            let root = StorePath::open(&store)?;
            let unused = self.unused(&root).await?;
            self.remove(&root, &unused, artifact::delete).await?;
        }
        for folder in &self.events {
            let folder = StorePath::open(folder)?;
            let old = prune::old_events(&folder, self.older_than).await?;
            self.remove(&folder, &old, StorePath::delete).await?;
        }
        Ok(())
    }

    async fn unused(&mut self, root: &StorePath) -> Result<Vec<Unused>> {
        ensure!(
            prune::is_store(root).await?,
            "{root} holds no artifacts of Parapet's; check --store"
        );
        for kept in &self.keep {
            let is_there = prune::names_something(root, kept).await?;
            ensure!(
                is_there,
                "{} names no artifact in {root}; check --keep",
                masked_address(kept)
            );
        }
        if !root.is_local() && !self.no_cluster {
            let advice = "cannot ask the cluster what it uses; if none does, pass --no-cluster";
            self.keep
                .extend(operator::references().await.context(advice)?);
        }
        prune::unused(root, self.older_than, &self.keep).await
    }

    async fn remove(
        &self,
        root: &StorePath,
        unused: &[Unused],
        delete: impl AsyncFn(&StorePath) -> store::Result<()>,
    ) -> Result<()> {
        for Unused {
            location,
            bytes,
            age,
        } in unused
        {
            if self.delete {
                delete(location).await?;
            }
            let (size, age) = (HumanBytes(*bytes), HumanDuration(*age));
            terminal::print(&format!("{location}\t{size}\t{age} old\n"))?;
        }
        let size = HumanBytes(unused.iter().map(|unused| unused.bytes).sum());
        match unused.len() {
            0 => eprintln!("Nothing in {root} is old and unused."),
            count if self.delete => eprintln!("Deleted {count}, {size} in all."),
            count => eprintln!("A dry run: --delete would remove these {count}, {size} in all."),
        }
        Ok(())
    }
}

fn age(text: &str) -> Result<Duration> {
    let span: Span = text
        .parse()
        .ok()
        .context("use a number and a unit, such as 30d or 12h")?;
    Ok(span
        .to_duration(SpanRelativeTo::days_are_24_hours())?
        .try_into()?)
}
