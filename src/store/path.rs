//! A path or URL, and the operations on the object or folder there.

use std::{fmt, io, path::PathBuf, sync::Arc, time::SystemTime};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::{
    GetOptions, GetRange, GetResult, GetResultPayload, ObjectMeta, ObjectStore, ObjectStoreExt,
    PutMode, local::LocalFileSystem, path::Path,
};
use url::Url;

use super::download::{Chunks, resuming};
use super::{Access, Error, Result};
use crate::redact::masked_address;

/// An object or a folder in some store. It displays as the user wrote it.
#[derive(Clone)]
pub struct StorePath {
    store: Arc<dyn ObjectStore>,
    path: Path,
    shown: String,
}

/// An object in a listing.
#[derive(Clone, Debug)]
pub struct Entry {
    pub location: StorePath,
    /// Its path below the folder that was listed.
    pub name: String,
    pub size: u64,
    pub modified: SystemTime,
    /// Differs whenever the content does.
    pub version: String,
}

impl StorePath {
    /// Opens a local path or a `file://`, `s3://`, `gs://` or `az://` URL. Nothing is read yet.
    pub fn open(path_or_url: &str) -> Result<Self> {
        Self::open_with(path_or_url, &Access::from_environment())
    }

    /// Like [`StorePath::open`], with explicit settings for a cloud store.
    pub fn open_with(path_or_url: &str, access: &Access) -> Result<Self> {
        let shown = path_or_url.to_owned();
        let local = path_or_url.trim_prefix("file://");
        let Some((scheme, _)) = local.split_once("://") else {
            let is_mistyped = |scheme: &str| {
                [":", "//"].iter().any(|mark| {
                    local
                        .to_ascii_lowercase()
                        .starts_with(&format!("{scheme}{mark}"))
                })
            };
            if let Some(scheme) = ["s3", "gs", "az"]
                .into_iter()
                .find(|scheme| is_mistyped(scheme))
            {
                let advice = format!("write {scheme}://BUCKET/PATH, or ./ before a local path");
                return Err(Error::invalid(&masked_address(local), &advice));
            }
            let path = resolved(local).map_err(|error| Error::invalid(&shown, &error))?;
            let store = Arc::new(LocalFileSystem::new().with_fsync(true));
            return Ok(Self { store, path, shown });
        };
        // The URL may hold a secret until it has passed these checks, so errors do not repeat it.
        let unnamed = format!("a {scheme}:// URL");
        let url = Url::parse(path_or_url).map_err(|error| Error::invalid(&unnamed, &error))?;
        // Azure writes a container before its account's host.
        let is_container = scheme == "az"
            && url.host_str().is_some_and(|host| {
                host.ends_with(".core.windows.net") || host.ends_with(".fabric.microsoft.com")
            });
        let has_user = !url.username().is_empty() && !is_container;
        if has_user || url.password().or(url.query()).or(url.fragment()).is_some() {
            let advice =
                "it has a user, a password or a query; give credentials as environment variables";
            return Err(Error::invalid(&unnamed, &advice));
        }
        let path = Path::from_url_path(url.path()).map_err(|error| Error::invalid(&url, &error))?;
        Ok(Self {
            store: access.connect(&url)?,
            path,
            shown,
        })
    }

    /// Whether this is on the local file system.
    pub fn is_local(&self) -> bool {
        self.shown.starts_with("file://") || !self.shown.contains("://")
    }

    pub fn local_path(&self) -> Option<PathBuf> {
        let path = || LocalFileSystem::new().path_to_filesystem(&self.path).ok();
        self.is_local()
            .then(|| path().unwrap_or_else(|| "/".into()))
    }

    /// Whether `other` is this object, or lies below this folder.
    pub fn contains(&self, other: &Self) -> bool {
        let bucket = |location: &Self| {
            let parts = location.shown.split('/').take(3).map(String::from);
            (!location.is_local()).then(|| parts.collect::<Vec<_>>())
        };
        bucket(self) == bucket(other) && other.path.prefix_matches(&self.path)
    }

    pub fn is(&self, other: &Self) -> bool {
        self.contains(other) && other.contains(self)
    }

    /// The folder that this lies in.
    pub fn parent(&self) -> Self {
        let (folder, _) = self
            .shown
            .trim_end_matches('/')
            .rsplit_once('/')
            .unwrap_or((".", ""));
        Self {
            store: Arc::clone(&self.store),
            path: self.path.parent().unwrap_or_default(),
            shown: folder.into(),
        }
    }

    /// Tries whether objects can be written to this folder, and leaves it as it was.
    pub async fn check_writable(&self) -> Result<()> {
        if let Some(path) = self.local_path() {
            let existing = path.ancestors().find(|folder| folder.exists());
            let probe = tempfile::tempfile_in(existing.unwrap_or(&path));
            return probe.map(drop).map_err(|error| Error::local(self, &error));
        }
        let probe = self.join(&format!(".probe-{:016x}", rand::random::<u64>()));
        probe.create(Bytes::new()).await?;
        // Keys that may only write leave an empty, hidden object, which no source reads.
        let _ = probe.delete().await;
        Ok(())
    }

    /// Makes a folder that a long-running writer will fill. A store that is down does not keep the
    /// writer from starting, but one that is mistyped does.
    pub async fn prepare_folder(&self) -> Result<()> {
        if let Some(path) = self.local_path() {
            std::fs::create_dir_all(path).map_err(|error| Error::local(self, &error))?;
        }
        match self.check_writable().await {
            Err(error @ Error::Unavailable { .. }) => {
                tracing::warn!("{error}");
                Ok(())
            }
            checked => checked,
        }
    }

    /// The location at `relative`, a `/`-separated path below this one.
    pub fn join(&self, relative: &str) -> Self {
        let path = relative.split('/').fold(self.path.clone(), Path::join);
        self.below(path, relative)
    }

    /// The object here, or else every object below here in name order, less hidden and empty ones.
    pub async fn entries(&self) -> Result<Vec<Entry>> {
        if !self.shown.ends_with('/') && !self.path.is_root() {
            match self.store.head(&self.path).await {
                Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(self.failed(&error)),
                Ok(object) => {
                    let name = self.path.filename().unwrap_or_default().to_owned();
                    return Ok(vec![Entry {
                        location: self.clone(),
                        name,
                        size: object.size,
                        modified: object.last_modified.into(),
                        version: version(&object),
                    }]);
                }
            }
        }
        let is_hidden = |entry: &Entry| entry.name.split('/').any(|part| part.starts_with('.'));
        let mut entries = if self.is_local() {
            self.list_visible().await?
        } else {
            self.list().await?
        };
        entries.retain(|entry| entry.size > 0 && !is_hidden(entry));
        Ok(entries)
    }

    /// Every object below here, in name order.
    pub async fn list(&self) -> Result<Vec<Entry>> {
        let objects = self.store.list(Some(&self.path)).try_collect().await;
        Ok(self.sorted(objects.map_err(|error| self.failed(&error))?))
    }

    /// Stays out of hidden folders, and of a volume's `lost+found`, which only root may read.
    async fn list_visible(&self) -> Result<Vec<Entry>> {
        let (mut objects, mut folders) = (Vec::new(), vec![self.path.clone()]);
        while let Some(folder) = folders.pop() {
            let listed = self
                .store
                .list_with_delimiter(Some(&folder))
                .await
                .map_err(|error| self.failed(&error))?;
            objects.extend(listed.objects);
            let is_visible = |folder: &Path| {
                folder
                    .filename()
                    .is_some_and(|name| !name.starts_with('.') && name != "lost+found")
            };
            folders.extend(listed.common_prefixes.into_iter().filter(is_visible));
        }
        Ok(self.sorted(objects))
    }

    fn sorted(&self, objects: Vec<ObjectMeta>) -> Vec<Entry> {
        let entries = objects.into_iter().map(|object| {
            let name = object.location.as_ref()[self.path.as_ref().len()..].trim_matches('/');
            Entry {
                location: self.below(object.location.clone(), name),
                name: name.to_owned(),
                size: object.size,
                modified: object.last_modified.into(),
                version: version(&object),
            }
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        entries
    }

    /// Whether there is an object, not a folder, here.
    pub async fn exists(&self) -> Result<bool> {
        match self.store.head(&self.path).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            Err(error) => Err(self.failed(&error)),
        }
    }

    /// The object's content piece by piece, to be read on a blocking thread.
    pub async fn reader(&self) -> Result<Box<dyn io::Read + Send>> {
        let object = self.store.get(&self.path).await;
        let object = object.map_err(|error| self.failed(&error))?;
        let (this, version) = (self.clone(), object.meta.e_tag.clone());
        let resume = move |offset| {
            let rest = GetOptions {
                range: Some(GetRange::Offset(offset)),
                if_match: version.clone(),
                ..GetOptions::default()
            };
            let this = this.clone();
            async move {
                let object = this.store.get_opts(&this.path, rest).await;
                Ok(this.chunks(object.map_err(|error| io::Error::other(this.failed(&error)))?))
            }
        };
        Ok(match object.payload {
            // As a stream, a file would change threads for every 8 KiB.
            GetResultPayload::File(file, _) => Box::new(file),
            GetResultPayload::Stream(_) => resuming(self.chunks(object), resume),
        })
    }

    fn chunks(&self, object: GetResult) -> Chunks {
        let this = self.clone();
        object
            .into_stream()
            .map_err(move |error| io::Error::other(this.failed(&error)))
            .boxed()
    }

    /// The object's content.
    pub async fn read(&self) -> Result<Bytes> {
        let content = async { self.store.get(&self.path).await?.bytes().await };
        content.await.map_err(|error| self.failed(&error))
    }

    /// The object's content, or `None` if there is no object.
    pub async fn read_optional(&self) -> Result<Option<Bytes>> {
        match self.read().await {
            Err(Error::NotFound { .. }) => Ok(None),
            content => content.map(Some),
        }
    }

    /// Writes or replaces the object. Readers see all of it or none.
    pub async fn write(&self, content: Bytes) -> Result<()> {
        let written = self.store.put(&self.path, content.into()).await;
        written.map(drop).map_err(|error| self.write_failed(&error))
    }

    /// Writes the object unless there is one. Of several writers at once, one gets `true`.
    pub async fn create(&self, content: Bytes) -> Result<bool> {
        match self
            .store
            .put_opts(&self.path, content.into(), PutMode::Create.into())
            .await
        {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(self.write_failed(&error)),
        }
    }

    /// Deletes the object, if there is one.
    pub async fn delete(&self) -> Result<()> {
        match self.store.delete(&self.path).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.failed(&error)),
        }
    }

    /// Deletes an object below this folder, and the folders up to this one that it leaves empty.
    pub async fn delete_within(&self, object: &Self) -> Result<()> {
        object.delete().await?;
        if let (Some(own), Some(path)) = (self.local_path(), object.local_path()) {
            let mut folders = path
                .ancestors()
                .skip(1)
                .take_while(|folder| folder.starts_with(&own));
            // This stops at the first one that is not empty.
            let _ = folders.try_for_each(std::fs::remove_dir);
        }
        Ok(())
    }

    fn below(&self, path: Path, relative: &str) -> Self {
        let shown = format!("{}/{relative}", self.shown.trim_end_matches('/'));
        Self {
            store: Arc::clone(&self.store),
            path,
            shown,
        }
    }

    fn failed(&self, error: &object_store::Error) -> Error {
        Error::from_provider(self, error)
    }

    /// All that a write can find missing is the bucket.
    fn write_failed(&self, error: &object_store::Error) -> Error {
        match self.failed(error) {
            Error::NotFound { location } => Error::NotFound {
                location: format!("the bucket of {location}"),
            },
            other => other,
        }
    }
}

impl fmt::Display for StorePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.shown)
    }
}

// A derived form would print the client's configuration, credentials included.
impl fmt::Debug for StorePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

fn version(object: &ObjectMeta) -> String {
    object
        .e_tag
        .clone()
        .unwrap_or_else(|| object.last_modified.to_string())
}

/// Resolves `..` and links in the part of `path` that exists; `object_store` accepts neither.
fn resolved(path: &str) -> anyhow::Result<Path> {
    let absolute = std::path::absolute(path)?;
    let existing = absolute
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(&absolute);
    let mut resolved = existing.canonicalize()?;
    resolved.extend(absolute.strip_prefix(existing)?);
    Ok(Path::from_absolute_path(resolved)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_folder_lists_its_visible_files_in_order_and_a_file_lists_itself() {
        let folder = tempfile::tempdir().unwrap();
        let name = folder.path().to_str().unwrap();
        let root = StorePath::open(name).unwrap();
        for file in ["b 1.jsonl", "a/z.jsonl", ".hidden", ".git/config"] {
            root.join(file).write("x".into()).await.unwrap();
        }
        let listed = root.entries().await.unwrap();
        let names: Vec<_> = listed
            .iter()
            .map(|entry| entry.location.to_string())
            .collect();
        assert_eq!(
            names,
            [format!("{name}/a/z.jsonl"), format!("{name}/b 1.jsonl")]
        );
        assert_eq!(listed[1].location.read().await.unwrap(), "x");

        let file = StorePath::open(&format!("{name}/a/../b 1.jsonl")).unwrap();
        assert_eq!(file.entries().await.unwrap().len(), 1);
        assert_eq!(root.join("none").entries().await.unwrap().len(), 0);
    }

    #[test]
    fn a_secret_in_a_url_is_refused_without_being_repeated() {
        for url in [
            "s3://key:hunter2@bucket/a",
            "az://container/a?sig=hunter2",
            "gs://hunter2@bucket/a",
            "ftp://hunter2@host/",
        ] {
            let message = StorePath::open(url).unwrap_err().to_string();
            assert!(
                message.contains("environment") && !message.contains("hunter2"),
                "{message}"
            );
        }
    }
}
