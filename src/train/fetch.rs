//! Models that training starts from or listens to. All of this blocks, and needs a Tokio runtime.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use reqwest::StatusCode;
use tokio::runtime::Handle;
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::invalid;
use crate::model::{Bundle, Channel, Pretrained};
use crate::nn::Device;
use crate::redact::masked_address;
use crate::settings::{ModelSettings, TrainingSettings};
use crate::store::{self, Location, artifact};

const HUB: &str = "https://huggingface.co";
/// The teacher's role in a bundle's lineage.
pub(super) const TEACHER: &str = "teacher";

/// A checkpoint from a folder, a store URL or else the hub, with the digest of its files.
pub fn fetch_encoder(name: &str) -> Result<(Pretrained, String)> {
    let files = checkpoint_files(name, |mut file| {
        let mut content = Vec::new();
        file.read_to_end(&mut content)
            .map(|_| bytes::Bytes::from(content))
    })?;
    let digests: String = files
        .values()
        .map(|content| store::digest(content))
        .collect();
    let pretrained = Pretrained::from_files(&files).map_err(|error| {
        if error.is::<io::Error>() {
            error
        } else {
            invalid::settings(format!("{error:#}"))
        }
    });
    Ok((
        pretrained.with_context(|| loading(name))?,
        store::digest(digests.as_bytes()),
    ))
}

/// The digest that [`fetch_encoder`] gives, without holding the files.
pub fn encoder_digest(name: &str) -> Result<String> {
    let digests = checkpoint_files(name, artifact::digest_of_stream)?;
    Ok(store::digest(
        digests.into_values().collect::<String>().as_bytes(),
    ))
}

/// The digest of each model that these settings name, by its role in a bundle's lineage.
pub fn input_digests(
    model: &ModelSettings,
    training: &TrainingSettings,
) -> Result<BTreeMap<String, String>> {
    let mut digests = BTreeMap::new();
    for channel in super::start::channels(model) {
        if let Some(name) = encoder_name(model, *channel) {
            digests.insert(encoder_role(*channel), encoder_digest(name)?);
        }
    }
    if let Some(name) = &training.teacher {
        let digest = Handle::try_current()?.block_on(artifact::digest_at(&Location::open(name)?));
        digests.insert(TEACHER.into(), digest.context("loading the teacher")?);
    }
    Ok(digests)
}

pub(super) fn encoder_name(settings: &ModelSettings, channel: Channel) -> Option<&str> {
    match channel {
        Channel::Url => settings.url_encoder.as_deref(),
        Channel::Payload => settings.payload_encoder.as_deref(),
    }
}

pub(super) fn encoder_role(channel: Channel) -> String {
    format!("{}Encoder", channel.name())
}

pub fn fetch_teacher(name: &str, device: &Device) -> Result<(Bundle, String)> {
    let artifact = Handle::try_current()?.block_on(artifact::read(&Location::open(name)?))?;
    let teacher = Bundle::from_files(&artifact.files, device);
    let teacher = teacher.map_err(|error| invalid::settings(format!("{error:#}")))?;
    Ok((teacher, artifact.digest))
}

fn loading(name: &str) -> String {
    format!("loading the encoder {}", masked_address(name))
}

/// What `read` makes of each file of a checkpoint.
fn checkpoint_files<T>(
    name: &str,
    read: fn(Box<dyn Read + Send>) -> io::Result<T>,
) -> Result<BTreeMap<String, T>> {
    let mut files = BTreeMap::new();
    for alternatives in Pretrained::FILES {
        for &file in alternatives {
            let opened = Handle::try_current()?.block_on(open(name, file));
            if let Some(content) = opened.with_context(|| loading(name))? {
                let content = read(content).with_context(|| format!("{}: {file}", loading(name)));
                files.insert(file.into(), content?);
                break;
            }
        }
    }
    Ok(files)
}

async fn open(name: &str, file: &str) -> Result<Option<Box<dyn Read + Send>>> {
    if name.contains("://") || name.starts_with(['/', '.']) || Path::new(name).is_dir() {
        return match Location::open(name)?.join(file).reader().await {
            Err(store::Error::NotFound { .. }) => Ok(None),
            content => Ok(Some(content?)),
        };
    }
    // Anything else may be a mistyped URL with a password, which the hub must not be sent.
    ensure!(
        name.chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)),
        invalid::settings("it is no folder, store URL or hub name")
    );
    let download = from_hub(name, file)
        .await
        .map_err(reqwest::Error::without_url);
    download.with_context(|| format!("it is no folder, and the hub did not give its {file}"))
}

/// Keeps no cache, since a pod has nowhere to write one. `HF_ENDPOINT` and `HF_TOKEN` apply.
async fn from_hub(model: &str, file: &str) -> reqwest::Result<Option<Box<dyn Read + Send>>> {
    let endpoint = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| HUB.into());
    let mut request = reqwest::Client::builder().build()?.get(format!(
        "{}/{model}/resolve/main/{file}",
        endpoint.trim_end_matches('/')
    ));
    if let Ok(token) = std::env::var("HF_TOKEN") {
        request = request.bearer_auth(token);
    }
    let response = request.send().await?;
    if response.status() == StatusCode::NOT_FOUND {
        return Ok(None);
    }
    let pieces = response.error_for_status()?.bytes_stream();
    let pieces = pieces.map_err(|error| io::Error::other(error.without_url()));
    Ok(Some(Box::new(SyncIoBridge::new(StreamReader::new(pieces)))))
}
