//! The shape of a model, as a bundle records it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Channel, Layout};
use crate::nn::EncoderConfig;
use crate::settings::{OodScore, Pooling, Preset};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(
    tag = "architecture",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Config {
    Wadbert {
        channels: BTreeMap<Channel, ChannelConfig>,
        pooling: Pooling,
        flat_payload: bool,
    },
    Roberta {
        encoder: EncoderConfig,
    },
    Ood {
        encoder: EncoderConfig,
        score: OodScore,
        /// Whether it learned from an access log, and so knows nothing of most headers.
        from_log: bool,
    },
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct ChannelConfig {
    pub encoder: EncoderConfig,
    /// The size of the character vocabulary, if the embedding is hybrid.
    pub characters: Option<usize>,
}

impl Config {
    pub fn layout(&self) -> Layout {
        match self {
            Self::Wadbert {
                flat_payload: false,
                ..
            } => Layout::Set,
            Self::Wadbert {
                flat_payload: true, ..
            } => Layout::Flat,
            Self::Roberta { .. } => Layout::Whole,
            Self::Ood { from_log: true, .. } => Layout::LoggedParts,
            Self::Ood { .. } => Layout::Parts,
        }
    }

    pub fn pooling(&self) -> Pooling {
        match self {
            Self::Wadbert { pooling, .. } => *pooling,
            Self::Roberta { .. } | Self::Ood { .. } => Pooling::Max,
        }
    }

    pub(super) fn encoder(&self, channel: Channel) -> &EncoderConfig {
        match self {
            Self::Wadbert { channels, .. } => &channels[&channel].encoder,
            Self::Roberta { encoder } | Self::Ood { encoder, .. } => encoder,
        }
    }

    /// The width of a channel's features.
    pub(super) fn width_of(&self, channel: Channel) -> usize {
        match self {
            Self::Wadbert {
                channels,
                pooling: Pooling::Mean,
                ..
            } => channels[&channel].encoder.width,
            _ => 1,
        }
    }

    /// The width of the widest encoder.
    pub fn width(&self) -> usize {
        match self {
            Self::Wadbert { channels, .. } => channels
                .values()
                .map(|channel| channel.encoder.width)
                .max()
                .unwrap_or(0),
            Self::Roberta { encoder } | Self::Ood { encoder, .. } => encoder.width,
        }
    }
}

/// A preset's encoder, with room for `positions` tokens. Paper is BERT-base.
pub fn encoder_config(preset: Preset, positions: usize) -> EncoderConfig {
    let (width, layers, heads, feed_forward) = match preset {
        Preset::Small => (64, 2, 4, 256),
        Preset::Paper => (768, 12, 12, 3072),
    };
    EncoderConfig {
        width,
        layers,
        heads,
        feed_forward,
        positions,
        epsilon: 1e-12,
    }
}
