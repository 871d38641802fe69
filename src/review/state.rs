//! The events and labels in hand, kept in step with their folders.

use std::cmp::Reverse;

use anyhow::{Context, Result};
use foldhash::HashMap;
use futures::StreamExt;
use jiff::Timestamp;
use serde::Deserialize;

use super::folder::{self, Folder};
use super::group::{Details, Group, StoredLabel, Summary, View};
use crate::dataset::{self, Label};
use crate::events::{Event, kind_of};
use crate::store::{self, StorePath};

/// Older files are left unread once the events take about this much memory.
const MOST_BYTES: usize = 2 << 30;

pub struct ReviewState {
    events: Folder,
    cases: Folder,
    author: String,
    groups: HashMap<String, Group>,
    /// By group, oldest first.
    labels: HashMap<String, Vec<StoredLabel>>,
    bytes: usize,
    /// By file: why it was not read.
    problems: HashMap<String, String>,
}

#[derive(Deserialize)]
pub struct Filter {
    /// Labelled groups too.
    #[serde(default)]
    all: bool,
    /// Only the groups that hold the request with this id, labelled or not.
    request: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such group")]
    NoSuchGroup,
    #[error("the group has no label")]
    NoLabel,
    #[error(
        "these requests were not read, so a label would teach nothing; raise the limit or exclude them"
    )]
    Unread,
    #[error(transparent)]
    Store(#[from] anyhow::Error),
}

impl ReviewState {
    pub async fn open(events: StorePath, cases: StorePath, author: String) -> Result<Self> {
        anyhow::ensure!(
            !events.contains(&cases) && !cases.contains(&events),
            "--events and --cases must be separate folders"
        );
        cases
            .prepare_folder()
            .await
            .context("the folder for cases")?;
        let mut state = Self {
            events: Folder::new(events),
            cases: Folder::new(cases),
            author,
            groups: HashMap::default(),
            labels: HashMap::default(),
            bytes: 0,
            problems: HashMap::default(),
        };
        state.refresh().await?;
        for note in state.notes() {
            tracing::warn!("{note}");
        }
        Ok(state)
    }

    /// Reads what is new in both folders.
    pub async fn refresh(&mut self) -> Result<()> {
        let files = self.events.new_files().await?;
        let mut left = files.len();
        let mut read = std::pin::pin!(folder::read(files, folder::events));
        while let Some((file, events)) = read.next().await {
            if self.bytes > MOST_BYTES {
                let note = format!(
                    "{left} files of events were left out, past 2 GiB; `parapet prune --events` removes old ones"
                );
                self.problems.insert(String::new(), note);
                break;
            }
            left -= 1;
            if is_passing(&events) {
                self.events.forget(&file);
            }
            self.noting(&file, events)
                .into_iter()
                .flatten()
                .for_each(|event| self.add_event(event));
        }
        let mut read = std::pin::pin!(folder::read(self.cases.new_files().await?, dataset::decode));
        while let Some((file, records)) = read.next().await {
            if is_passing(&records) {
                self.cases.forget(&file);
            }
            if let Some(stored) = self
                .noting(&file, records)
                .and_then(|records| StoredLabel::of(file, records))
            {
                self.add_label(stored);
            }
        }
        Ok(())
    }

    /// One damaged file must not hide the others.
    fn noting<T>(&mut self, file: &StorePath, read: Result<T>) -> Option<T> {
        self.problems.remove(&file.to_string());
        read.inspect_err(|error| {
            self.problems
                .insert(file.to_string(), format!("left out: {error:#}"));
        })
        .ok()
    }

    fn add_event(&mut self, mut event: Event) {
        // A plain record, such as a sample.
        if event.facts.kind.is_empty() && event.facts.reason.is_none() {
            event.facts.kind = kind_of(&event.request.parse(), 0).into();
            event.facts.value.clone_from(&event.request.url);
        }
        self.bytes += size_of::<Event>() + 2 * event.request.size();
        let likeness = event.facts.likeness(&event.request, &event.facts.parameter);
        let group = self.groups.entry(format!("{:016x}", likeness.key()));
        group
            .or_insert_with(|| Group {
                likeness,
                events: Vec::new(),
            })
            .events
            .push(event);
    }

    fn add_label(&mut self, stored: StoredLabel) {
        let labels = self.labels.entry(stored.case.group.clone()).or_default();
        labels.push(stored);
        labels.sort_by_key(|stored| stored.case.time);
    }

    /// What a reviewer should know about the folders.
    pub fn notes(&self) -> Vec<String> {
        let mut notes: Vec<_> = self.problems.values().cloned().collect();
        notes.sort();
        notes.extend(
            self.groups
                .is_empty()
                .then(|| format!("{} holds no events yet", self.events.location)),
        );
        notes
    }

    fn view(&self, id: &str) -> Result<View<'_>, Refusal> {
        let (id, group) = self.groups.get_key_value(id).ok_or(Refusal::NoSuchGroup)?;
        Ok(group.view(id, self.labels.get(id).map_or_default(Vec::as_slice)))
    }

    /// The largest first.
    pub fn groups(&self, filter: &Filter) -> Vec<Summary<'_>> {
        let sought = filter.request.as_deref().map(str::trim);
        let groups = self
            .groups
            .iter()
            .filter(|(_, group)| sought.is_none_or(|id| group.find(id).is_some()));
        let views = groups.filter_map(|(id, _)| self.view(id).ok());
        let views = views.filter(|view| filter.all || sought.is_some() || view.labels.is_empty());
        let mut summaries: Vec<_> = views.map(|view| view.summary()).collect();
        summaries.sort_by_key(|summary| (Reverse(summary.count), summary.id));
        summaries
    }

    pub fn details(&self, id: &str, filter: &Filter) -> Result<Details<'_>, Refusal> {
        let view = self.view(id)?;
        Ok(view.details(
            filter
                .request
                .as_ref()
                .and_then(|request| self.groups[id].find(request.trim())),
        ))
    }

    /// Returns how many cases were stored. It covers only the events that have been read, which are
    /// those that the reviewer saw.
    pub async fn label(&mut self, id: &str, label: Label) -> Result<usize, Refusal> {
        if !self.groups.contains_key(id) {
            self.refresh().await?;
        }
        let view = self.view(id)?;
        (!view.is_unread()).ok_or(Refusal::Unread)?;
        let (cases, mut lines) = (view.cases(label, &self.author), Vec::new());
        dataset::write_json_lines(&cases, &mut lines)?;
        let name = format!(
            "{}-{id}-{label}.jsonl",
            Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ")
        );
        let file = self.cases.location.join(&name);
        file.write(lines.into())
            .await
            .context("storing the cases")?;
        self.cases.skip(&file);
        let count = cases.len();
        self.add_label(StoredLabel::of(file, cases).context("the group has no requests")?);
        Ok(count)
    }

    /// Deletes the group's newest label, and returns the one before it.
    pub async fn undo(&mut self, id: &str) -> Result<Option<Label>, Refusal> {
        let labels = self.labels.get_mut(id).ok_or(Refusal::NoLabel)?;
        labels
            .last()
            .ok_or(Refusal::NoLabel)?
            .file
            .delete()
            .await
            .context("deleting the cases")?;
        labels.pop();
        Ok(labels.last().map(|stored| stored.label))
    }
}

/// Whether a file may well be read at the next try.
fn is_passing<T>(read: &Result<T>) -> bool {
    read.as_ref()
        .is_err_and(|error| matches!(error.downcast_ref(), Some(store::Error::Unavailable { .. })))
}
