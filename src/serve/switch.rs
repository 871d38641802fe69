//! The emergency switch, by which a running detector stops blocking.
//!
//! It is a file, since only those who may change the pod can change that. A route could be called
//! by anyone who reaches the port.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// Negligible beside the second or so that the kubelet takes to update the file.
const POLL: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct MonitorSwitch(Arc<AtomicBool>);

impl MonitorSwitch {
    /// It is on while the file reads `true`.
    pub fn watch(file: PathBuf) -> Self {
        let read = move || std::fs::read(&file).is_ok_and(|text| text.trim_ascii() == b"true");
        let is_on = Arc::new(AtomicBool::new(read()));
        let watched = Arc::downgrade(&is_on);
        std::thread::spawn(move || {
            while let Some(is_on) = watched.upgrade() {
                let monitor = read();
                if is_on.swap(monitor, Ordering::Relaxed) != monitor {
                    tracing::warn!(monitor, "the monitor switch has changed");
                }
                drop(is_on);
                std::thread::sleep(POLL);
            }
        });
        Self(is_on)
    }

    pub fn is_on(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
