//! A user's own nginx `log_format` or Apache `LogFormat`, as a pattern.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern::QUOTED;

/// The pattern, and a column's name for each of its groups, the whole match included.
pub fn translate(format: &str) -> (String, Vec<String>) {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"\$\{?(?<nginx>\w+)\}?|%[<>!\d,]*(?:\{(?<argument>[^}]*)\})?(?<apache>[A-Za-z%])",
        )
        .expect("the pattern is valid")
    });
    let format = without_directive(format);
    let (mut pattern, mut names, mut copied) = ("^".to_owned(), vec![String::new()], 0);
    let literal = |text: &str| {
        text.bytes()
            .map(|byte| format!(r"\x{byte:02x}"))
            .collect::<Vec<_>>()
            .concat()
    };
    for found in VARIABLE.captures_iter(&format) {
        let place = found.get_match();
        pattern += &literal(&format[copied..place.start()]);
        copied = place.end();
        let argument = found.name("argument").map(|argument| argument.as_str());
        let name = match (
            found.name("nginx"),
            found.name("apache").map_or("", |letter| letter.as_str()),
        ) {
            (Some(variable), _) => nginx_name(variable.as_str()),
            (_, "%") => {
                pattern.push('%');
                continue;
            }
            (_, letter) => apache_name(letter, argument),
        };
        pattern += &match name.as_str() {
            "time" if argument.is_none() => r"\[([^\]]*)\]".into(),
            "status" => r"(\d{3}|-)".into(),
            "time_local" => r"(\S+ \S+)".into(),
            "query" if found.name("apache").is_some() => r#"(\?[^ "]*|)"#.into(),
            "" if &format[place.range()] == "$is_args" => r"(\??)".into(),
            "uri" | "path" if format[copied..].starts_with(['$', '%']) => r"([^? ]*)".into(),
            _ if format[copied..].starts_with('"') => ["(", QUOTED, "?)"].concat(),
            _ => "(.*?)".to_owned(),
        };
        names.push(name);
    }
    (pattern + &literal(&format[copied..]) + r"\s*$", names)
}

/// The format alone, where it was copied with its directive and quotes.
fn without_directive(text: &str) -> String {
    static STRING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)""#).expect("the pattern is valid")
    });
    let text = text.trim();
    let is_quoted = text.starts_with('\'')
        || ["log_format", "logformat"]
            .iter()
            .any(|word| text.to_lowercase().starts_with(word));
    let strings = STRING
        .captures_iter(text)
        .map(|found| found.extract::<1>().1[0]);
    let format = if is_quoted {
        strings.collect()
    } else {
        text.to_owned()
    };
    format.replace("\\\"", "\"").replace("\\t", "\t")
}

fn nginx_name(variable: &str) -> String {
    match variable.strip_prefix("http_") {
        Some(header) => format!("header:{}", header.replace('_', "-")),
        // Seconds that the answer took, and the `?` before a query.
        None if matches!(variable, "request_time" | "is_args") => String::new(),
        None => variable.into(),
    }
}

fn apache_name(letter: &str, argument: Option<&str>) -> String {
    match (letter, argument) {
        ("i", Some(header)) => return format!("header:{header}"),
        ("r", _) => "request",
        ("m", _) => "method",
        ("U", _) => "path",
        ("q", _) => "query",
        ("s", _) => "status",
        ("t", _) => "time",
        ("a" | "h", _) => "client_ip",
        _ => "",
    }
    .into()
}
