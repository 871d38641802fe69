//! Where traffic comes from.

use std::{fmt, io};

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use tokio::runtime::Handle;
use url::Url;

use super::formats::NotTraffic;
use super::{Label, Options, Position, Record, formats, synthetic};
use crate::progress::{Progress, Stopped};
use crate::redact::masked_address;
use crate::store::{self, Access, Entry, StorePath};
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
    pub(super) options: Options,
    may_be_empty: bool,
    /// As the user wrote it, without credentials.
    name: String,
}

#[derive(Clone, Debug)]
enum Place {
    Stored(StorePath),
    /// A folder, and what the paths below it must match.
    Matching(StorePath, Regex),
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
            _ if name.contains('*') && !std::path::Path::new(name).exists() => {
                let (folder, pattern) = name.split_at(
                    name[..name.find('*').unwrap_or_default()]
                        .rfind('/')
                        .map_or(0, |at| at + 1),
                );
                let pattern = regex::escape(pattern.trim_end_matches('/'))
                    .replace(r"\*\*/", "(.*/)?")
                    .replace(r"\*", "[^/]*");
                let folder =
                    StorePath::open_with(if folder.is_empty() { "./" } else { folder }, access)?;
                Place::Matching(folder, Regex::new(&format!("^{pattern}(/|$)"))?)
            }
            _ => Place::Stored(StorePath::open_with(name, access)?),
        };
        let folder = name
            .trim_end_matches('/')
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let is_folder = matches!(&place, Place::Stored(location) if location.local_path().is_some_and(|path| path.is_dir()));
        Ok(Self {
            may_be_empty: is_folder || FILLED_LATER.contains(&folder),
            name: masked_address(name),
            place,
            label,
            options: Options::default(),
        })
    }

    /// Says how its files are laid out, where that is not recognised.
    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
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
        self.for_each_in(None, labels, visit)
    }

    /// The same for one of its [files](Source::files), or without one for all.
    pub(super) fn for_each_in(
        &self,
        file: Option<&Entry>,
        labels: Labels,
        visit: impl FnMut(Record, Position) -> Result<()>,
    ) -> Result<Vec<String>> {
        self.read_files(file, labels, visit).map_err(|error| {
            if error.chain().any(lies_outside_the_data) {
                error
            } else {
                invalid::data(format!("{error:#}"))
            }
        })
    }

    fn read_files(
        &self,
        only: Option<&Entry>,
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
            let is_one_of_several = name != self.to_string();
            let warning = match formats::read(&name, input, &self.options, &mut visit) {
                Err(error) if is_one_of_several && error.is::<NotTraffic>() => {
                    Some(format!("{name} was skipped, as it is not traffic"))
                }
                read => read?,
            };
            warnings.extend(warning.inspect(|warning| tracing::warn!("{warning}")));
            anyhow::Ok(())
        };
        match &self.place {
            Place::Stored(_) | Place::Matching(..) => {
                let runtime = Handle::current();
                for file in only.map_or_else(|| self.files(), |file| Ok(vec![file.clone()]))? {
                    read_file(
                        file.location.to_string(),
                        &mut runtime.block_on(file.location.reader())?,
                    )?;
                }
            }
            Place::Web(url) => {
                let download = Handle::current().block_on(store::download(url.clone(), None));
                let mut download = download.with_context(|| format!("cannot download {self}"))?;
                read_file(self.to_string(), &mut download)?;
            }
            Place::StandardInput => read_file(self.to_string(), &mut io::stdin())?,
            Place::Sample => {
                for (number, record) in (1..).zip(synthetic::sample()) {
                    visit(record, Position::row(Self::SAMPLE, number))?;
                }
            }
        }
        if is_empty && only.is_none_or(|file| file.location.to_string() == self.to_string()) {
            ensure!(self.may_be_empty, "{self} holds no requests");
            let warning = format!("{self} holds no requests yet");
            tracing::warn!("{warning}");
            warnings.push(warning);
        }
        Ok(warnings)
    }

    /// Its files in name order. None for a source that is not in a store. Blocks.
    pub fn files(&self) -> Result<Vec<Entry>> {
        let (folder, pattern) = match &self.place {
            Place::Stored(location) => (location, None),
            Place::Matching(folder, pattern) => (folder, Some(pattern)),
            _ => return Ok(Vec::new()),
        };
        let mut files = Handle::current().block_on(folder.entries())?;
        files.retain(|file| pattern.is_none_or(|pattern| pattern.is_match(&file.name)));
        ensure!(
            self.may_be_empty || !files.is_empty(),
            store::Error::NotFound {
                location: self.to_string()
            }
        );
        Ok(files)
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
            || error.kind() == io::ErrorKind::TimedOut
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
            Place::Matching(..) => formatter.write_str(&self.name),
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
