//! The resource that reads traffic.

use std::time::Duration;

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Batch, BatchStatus, DataRef, JobSettings, Output, Storage, Task, Work, rules};
use super::{IngestWork, Source};
use crate::settings::{Screening, SplitSettings};

type DatasetStatus = BatchStatus<DatasetSummary>;

/// The traffic to read and where to keep what is made from it.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "parapet.dev",
    version = "v1alpha1",
    kind = "Dataset",
    namespaced,
    category = "parapet",
    status = "DatasetStatus",
    doc = "Labelled HTTP requests, read from files and split for training, validation and test.",
    printcolumn(name = "Rows", type_ = "integer", json_path = ".status.summary.rows"),
    printcolumn(
        name = "Benign",
        type_ = "integer",
        json_path = ".status.summary.benign"
    ),
    printcolumn(
        name = "Malicious",
        type_ = "integer",
        json_path = ".status.summary.malicious"
    )
)]
#[schemars(transform = &rules::DAILY_OR_RARER)]
#[serde(rename_all = "camelCase")]
pub struct DatasetSpec {
    /// Where artifacts are kept. The resources downstream inherit it.
    pub storage: Storage,
    /// The traffic. The format of each file is recognised from its content.
    #[schemars(length(min = 1, max = 100))]
    pub sources: Vec<Source>,
    /// Requests whose label a person has checked, as `parapet review` writes them. They are always
    /// learned, outrank a source's label, and must be judged rightly to pass the gate.
    #[schemars(length(max = 20))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<Source>,
    /// The shares that are held back from training.
    #[serde(default)]
    pub split: SplitSettings,
    #[serde(flatten)]
    pub screening: Screening,
    /// How many pods read the files at once; 1 by default. The result is the same for any number.
    #[schemars(range(min = 1, max = 100))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shards: Option<u32>,
    /// How often to read the sources again, such as `30m` or `24h`. Only new and changed files are read, and
    /// only changed content makes the resources downstream run. By default the sources are read once.
    #[schemars(length(max = 16), transform = &rules::INTERVAL)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_interval: Option<String>,
    /// The time of day at which to read them again: `03:30` in UTC, or `03:30+01:00`. That is daily,
    /// unless `refreshInterval` is longer.
    #[schemars(length(max = 11), transform = &rules::TIME_OF_DAY)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_at: Option<String>,
    #[serde(flatten)]
    pub job: JobSettings,
}

/// Counts of requests, and what may spoil a model.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DatasetSummary {
    /// The requests that were read. Past `sampleSize`, the rows are a sample of them.
    #[serde(default)]
    pub read: u64,
    /// All requests that were kept.
    pub rows: u64,
    /// Those labelled benign.
    pub benign: u64,
    /// Those labelled malicious.
    pub malicious: u64,
    /// Those in the training part.
    pub train: u64,
    /// Those in the validation part.
    pub validation: u64,
    /// Those in the test part.
    pub test: u64,
    /// Checked requests, which are among those in the training part.
    #[serde(default)]
    pub cases: u64,
    /// Suspected attacks that were left out of sources labelled benign.
    pub set_aside: u64,
    /// Where the first ten thousand of them are listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set_aside_list: Option<String>,
    /// What in the data may spoil a model, and which lines held no request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Batch for Dataset {
    type Summary = DatasetSummary;

    const STAGE: &'static str = "ingest";

    fn job_settings(&self) -> &JobSettings {
        &self.spec.job
    }

    fn input(&self) -> Option<DataRef> {
        None
    }

    fn task(&self, _: Option<&Output>) -> Option<Task> {
        let work = IngestWork {
            sources: self.spec.sources.clone(),
            cases: self.spec.cases.clone(),
            split: self.spec.split,
            screening: self.spec.screening,
            shards: self.spec.shards,
        };
        Some(Task::new(self, &self.spec.storage, Work::Ingest(work)))
    }

    fn next_refresh(&self, finished_at: Timestamp) -> Option<Timestamp> {
        const DAY: Duration = Duration::from_hours(24);
        let interval = self
            .spec
            .refresh_interval
            .as_deref()
            .and_then(super::duration);
        let Some(time) = &self.spec.refresh_at else {
            return finished_at.checked_add(interval?).ok();
        };
        let zone = if time.len() == "00:00".len() { "Z" } else { "" };
        let first: Timestamp = format!("1970-01-01T{time}{zone}").parse().ok()?;
        // A day short, since the run ended a little after its time.
        let earliest = finished_at
            .checked_add(interval.map_or_default(|interval| interval.saturating_sub(DAY)))
            .ok()?;
        let since = (earliest.as_second() - first.as_second()).rem_euclid(DAY.as_secs() as i64);
        Timestamp::from_second(earliest.as_second() - since)
            .ok()?
            .checked_add(DAY)
            .ok()
    }

    fn warnings(summary: &DatasetSummary) -> &[String] {
        &summary.warnings
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refresh_comes_at_its_time_of_day_and_does_not_drift() {
        for (interval, at, next) in [
            (Some("90m"), None, "2030-01-10T05:10:00Z"),
            (None, Some("03:30"), "2030-01-11T03:30:00Z"),
            (None, Some("03:41"), "2030-01-10T03:41:00Z"),
            (None, Some("00:30+02:00"), "2030-01-10T22:30:00Z"),
            (Some("168h"), Some("03:30"), "2030-01-17T03:30:00Z"),
        ] {
            let spec = json!({"storage": {"url": "s3://b"}, "sources": [], "refreshInterval": interval, "refreshAt": at});
            let dataset = Dataset::new("shop", serde_json::from_value(spec).unwrap());
            let found = dataset.next_refresh("2030-01-10T03:40:00Z".parse().unwrap());
            assert_eq!(found.unwrap().to_string(), next);
        }
    }
}
