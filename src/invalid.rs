//! Errors that another try cannot mend. Any other error may be the machine's, and is tried again.

/// The requests cannot be read, or cannot be learned from.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidData(pub String);

/// A setting, or a model that a setting names, cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSettings(pub String);

pub fn data(message: impl Into<String>) -> anyhow::Error {
    InvalidData(message.into()).into()
}

pub fn settings(message: impl Into<String>) -> anyhow::Error {
    InvalidSettings(message.into()).into()
}
