//! Where an attack may stand in bytes that the model does not read whole.
//!
//! A sign decides nothing: it only picks text for the model. Each is too long to come about in
//! random bytes, and is rare in programs, documents and images.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// `␣` stands for a space, `‘` for a quote and `‹` for `<`, each also in percent-encoding.
const SIGNS: [&str; 14] = [
    r"\bunion␣+(all␣+|distinct␣+)?select\b",
    r"(‘|\)|\b\d+␣)␣*(or|and)␣+(‘|\()*\w+‘?␣*(=|%3d|like␣)␣*‘?\w",
    r"(‘|\b(or|and|select)␣)␣*(sleep|pg_sleep|benchmark|extractvalue|updatexml)\(\w|\bwaitfor␣+delay\b",
    r"(‘|\d)␣*;␣*(drop␣+(table|database)|exec␣+(xp_|sp_|master))|\badmin‘␣*(--|#)",
    r"‹script(␣|>|%3e|/)|\bjavascript:[\w.]+[(`]",
    r"(␣|‘|/)on(error|load|focus|toggle|click|begin|start|(mouse|pointer|animation)[a-z]+)␣*=␣*‘?[\w.]+[(`=]",
    r"‹\?php|‹\?=␣*(\$_[a-z]|`\$_|[a-z_]{4,}\()|‹%[@=]?␣*(page␣|eval␣*\(?request|execute|runtime|response\.)",
    r"\b(system|passthru|shell_exec|eval|assert|exec)\(\$_|\bphpinfo\(\)|\b(php://(filter|input)|expect://)",
    r"(\.\.(/|\\|%2f|%5c)+){2,}(etc|windows|winnt|proc|boot\.ini|web-inf)\b|//etc/(passwd|shadow)",
    r"\$\{(jndi:|lower:|upper:|::-)",
    r"(;|\||&&|`|\$\()␣*(cat␣+/etc/(passwd|shadow)|(wget|curl)␣+(-\w+␣+)*(https?:|\d+\.)|whoami\b|nc␣+-[el]|(ba)?sh␣+-i|ping␣+-[cn])",
    r"\{\{␣*\d+␣*\*␣*‘?\d+‘?␣*\}\}|[$#]\{\d+\*\d+\}|\{\{(‘|[\w. ()])+__(class|globals|init)__|\bgetruntime\(\)\.exec",
    r"‹!entity␣+(%␣+)?\w+␣+system\b|‹!--#(exec|include)\b",
    r"%0d%0aset-cookie",
];

static SIGN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = SIGNS
        .join("|")
        .replace('␣', r"(?:[\s+]|%20|/\*\*/)")
        .replace('‘', r#"(?:['"]|%27|%22)"#)
        .replace('‹', "(?:<|%3c)");
    Regex::new(&format!("(?i-u){pattern}")).expect("the patterns are valid")
});

pub fn find(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    SIGN.find_iter(bytes).map(|sign| sign.range())
}
