//! Plain settings that resources, flags and bundles share, so that their defaults agree.

mod augmentation;
mod events;
mod exclusion;
mod graft;
mod limits;
mod mode;
mod model;
mod policy;
mod reading;
mod split;
mod training;

pub use augmentation::AugmentationSettings;
pub use events::{EventSettings, Sampling};
pub use exclusion::Exclusion;
pub use graft::GraftSettings;
pub use limits::Limits;
pub use mode::{Mode, ModeRule};
pub use model::{Architecture, Channels, Embedding, ModelSettings, OodScore, Pooling, Preset};
pub use policy::{Network, Policy, ProxySettings, fraction};
pub use reading::{ColumnMapping, Screening};
pub use split::SplitSettings;
pub use training::TrainingSettings;
