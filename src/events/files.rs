//! The names of the files that detectors write. They sort by time, and no two are alike.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

pub fn file_name() -> String {
    format!(
        "{}-{:016x}.jsonl.gz",
        Timestamp::now().as_second(),
        rand::random::<u64>()
    )
}

/// Whether [`file_name`] could have given the last part of this path.
pub fn is_detectors_file(path: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(^|/)[0-9]{10}-[0-9a-f]{16}\.jsonl\.gz$").expect("the pattern is valid")
    });
    NAME.is_match(path)
}
