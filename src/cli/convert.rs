//! `parapet convert`: how a file is read.

use anyhow::Result;
use rayon::prelude::*;

use super::data::Data;
use super::{blocking, terminal};
use crate::dataset::{self, Labels, Record};
use crate::redact::replace_secrets;

#[derive(clap::Args)]
pub struct Convert {
    #[command(flatten)]
    data: Data,
    /// Print passwords, tokens and session cookies as they are.
    #[arg(long)]
    keep_secrets: bool,
}

impl Convert {
    pub async fn run(self) -> Result<()> {
        let sources = self.data.sources()?;
        let line = move |mut record: Record| {
            if !self.keep_secrets {
                replace_secrets(&mut record.request);
            }
            Ok(serde_json::to_string(&record)? + "\n")
        };
        blocking(move || {
            dataset::in_portions(&sources, Labels::Optional, |records, _| {
                terminal::print(
                    &records
                        .into_par_iter()
                        .map(line)
                        .collect::<Result<Vec<_>>>()?
                        .concat(),
                )
            })
        })
        .await
    }
}
