//! Files and immutable artifacts in a folder, S3, GCS or Azure Blob Storage.

mod access;
pub mod artifact;
mod download;
mod error;
mod path;

pub use access::Access;
pub use artifact::{Artifact, Files, digest};
pub use download::download;
pub use error::{Error, Result};
pub use path::{Entry, StorePath};

/// Hexadecimal digits in a key.
pub const KEY_LENGTH: usize = 32;

/// The name of a result: a digest of all that it depends on.
pub fn key(causes: &impl serde::Serialize) -> String {
    let digest = digest(&serde_json::to_vec(causes).expect("settings serialise"));
    digest[digest.len() - KEY_LENGTH..].to_owned()
}
