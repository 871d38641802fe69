//! Where traffic comes from.

use std::{fmt, io};

use anyhow::{Context, Result, bail, ensure};
use tokio::runtime::Handle;
use tokio_util::io::SyncIoBridge;
use url::Url;

use super::{Label, Position, Record, formats, synthetic, web};
use crate::progress::{Progress, Stopped};
use crate::redact::masked_address;
use crate::settings::ColumnMapping;
use crate::store::{self, Access, Location};
use crate::{invalid, temporary};

/// Folders that a detector or a reviewer fills, and that are therefore missing on the first day.
const FILLED_LATER: [&str; 5] = ["events", "samples", "passed", "flagged", "cases"];

/// Whether each request must have a label, its own or its source's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Labels {
    Required,
    Optional,
}

/// A file, a folder or prefix of files, a download, standard input or the built-in sample.
#[derive(Clone, Debug)]
pub struct Source {
    place: Place,
    pub(super) label: Option<Label>,
    columns: Vec<ColumnMapping>,
    may_be_empty: bool,
}

#[derive(Clone, Debug)]
enum Place {
    Stored(Location),
    Web(Url),
    StandardInput,
    Sample,
}

impl Source {
    /// The name of the synthetic sample traffic.
    pub const SAMPLE: &str = "builtin:sample";

    /// Takes a path, an object-store or web URL, `-` or [`Source::SAMPLE`]. `label` is that of all
    /// its requests. Nothing is read yet.
    pub fn open(name: &str, label: Option<Label>) -> Result<Self> {
        Self::open_with(name, label, &Access::from_environment())
    }

    /// Like [`Source::open`], with explicit settings for a cloud store.
    pub fn open_with(name: &str, label: Option<Label>, access: &Access) -> Result<Self> {
        let place = match name {
            "-" => Place::StandardInput,
            Self::SAMPLE => Place::Sample,
            _ if name.starts_with("https://") || name.starts_with("http://") => {
                Place::Web(name.parse().map_err(|error| {
                    invalid::settings(format!("a source's web address is not valid: {error}"))
                })?)
            }
            _ => Place::Stored(Location::open_with(name, access)?),
        };
        let folder = name
            .trim_end_matches('/')
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let is_folder = matches!(&place, Place::Stored(location) if location.local_path().is_some_and(|path| path.is_dir()));
        Ok(Self {
            may_be_empty: is_folder || FILLED_LATER.contains(&folder),
            place,
            label,
            columns: Vec::new(),
        })
    }

    /// Says which columns hold which fields, where their names are not the usual ones.
    pub fn with_columns(self, columns: &[ColumnMapping]) -> Self {
        Self {
            columns: columns.into(),
            ..self
        }
    }

    /// Makes a missing or empty source a warning, where it would be an error.
    pub fn may_be_empty(self) -> Self {
        Self {
            may_be_empty: true,
            ..self
        }
    }

    /// Hands each record to `visit` in order, holding only one at a time. Returns a warning for
    /// each file in which some rows held no request, and logs it too.
    ///
    /// This blocks, so call it on a blocking thread of a Tokio runtime.
    pub fn for_each(
        &self,
        labels: Labels,
        visit: impl FnMut(Record, Position) -> Result<()>,
    ) -> Result<Vec<String>> {
        self.read_files(labels, visit).map_err(|error| {
            if error.chain().any(lies_outside_the_data) {
                error
            } else {
                invalid::data(format!("{error:#}"))
            }
        })
    }

    fn read_files(
        &self,
        labels: Labels,
        mut visit: impl FnMut(Record, Position) -> Result<()>,
    ) -> Result<Vec<String>> {
        let mut is_empty = true;
        let mut visit = |record, at: Position| {
            is_empty = false;
            visit(
                self.labelled(record, labels)
                    .with_context(|| at.to_string())?,
                at,
            )
        };
        let mut warnings = Vec::new();
        let mut read_file = |name: String, input: &mut dyn io::Read| {
            let warning = formats::read(&name, input, &self.columns, &mut visit)?;
            warnings.extend(warning.inspect(|warning| tracing::warn!("{warning}")));
            anyhow::Ok(())
        };
        match &self.place {
            Place::Stored(location) => {
                let runtime = Handle::current();
                let files = match runtime.block_on(location.objects()) {
                    Err(store::Error::NotFound { .. }) if self.may_be_empty => Vec::new(),
                    files => files?,
                };
                for file in files {
                    read_file(file.to_string(), &mut runtime.block_on(file.reader())?)?;
                }
            }
            Place::Web(url) => {
                let download = Handle::current().block_on(web::download(url));
                let download = download.with_context(|| format!("cannot download {self}"))?;
                read_file(self.to_string(), &mut SyncIoBridge::new(download))?;
            }
            Place::StandardInput => read_file(self.to_string(), &mut io::stdin())?,
            Place::Sample => {
                for (number, record) in (1..).zip(synthetic::sample()) {
                    visit(record, Position::row(Self::SAMPLE, number))?;
                }
            }
        }
        if is_empty {
            ensure!(self.may_be_empty, "{self} holds no requests");
            let warning = format!("{self} holds no requests yet");
            tracing::warn!("{warning}");
            warnings.push(warning);
        }
        Ok(warnings)
    }

    fn labelled(&self, mut record: Record, labels: Labels) -> Result<Record> {
        match (record.label, self.label) {
            (Some(own), Some(given)) if own != given => {
                bail!("the request is labelled {own}, but its source is labelled {given}")
            }
            (None, None) if labels == Labels::Required => bail!(
                "the request has no label; give it one (benign or malicious), or label the whole \
                 source (--benign, --malicious, or `label` in a Dataset)"
            ),
            (own, given) => record.label = own.or(given),
        }
        Ok(record)
    }
}

/// Whether an error is the machine's, a server's or a request to stop.
fn lies_outside_the_data(cause: &(dyn std::error::Error + 'static)) -> bool {
    if let Some(error) = cause.downcast_ref::<io::Error>() {
        return error.raw_os_error().is_some()
            || error
                .get_ref()
                .is_some_and(|inner| lies_outside_the_data(inner));
    }
    let in_table = || match cause.downcast_ref::<csv::Error>().map(csv::Error::kind) {
        Some(csv::ErrorKind::Io(error)) => lies_outside_the_data(error),
        _ => false,
    };
    cause.is::<store::Error>()
        || cause.is::<reqwest::Error>()
        || cause.is::<temporary::Error>()
        || cause.is::<Stopped>()
        || in_table()
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Stored(location) => location.fmt(formatter),
            Place::Web(url) => formatter.write_str(&masked_address(url.as_str())),
            Place::StandardInput => formatter.write_str("standard input"),
            Place::Sample => formatter.write_str(Self::SAMPLE),
        }
    }
}

/// All records of these sources as they are, each with a label. Blocks like [`Source::for_each`].
pub fn read(sources: &[Source], progress: &Progress) -> Result<Vec<Record>> {
    progress.begin("reading", 0);
    let mut records = Vec::new();
    for source in sources {
        source.for_each(Labels::Required, |record, _| {
            progress.advance(1);
            records.push(record);
            Ok(progress.check()?)
        })?;
    }
    check_found(sources, records.len())?;
    Ok(records)
}

/// Some of the sources may be empty, but not all.
pub(super) fn check_found(sources: &[Source], requests: usize) -> Result<()> {
    let names: Vec<_> = sources.iter().map(Source::to_string).collect();
    ensure!(
        requests > 0 || sources.is_empty(),
        store::Error::NotFound {
            location: format!("traffic in {}", names.join(" or "))
        }
    );
    Ok(())
}
