//! The arguments that name traffic.

use anyhow::Result;

use crate::dataset::{self, Counts, Label, Options, Record, Screened, Source};
use crate::progress::Progress;
use crate::settings::{ColumnMapping, Screening, SplitSettings};

#[derive(clap::Args)]
pub struct Data {
    /// Files, folders, patterns or URLs of access logs, JSON, HAR, raw HTTP, CSV or Parquet, plain or
    /// compressed; `-` for standard input; `builtin:sample` for synthetic sample traffic.
    #[arg(value_name = "DATA", required_unless_present_any = ["benign", "malicious"])]
    labelled: Vec<String>,
    /// Traffic in which every request is benign.
    #[arg(long, value_name = "DATA")]
    benign: Vec<String>,
    /// Traffic in which every request is an attack.
    #[arg(long, value_name = "DATA")]
    malicious: Vec<String>,
    /// The column that holds a field, where its name is not a usual one. The fields are method,
    /// url, query, body, headers, label, attack, status, time, client and header:NAME, or
    /// ignore.
    #[arg(long = "column", value_name = "FIELD=COLUMN")]
    columns: Vec<ColumnMapping>,
    /// For a log whose layout is not recognised: nginx's `log_format` or Apache's `LogFormat`.
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<String>,
}

#[derive(clap::Args)]
pub struct Cases {
    /// Requests whose label a person has checked, as `parapet review` writes them. They outrank the
    /// labels of the other data. May be repeated.
    #[arg(id = "cases", long = "cases", value_name = "DATA")]
    pub names: Vec<String>,
}

impl Cases {
    /// Blocks.
    pub fn read(&self, screening: Screening) -> Result<Vec<Record>> {
        let sources = self.names.iter().map(|name| Source::open(name, None));
        Ok(dataset::read_cases(&sources.collect::<Result<Vec<_>>>()?, screening)?.0)
    }
}

impl Data {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let groups = [&self.labelled, &self.benign, &self.malicious];
        groups.into_iter().flatten().map(String::as_str)
    }

    pub fn sources(&self) -> Result<Vec<Source>> {
        let groups = [
            (&self.labelled, None),
            (&self.benign, Some(Label::Benign)),
            (&self.malicious, Some(Label::Malicious)),
        ];
        let named = groups
            .into_iter()
            .flat_map(|(names, label)| names.iter().map(move |name| (name, label)));
        named
            .map(|(name, label)| {
                Ok(Source::open(name, label)?.with_options(Options {
                    columns: self.columns.clone(),
                    log_format: self.log_format.clone(),
                }))
            })
            .collect()
    }

    /// The records, screened and split. Blocks.
    pub fn for_learning(
        &self,
        screening: Screening,
        seed: u32,
        progress: &Progress,
    ) -> Result<Vec<Record>> {
        let split = SplitSettings::without_test(seed.into());
        let Screened { records, read, .. } =
            dataset::read_screened(&self.sources()?, screening, &split, progress)?;
        tracing::info!("read {read} requests, and kept {}", Counts::of(&records));
        Ok(records)
    }
}
