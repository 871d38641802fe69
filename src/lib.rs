//! Parapet turns HTTP traffic into a web attack detector and keeps it running.

pub mod api;
pub mod augment;
pub mod cli;
pub mod dataset;
pub mod detect;
pub mod eval;
pub mod events;
pub mod invalid;
pub mod model;
pub mod nn;
pub mod operator;
pub mod pipeline;
pub mod plant;
pub mod profile;
pub mod progress;
pub mod redact;
pub mod report;
pub mod request;
pub mod review;
pub mod serve;
pub mod settings;
pub mod store;
mod temporary;
mod text;
pub mod train;
