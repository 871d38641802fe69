//! Where requests come from: files, or another resource.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Connection, Reference, rules};
use crate::settings::ColumnMapping;

/// A file of requests, or a folder of such files.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[schemars(transform = &rules::PATH_IN_CLAIM)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// An object, prefix or pattern (`s3://traffic/access*`), an https URL, a path in `volumeClaim`, or
    /// `builtin:sample` for synthetic traffic. `parapet run` also takes a local path.
    #[schemars(length(max = 1024), transform = &rules::SOURCE_URL)]
    pub url: String,
    /// The label of every request in the source. Without it, each request must carry its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<SourceLabel>,
    /// Which column of a table, or key of a JSON log, holds which field. The usual names need none.
    #[schemars(length(max = 64))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<ColumnMapping>,
    /// For a log whose layout is not recognised: nginx's `log_format` or Apache's `LogFormat`.
    #[schemars(length(max = 4096))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_format: Option<String>,
    /// How to reach this source, if not as `spec.storage` says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<Connection>,
    /// A persistent volume claim that holds the path in `url`. It is mounted read-only, and user
    /// 65532 must be able to read the files. `parapet run` reads the path from its own folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_claim: Option<Reference>,
    /// Under `parapet run`, whether the environment's keys are meant for this source's store.
    #[serde(skip)]
    pub shares_keys: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceLabel {
    Benign,
    Malicious,
}

/// A resource in the same namespace whose artifact holds requests.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct DataRef {
    /// The resource's kind.
    #[serde(default)]
    pub kind: DataKind,
    /// The resource's name.
    #[schemars(length(max = 253), transform = &rules::OBJECT_NAME)]
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum DataKind {
    #[default]
    Dataset,
    AugmentationJob,
}

impl DataKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Dataset => "Dataset",
            Self::AugmentationJob => "AugmentationJob",
        }
    }
}

impl fmt::Display for DataRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind.name(), self.name)
    }
}
