//! Patterns of plain attacks. They are narrow on purpose, and never block anything.

use std::sync::LazyLock;

use regex::bytes::RegexSet;

/// The bits that [`signs_in`] may set.
pub const SIGN_BITS: usize = 17;
/// Each with its class of attack.
const SIGNS: [(&str, &str); SIGN_BITS] = [
    (
        "SQL injection",
        r"\bunion(\s|/\*[ -~]*\*/|\+)+(all(\s|\+)+)?select\b[ -~]*(,|--|\(|@@|\bfrom\b)",
    ),
    (
        "SQL injection",
        r#"['")]\s*(or|and)\s+['"(]*\w+['"]?\s*=\s*['"]?\w"#,
    ),
    (
        "SQL injection",
        r"\b\d+\s+(or|and)\s+\d+\s*=\s*\d|['\d)]\s*;\s*(drop|truncate)\s+table\s",
    ),
    (
        "SQL injection",
        r"\b(sleep|pg_sleep|benchmark|extractvalue|updatexml|load_file)\(|\bwaitfor\s+delay\b|\binformation_schema\.",
    ),
    (
        "SQL injection",
        r"'\s*;\s*(drop|delete|insert|update|exec|select)\b|\w'\s*(--|#)\s*$",
    ),
    (
        "script injection",
        r"<script[\s>/]|\bjavascript:[\w.]+\(|<\w+[ -~]*[\s/]on(error|load|mouseover|focus)\s*=",
    ),
    ("path traversal", r"(\.\.[/\\]){2}|/\.\./|\.\.;/"),
    (
        "path traversal",
        r"\betc/(passwd|shadow)\b|\b(win|boot)\.ini\b|/proc/self/",
    ),
    (
        "probe",
        r"/\.(env|git/|svn/|aws/|ssh/|htpasswd)|/wp-config\.php|/eval-stdin\.php",
    ),
    ("Log4Shell", r"\$\{(jndi|lower|upper|env|::-)"),
    (
        "command injection",
        r"[;|`]\s*(wget|curl)\s+\S*[/-]|[;|`]\s*(whoami|uname -|cat /|bash -|cd /tmp)|\$\((id|whoami|curl|wget)\b|\(\) \{ ",
    ),
    (
        "code injection",
        r"<\?php|\bphp://|\b(phpinfo|shell_exec|base64_decode|passthru)\(|allow_url_include|\binvokefunction\b",
    ),
    (
        "template injection",
        r"\{\{\s*\d+\s*\*\s*'?\d|\$\{\d+\*\d+\}|\b__(class|globals|import)__\b|\bgetruntime\(\)",
    ),
    ("XML injection", r"<!entity\s|<!--#(exec|include)\b"),
    ("header injection", r"[\r\n]set-cookie:"),
    (
        "scanner",
        r"\b(sqlmap|nikto|nuclei|acunetix|wpscan)\b[/ ][\d(v-]",
    ),
    ("null byte", r"\w%00(\.\w+)?$"),
];

static SET: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(SIGNS.map(|(_, sign)| format!("(?i-u){sign}"))).expect("the patterns are valid")
});

/// A bit for each class of attack that the text shows: that of the class's first pattern.
pub fn signs_in(text: &str) -> u32 {
    if !SET.is_match(text.as_bytes()) {
        return 0;
    }
    SET.matches(text.as_bytes())
        .iter()
        .filter_map(|sign| SIGNS.iter().position(|(class, _)| *class == SIGNS[sign].0))
        .fold(0, |classes, class| classes | 1 << class)
}

/// The class of the first textbook attack in these texts, if they hold one.
pub fn textbook_attack<'a>(texts: impl IntoIterator<Item = &'a str>) -> Option<&'static str> {
    let signs = texts.into_iter().map(signs_in).find(|&signs| signs != 0)?;
    Some(SIGNS[signs.trailing_zeros() as usize].0)
}

pub fn is_textbook_class(name: &str) -> bool {
    SIGNS.iter().any(|&(class, _)| class == name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dataset::Record;
    use crate::dataset::synthetic::sample;

    #[test]
    fn a_third_of_the_sample_attacks_have_a_sign_and_hardly_any_look_alike() {
        let has_sign = |record: &&Record| {
            let parsed = record.request.parse();
            crate::profile::values(&parsed).any(|(_, value)| signs_in(value.text) != 0)
        };
        let (attacks, benign): (Vec<_>, Vec<_>) =
            sample().into_iter().partition(Record::is_malicious);
        let [caught, mistaken] =
            [&attacks, &benign].map(|records| records.iter().filter(has_sign).count());
        assert!(
            3 * caught > attacks.len() && 500 * mistaken < benign.len(),
            "{caught} and {mistaken}"
        );
    }
}
