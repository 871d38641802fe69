//! Patterns of plain attacks. They are narrow on purpose, and never block anything.

use std::sync::LazyLock;

use regex::bytes::RegexSet;

const SIGNS: [&str; 17] = [
    r"\bunion(\s|/\*[ -~]*\*/|\+)+(all(\s|\+)+)?select\b[ -~]*(,|--|\(|@@|\bfrom\b)",
    r#"['")]\s*(or|and)\s+['"(]*\w+['"]?\s*=\s*['"]?\w"#,
    r"\b\d+\s+(or|and)\s+\d+\s*=\s*\d",
    r"\b(sleep|pg_sleep|benchmark|extractvalue|updatexml|load_file)\(|\bwaitfor\s+delay\b|\binformation_schema\.",
    r"'\s*;\s*(drop|delete|insert|update|exec|select)\b|\w'\s*(--|#)\s*$",
    r"<script[\s>/]|\bjavascript:[\w.]+\(|<\w+[ -~]*[\s/]on(error|load|mouseover|focus)\s*=",
    r"(\.\.[/\\]){2}|/\.\./|\.\.;/",
    r"\betc/(passwd|shadow)\b|\b(win|boot)\.ini\b|/proc/self/",
    r"/\.(env|git/|svn/|aws/|ssh/|htpasswd)|/wp-config\.php|/eval-stdin\.php",
    r"\$\{(jndi|lower|upper|env|::-)",
    r"[;|`]\s*(wget|curl)\s+\S*[/-]|[;|`]\s*(whoami|uname -|cat /|bash -|cd /tmp)|\$\((id|whoami|curl|wget)\b|\(\) \{ ",
    r"<\?php|\bphp://|\b(phpinfo|shell_exec|base64_decode|passthru)\(|allow_url_include|\binvokefunction\b",
    r"\{\{\s*\d+\s*\*\s*'?\d|\$\{\d+\*\d+\}|\b__(class|globals|import)__\b|\bgetruntime\(\)",
    r"<!entity\s|<!--#(exec|include)\b",
    r"[\r\n]set-cookie:",
    r"\b(sqlmap|nikto|nuclei|acunetix|wpscan)\b[/ ][\d(v-]",
    r"\w%00(\.\w+)?$",
];

static SET: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(SIGNS.map(|sign| format!("(?i-u){sign}"))).expect("the patterns are valid")
});

/// A bit for each pattern that the text matches.
pub fn signs_in(text: &str) -> u32 {
    if !SET.is_match(text.as_bytes()) {
        return 0;
    }
    SET.matches(text.as_bytes())
        .iter()
        .map(|sign| 1 << sign)
        .sum()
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
