//! Parapet on a real cluster, installed from its chart. `scripts/cluster-tests` runs these, and
//! `scripts/scale-test` the measurements in [`scale`].
//!
//! Each test has a namespace of its own that enforces the `restricted` Pod Security level.

mod admission;
mod chart;
mod corrections;
mod detectors;
mod faults;
mod gitops;
mod jobs;
mod monitoring;
mod operator;
mod scale;
mod stuck;
mod support;
