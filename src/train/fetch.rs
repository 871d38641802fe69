//! Models that training starts from or distils. All of this blocks, and needs a Tokio runtime.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use reqwest::StatusCode;
use tokio::runtime::Handle;

use crate::dataset::Record;
use crate::model::{BUILTIN, Bundle, Channel, Pretrained, builtin, bundle_digest, read_bundle};
use crate::nn::Device;
use crate::progress::Progress;
use crate::redact::masked_address;
use crate::settings::{Architecture, Channels};
use crate::settings::{ModelSettings, Pooling, TrainingSettings};
use crate::store::{self, StorePath, artifact};
use crate::{invalid, plant};

const HUB: &str = "https://huggingface.co";
/// Roles in a bundle's lineage.
const TEACHER: &str = "teacher";
const FROM: &str = "from";
const GRAFT: &str = "graft";
/// As `from`, random weights.
const NONE: &str = "none";

/// What a run's settings name, apart from pretrained encoders.
pub(super) struct Inputs {
    pub start: Option<Bundle>,
    pub teacher: Option<Bundle>,
    pub donated: Vec<Record>,
    /// By role.
    pub digests: BTreeMap<String, String>,
}

impl Inputs {
    pub fn fetch(
        model: &ModelSettings,
        training: &TrainingSettings,
        device: &Device,
        progress: &Progress,
    ) -> Result<Self> {
        let mut digests = BTreeMap::new();
        let mut fetch = |role: &str, name: Option<&str>| {
            let fetched = name.map(|name| fetch_bundle(name, device)).transpose()?;
            anyhow::Ok(fetched.map(|(bundle, digest)| {
                digests.insert(role.into(), digest);
                bundle
            }))
        };
        let start =
            fetch(FROM, start_name(model, training)).context("loading the model to start from")?;
        let teacher = fetch(TEACHER, training.teacher.as_deref()).context("loading the teacher")?;
        ensure!(
            start
                .as_ref()
                .is_none_or(|start| is_default(model) || start.lineage.model == *model),
            invalid::settings(
                "the model to start from has another architecture; leave out the model's settings, or start from `none`"
            )
        );
        let donated = plant::read_donors(&training.graft, progress)?;
        digests.extend(donors_digest(&donated)?);
        Ok(Self {
            start,
            teacher,
            donated,
            digests,
        })
    }
}

fn is_default(model: &ModelSettings) -> bool {
    let pooling = model.pooling.filter(|&pooling| pooling != Pooling::Max);
    ModelSettings {
        pooling,
        ..model.clone()
    } == ModelSettings::default()
}

/// The bundle that training starts from, if any.
fn start_name<'a>(model: &ModelSettings, training: &'a TrainingSettings) -> Option<&'a str> {
    let default = is_default(model).then_some(BUILTIN);
    training
        .from
        .as_deref()
        .or(default)
        .filter(|&name| name != NONE)
}

fn donors_digest(donated: &[Record]) -> Result<Option<(String, String)>> {
    let digest = store::digest(&serde_json::to_vec(donated)?);
    Ok((!donated.is_empty()).then(|| (GRAFT.into(), digest)))
}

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

/// The digest of each input that these settings name, by its role in a bundle's lineage.
pub fn input_digests(
    model: &ModelSettings,
    training: &TrainingSettings,
) -> Result<BTreeMap<String, String>> {
    let mut digests = BTreeMap::new();
    let start = start_name(model, training);
    for channel in channels(model) {
        if let Some(name) = encoder_name(model, *channel).filter(|_| start.is_none()) {
            digests.insert(encoder_role(*channel), encoder_digest(name)?);
        }
    }
    for (role, name) in [(FROM, start), (TEACHER, training.teacher.as_deref())] {
        if let Some(name) = name {
            let digest = Handle::try_current()?.block_on(bundle_digest(name));
            digests.insert(
                role.into(),
                digest.with_context(|| format!("loading training.{role}"))?,
            );
        }
    }
    digests.extend(donors_digest(&plant::read_donors(
        &training.graft,
        &Progress::default(),
    )?)?);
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

fn fetch_bundle(name: &str, device: &Device) -> Result<(Bundle, String)> {
    // The default must not need a runtime.
    let artifact = match name {
        BUILTIN => builtin().clone(),
        _ => Handle::try_current()?.block_on(read_bundle(name, None))?,
    };
    let bundle = Bundle::from_files(&artifact.files, device);
    let bundle = bundle.map_err(|error| invalid::settings(format!("{error:#}")))?;
    Ok((bundle, artifact.digest))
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
        return match StorePath::open(name)?.join(file).reader().await {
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
    // No cache is kept, since a pod has nowhere to write one.
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| HUB.into());
    let url = format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'))
        .parse()
        .context("HF_ENDPOINT is no URL")?;
    match store::download(url, std::env::var("HF_TOKEN").ok()).await {
        Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Ok(None),
        download => download
            .map(Some)
            .with_context(|| format!("it is no folder, and the hub did not give its {file}")),
    }
}

pub(super) fn channels(settings: &ModelSettings) -> &'static [Channel] {
    match (settings.architecture, settings.channels) {
        (Architecture::Wadbert, Channels::Both) => &[Channel::Url, Channel::Payload],
        (Architecture::Wadbert, Channels::Url) => &[Channel::Url],
        _ => &[Channel::Payload],
    }
}
