//! The commands and the server, run as a user runs them, on one model trained on the sample.

mod builtin;
mod commands;
mod corrections;
mod enforcement;
mod events;
mod files;
mod load;
mod logs;
mod serving;
mod stored;
mod support;
mod uploads;
