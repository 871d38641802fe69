//! The detectors, and the one way in which they score a request.
//!
//! ```text
//! Parsed ─read─► pieces that a first stage does not clear ─encode─► a feature for each ─classify─► logits ─► Score
//! ```
//!
//! A piece is encoded alone, so a batch encodes each distinct one once and a server can cache it.

mod builtin;
mod bundle;
mod cache;
mod channel;
mod config;
mod cost;
mod hge;
mod metrics;
mod network;
mod pieces;
pub mod prefilter;
mod pretrained;
mod roberta;
mod score;
mod threshold;
mod tokenizer;
mod wadbert;

pub use builtin::{BUILTIN, builtin, bundle_digest, read_bundle};
pub use bundle::{
    Basis, Bundle, BundleMetrics, Calibration, Epoch, Lineage, json_file, weights_file,
};
pub use cache::{Cache, CacheCounts};
pub use channel::Channel;
pub use config::{ChannelConfig, Config, encoder_config};
pub use cost::Prepared;
pub use metrics::Metrics;
pub use network::{Logits, Model};
pub use pieces::{Layout, Piece, Pieces, Reader, SYNTAX_MARK, WINDOW};
pub use prefilter::Prefilter;
pub use pretrained::Pretrained;
pub use roberta::{Classifier, LanguageModel};
pub use score::Score;
pub use threshold::{Threshold, sigmoid};
pub use tokenizer::{Granularity, Sequences, Special, Token, Tokenizer, Tokenizers};
