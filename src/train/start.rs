//! What a model starts from: its shape, its vocabularies and any pretrained weights.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use candle_core::DType;

use super::fetch::channels;
use super::fetch::{encoder_name, encoder_role};
use super::language::Corpus;
use super::{Example, fetch_encoder};
use crate::invalid;
use crate::model::{
    Bundle, Channel, ChannelConfig, Config, Granularity, Layout, Pieces, Tokenizer, Tokenizers,
    encoder_config,
};
use crate::nn::{Device, EncoderConfig, Tensor, Tensors};
use crate::settings::{Architecture, Embedding, ModelSettings, OodScore, Pooling, Preset};

pub struct Start {
    pub config: Config,
    pub tokenizers: Tokenizers,
    pub weights: Tensors,
    /// The width of the widest pretrained encoder.
    pub pretrained_width: Option<usize>,
    /// The digest of each pretrained encoder.
    pub inputs: BTreeMap<String, String>,
}

pub fn layout(settings: &ModelSettings, is_log: bool) -> Layout {
    match settings.architecture {
        Architecture::Wadbert if settings.flat_payload => Layout::Flat,
        Architecture::Wadbert => Layout::Set,
        Architecture::Roberta => Layout::Whole,
        Architecture::Ood if is_log => Layout::LoggedParts,
        Architecture::Ood => Layout::Parts,
    }
}

/// Whether the model's verdict is that of its most suspicious piece, and its preset leaves the way of
/// training open.
pub(super) fn judges_pieces_alone(settings: &ModelSettings) -> bool {
    layout(settings, false) == Layout::Set
        && settings.preset == Preset::Small
        && settings.pooling != Some(Pooling::Mean)
}

impl Start {
    pub fn from_bundle(bundle: &Bundle) -> Self {
        let model = &bundle.model;
        let settings = &bundle.lineage.model;
        let is_pretrained = settings.url_encoder.is_some() || settings.payload_encoder.is_some();
        Self {
            config: model.config.clone(),
            tokenizers: model.tokenizers.clone(),
            weights: model.weights.clone(),
            pretrained_width: is_pretrained.then(|| model.config.width()),
            inputs: BTreeMap::new(),
        }
    }

    /// A vocabulary is learned from `readings`, unless an encoder brings its own.
    pub fn new(settings: &ModelSettings, layout: Layout, readings: &[&Pieces]) -> Result<Self> {
        let is_wadbert = settings.architecture == Architecture::Wadbert;
        ensure!(
            is_wadbert || settings.url_encoder.is_none(),
            invalid::settings("only Wadbert has a URL encoder: give it as the payload encoder")
        );
        let (mut tokenizers, mut encoders) = (Tokenizers::new(), BTreeMap::new());
        let (mut weights, mut inputs, mut pretrained_width) =
            (Tensors::default(), BTreeMap::new(), None);
        for &channel in channels(settings) {
            let (tokenizer, encoder) = if let Some(name) = encoder_name(settings, channel) {
                let (pretrained, digest) = fetch_encoder(name)?;
                inputs.insert(encoder_role(channel), digest);
                pretrained_width = pretrained_width.max(Some(pretrained.config.width));
                if is_wadbert {
                    weights.nest(channel.name(), &pretrained.weights);
                    // A zero-initialised projection, so that untrained characters leave the encoder's output as it was.
                    let silent = Tensor::zeros(
                        (pretrained.config.width, pretrained.config.width),
                        DType::F32,
                        &Device::Cpu,
                    )?;
                    weights.0.insert(
                        format!("{}.characters.projection.weight", channel.name()),
                        silent,
                    );
                } else {
                    pretrained.warn_if_headless();
                    weights = pretrained.weights;
                }
                (pretrained.tokenizer, pretrained.config)
            } else {
                if is_wadbert && settings.preset == Preset::Paper {
                    let channel = channel.name();
                    tracing::warn!(
                        "the {channel} encoder starts from random weights; for the paper's model, give a pretrained one (--{channel}-encoder)"
                    );
                }
                let tokenizer = learn_tokenizer(settings, channel, readings)?;
                let mut encoder = encoder_config(settings.preset, tokenizer.most_tokens());
                // The GRU below it does the work of a first layer, for a fifth of the cost.
                if is_wadbert && settings.preset == Preset::Small {
                    encoder.layers = 1;
                }
                (tokenizer, encoder)
            };
            tokenizers.insert(channel, tokenizer);
            encoders.insert(channel, encoder);
        }
        Ok(Self {
            config: config(settings, layout, &encoders),
            tokenizers,
            weights,
            pretrained_width,
            inputs,
        })
    }

    /// The benign requests, for a language model.
    pub(super) fn normal_corpus(
        &self,
        config: EncoderConfig,
        examples: &[Example],
    ) -> Result<Corpus> {
        let benign = examples
            .iter()
            .filter(|example| !example.record.is_malicious());
        let texts = texts(benign.map(|example| &example.reading), Channel::Payload);
        Corpus::new(config, self.tokenizers[&Channel::Payload].clone(), &texts)
    }
}

fn config(
    settings: &ModelSettings,
    layout: Layout,
    encoders: &BTreeMap<Channel, EncoderConfig>,
) -> Config {
    let (pooling, characters) = match settings.preset {
        Preset::Small => (Pooling::Max, 144),
        Preset::Paper => (Pooling::Mean, 416),
    };
    let characters = (settings.embedding == Embedding::Hybrid).then_some(characters);
    match settings.architecture {
        Architecture::Wadbert => Config::Wadbert {
            channels: encoders
                .iter()
                .map(|(&channel, &encoder)| {
                    (
                        channel,
                        ChannelConfig {
                            encoder,
                            characters,
                        },
                    )
                })
                .collect(),
            pooling: settings.pooling.unwrap_or(pooling),
            flat_payload: settings.flat_payload,
        },
        Architecture::Roberta => Config::Roberta {
            encoder: encoders[&Channel::Payload],
        },
        Architecture::Ood => Config::Ood {
            encoder: encoders[&Channel::Payload],
            score: settings.ood_score,
            from_log: layout == Layout::LoggedParts,
        },
    }
}

fn learn_tokenizer(
    settings: &ModelSettings,
    channel: Channel,
    readings: &[&Pieces],
) -> Result<Tokenizer> {
    let size = match (settings.preset, channel) {
        (Preset::Small, Channel::Payload) if settings.architecture == Architecture::Wadbert => {
            4_000
        }
        (Preset::Small, _) => 1_000,
        (Preset::Paper, Channel::Url) => 5_000,
        (Preset::Paper, Channel::Payload) => 52_000,
    };
    let texts = texts(readings.iter().copied(), channel);
    let granularity = match settings.embedding {
        Embedding::Hybrid | Embedding::WordPiece => Granularity::Pieces,
        Embedding::Word => Granularity::Words,
        Embedding::Character => Granularity::Characters,
    };
    match settings.architecture {
        Architecture::Wadbert => Tokenizer::learn_wordpiece(&texts, size, granularity),
        Architecture::Ood if settings.ood_score == OodScore::Likelihood => {
            Tokenizer::learn_shapes(&texts, size)
        }
        Architecture::Roberta | Architecture::Ood => Tokenizer::learn_byte_level(&texts, size),
    }
}

fn texts<'a>(readings: impl Iterator<Item = &'a Pieces>, channel: Channel) -> Vec<&'a str> {
    let pieces = readings.flat_map(|reading| reading.pieces(channel));
    pieces.map(|piece| piece.text.as_str()).collect()
}
