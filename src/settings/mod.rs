//! Plain settings that resources, flags and bundles share, so that their defaults agree.

mod augmentation;
mod exclusion;
mod graft;
mod limits;
mod model;
mod policy;
mod reading;
mod split;
mod training;

pub use augmentation::AugmentationSettings;
pub use exclusion::Exclusion;
pub use graft::GraftSettings;
pub use limits::Limits;
pub use model::{Architecture, Channels, Embedding, ModelSettings, OodScore, Pooling, Preset};
pub use policy::{Mode, Policy, ProxySettings, Sampling, fraction};
pub use reading::{ColumnMapping, Screening};
pub use split::SplitSettings;
pub use training::TrainingSettings;
