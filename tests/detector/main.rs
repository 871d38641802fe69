//! The commands and the server, run as a user runs them, on one model trained on the sample.

mod commands;
mod serving;
mod stored;
mod support;
