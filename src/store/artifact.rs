//! Immutable sets of files that appear whole or not at all.
//!
//! ```text
//! LOCATION/manifest.json        written last; the first writer wins
//! LOCATION/<content id>/<file>  a folder for each content, so rival writers never collide
//! ```

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Error, Result, StorePath};
use crate::redact::without_quoted_input;

const MANIFEST: &str = "manifest.json";
const FORMAT_VERSION: u32 = 1;

/// File contents by name.
pub type Files = BTreeMap<String, Bytes>;

/// Files that match their manifest.
#[derive(Clone, Debug)]
pub struct Artifact {
    /// `sha256:…` of the manifest, which in turn holds the digest of each file.
    pub digest: String,
    pub files: Files,
}

impl Artifact {
    /// These files, with the digest that they would have in a store.
    pub fn of(files: Files) -> Self {
        Self {
            digest: digest(&manifest_of(&files)),
            files,
        }
    }

    /// Refuses an artifact with another digest. Errors cite `name`.
    pub fn pinned(self, name: &str, pinned: &str) -> Result<Self> {
        if self.digest == pinned {
            return Ok(self);
        }
        Err(Error::Corrupt {
            location: name.into(),
            cause: format!("its digest is {}, not {pinned}", self.digest),
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    format_version: u32,
    files: BTreeMap<String, String>,
}

/// The `sha256:…` digest of some content.
pub fn digest(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}

/// The [`digest`] of content that is not held in memory.
pub fn digest_of_stream(mut content: impl std::io::Read) -> std::io::Result<String> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    while let length @ 1.. = content.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
    }
    Ok(format!("sha256:{}", hex::encode(hasher.finalize())))
}

/// The digest of the artifact at `location`, whose files are not read.
pub async fn digest_at(location: &StorePath) -> Result<String> {
    Ok(digest(&location.join(MANIFEST).read().await?))
}

/// Whether an artifact, sound or not, has been published at `location`.
pub async fn exists(location: &StorePath) -> Result<bool> {
    location.join(MANIFEST).exists().await
}

/// Publishes `files`, and returns what `location` then holds: another writer's if it came first.
///
/// A corrupt artifact does not count as having come first, and is replaced.
pub async fn publish(location: &StorePath, files: Files) -> Result<Artifact> {
    let (manifest, artifact) = upload(location, files).await?;
    if location.join(MANIFEST).create(manifest.clone()).await? {
        return Ok(artifact);
    }
    match read(location).await {
        Err(Error::Corrupt { .. }) => location
            .join(MANIFEST)
            .write(manifest)
            .await
            .map(|()| artifact),
        first => first,
    }
}

/// Publishes `files` in place of the artifact at `location`, for a folder that a person names.
/// A manifest that is not one of this format is an error, and stays.
pub async fn replace(location: &StorePath, files: Files) -> Result<Artifact> {
    let old = location.join(MANIFEST).read_optional().await?;
    let old = old
        .map(|text| Ok((digest(&text), parse(location, &text)?)))
        .transpose()?;
    let (manifest, artifact) = upload(location, files).await?;
    location.join(MANIFEST).write(manifest).await?;
    if let Some((digest, old)) = old.filter(|(digest, _)| *digest != artifact.digest) {
        let folder = content_folder(location, &digest);
        for name in old.files.keys() {
            folder.delete_within(&folder.join(name)).await?;
        }
    }
    Ok(artifact)
}

/// Each file that the manifest at `location` names, unverified, and empty if it is missing.
pub async fn read_what_is_left(location: &StorePath) -> Result<Option<Files>> {
    let Some(text) = location.join(MANIFEST).read_optional().await? else {
        return Ok(None);
    };
    let (folder, mut files) = (content_folder(location, &digest(&text)), Files::new());
    for name in parse(location, &text)?.files.into_keys() {
        let content = folder.join(&name).read_optional().await?;
        files.insert(name, content.unwrap_or_default());
    }
    Ok(Some(files))
}

fn parse(location: &StorePath, text: &[u8]) -> Result<Manifest> {
    // A newer format may have another shape, and must not pass for a corrupt one.
    let version = serde_json::from_slice::<serde_json::Value>(text).ok();
    let version = version.and_then(|manifest| manifest["formatVersion"].as_u64());
    if let Some(version) = version.filter(|&version| version != u64::from(FORMAT_VERSION)) {
        let cause = format!("it has format version {version}; this Parapet reads {FORMAT_VERSION}");
        return Err(Error::invalid(location, &cause));
    }
    serde_json::from_slice(text).map_err(|error| {
        corrupt(
            location,
            format!(
                "{MANIFEST} does not parse: {}",
                without_quoted_input(&error)
            ),
        )
    })
}

/// Reads the artifact at `location` and verifies every file.
pub async fn read(location: &StorePath) -> Result<Artifact> {
    let text = location.join(MANIFEST).read().await?;
    let manifest = parse(location, &text)?;
    let artifact_digest = digest(&text);
    let folder = &content_folder(location, &artifact_digest);
    let files = manifest
        .files
        .into_iter()
        .map(|(name, expected)| async move {
            match folder.join(&name).read_optional().await? {
                Some(content) if digest(&content) == expected => Ok((name, content)),
                Some(_) => Err(corrupt(
                    location,
                    format!("{name} does not match its digest"),
                )),
                None => Err(corrupt(location, format!("{name} is missing"))),
            }
        });
    let files = try_join_all(files).await?.into_iter().collect();
    Ok(Artifact {
        digest: artifact_digest,
        files,
    })
}

/// Like [`read`], but accepts only the artifact with the digest `pinned`.
pub async fn read_pinned(location: &StorePath, pinned: &str) -> Result<Artifact> {
    let artifact = match read(location).await {
        // Whoever knows its digest has seen it, so it has been lost.
        Err(Error::NotFound { .. }) => Err(corrupt(location, format!("{MANIFEST} is missing"))),
        found => found,
    }?;
    artifact.pinned(&location.to_string(), pinned)
}

/// Deletes the artifact at `location` and any other object there. Readers never see a part of it.
pub async fn delete(location: &StorePath) -> Result<()> {
    location.join(MANIFEST).delete().await?;
    for entry in location.list().await? {
        location.delete_within(&entry.location).await?;
    }
    Ok(())
}

fn manifest_of(files: &Files) -> Vec<u8> {
    let digests = files
        .iter()
        .map(|(name, content)| (name.clone(), digest(content)));
    let manifest = Manifest {
        format_version: FORMAT_VERSION,
        files: digests.collect(),
    };
    serde_json::to_vec_pretty(&manifest).expect("strings serialise")
}

/// Uploads the files and returns the manifest that would make them visible.
async fn upload(location: &StorePath, files: Files) -> Result<(Bytes, Artifact)> {
    let manifest = manifest_of(&files);
    let artifact = Artifact {
        digest: digest(&manifest),
        files,
    };
    let folder = &content_folder(location, &artifact.digest);
    let uploads = artifact.files.iter();
    try_join_all(
        uploads
            .map(|(name, content)| async move { folder.join(name).write(content.clone()).await }),
    )
    .await?;
    Ok((manifest.into(), artifact))
}

/// The folder with the files of the artifact that has this digest.
pub fn content_folder(location: &StorePath, digest: &str) -> StorePath {
    location.join(&digest.trim_start_matches("sha256:")[..16])
}

fn corrupt(location: &StorePath, cause: String) -> Error {
    Error::Corrupt {
        location: location.to_string(),
        cause,
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    fn folder() -> (tempfile::TempDir, StorePath) {
        let folder = tempfile::tempdir().unwrap();
        let location = StorePath::open(folder.path().to_str().unwrap())
            .unwrap()
            .join("model");
        (folder, location)
    }

    fn files(content: &str) -> Files {
        ["weights", "config"]
            .map(|name| (name.into(), format!("{name} {content}").into()))
            .into()
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn rival_writers_all_end_with_one_whole_artifact() {
        let (_folder, location) = folder();
        let writers = (0..8).map(|writer| publish(&location, files(&writer.to_string())));
        let results = try_join_all(writers).await.unwrap();
        let stored = read(&location).await.unwrap();
        for result in results {
            assert_eq!(
                (&result.digest, &result.files),
                (&stored.digest, &stored.files)
            );
        }
    }

    #[tokio::test]
    async fn an_interrupted_upload_is_invisible_and_blocks_nobody() {
        let (_folder, location) = folder();
        upload(&location, files("interrupted")).await.unwrap();
        assert_matches!(read(&location).await, Err(Error::NotFound { .. }));
        assert_eq!(
            publish(&location, files("next")).await.unwrap().files,
            files("next")
        );
    }

    #[tokio::test]
    async fn a_changed_file_is_named_and_publishing_again_repairs_it() {
        let (_folder, location) = folder();
        let first = publish(&location, files("first")).await.unwrap();
        content_folder(&location, &first.digest)
            .join("weights")
            .write("x".into())
            .await
            .unwrap();
        let message = read(&location).await.unwrap_err().to_string();
        assert!(
            message.ends_with("is corrupt: weights does not match its digest"),
            "{message}"
        );

        publish(&location, files("second")).await.unwrap();
        assert_eq!(read(&location).await.unwrap().files, files("second"));
        assert_matches!(
            read_pinned(&location, &first.digest).await,
            Err(Error::Corrupt { .. })
        );
    }

    #[tokio::test]
    async fn a_newer_format_is_refused_and_not_overwritten() {
        let (_folder, location) = folder();
        location
            .join(MANIFEST)
            .write(r#"{"formatVersion":2,"files":[]}"#.into())
            .await
            .unwrap();
        let message = publish(&location, files("a"))
            .await
            .unwrap_err()
            .to_string();
        assert!(message.contains("format version 2"), "{message}");
    }
}
