//! Regular expressions on the bytes of a log, which need not be UTF-8.

use regex::bytes::{Regex, RegexBuilder};

/// Text in which quotes are escaped.
pub const QUOTED: &str = r#"(?:[^"\\]|\\.)*"#;

pub fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern)
        .unicode(false)
        .build()
        .expect("the pattern is valid")
}
