//! What container runtimes, syslog and log shippers put around a server's line.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::{Map, Value};

use super::pattern::compile;

/// The line inside, and whether the next one of its stream continues it.
pub struct Inner<'a> {
    pub line: &'a [u8],
    pub stream: &'a [u8],
    pub is_partial: bool,
}

/// Takes off what the CRI, syslog, `kubectl logs` or Docker Compose wrote before a line.
pub fn without_prefix(line: &[u8]) -> Option<Inner<'_>> {
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
        let time = r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)";
        let prefixes = [
            format!(r"{time} (?<stream>stdout|stderr) (?<tag>[FP])\S* ?"),
            format!(
                r"(?:<\d+>)?(?:[A-Z][a-z]{{2}} [ \d]\d [\d:]{{8}}|{time}) (?:\S+ )?[A-Za-z][\w./-]*(?:\[\d+\])?: "
            ),
            r"<\d+>1 (?:\S+ ){5}(?:-|(?:\[[^\]]*\])+) ".into(),
            r"\[pod/[^\]]+\] ".into(),
            r"[\w.-]+ +\| ".into(),
            format!(r"{time} "),
        ];
        compile(&format!("^(?:{})", prefixes.join("|")))
    });
    let found = PREFIX.captures(line)?;
    Some(Inner {
        line: &line[found.get_match().end()..],
        stream: found
            .name("stream")
            .map_or_default(|stream| stream.as_bytes()),
        is_partial: found.name("tag").is_some_and(|tag| tag.as_bytes() == b"P"),
    })
}

/// Whether a line is a server's message about itself, or its entry for something other than HTTP.
pub fn is_known_to_hold_no_request(line: &[u8]) -> bool {
    static KNOWN: LazyLock<Regex> = LazyLock::new(|| {
        let level =
            "(?i:trace|debug|info|notice|warn|warning|error|crit|critical|alert|emerg|fatal)";
        let lines = [
            // nginx and its image, Apache, Envoy, Istio and Caddy, Kubernetes components.
            format!(r"\d{{4}}/\d\d/\d\d [\d:.]+\s\[?{level}"),
            r"(?:/docker-entrypoint|\d+-[\w-]+)\.sh: ".into(),
            r"\[[A-Z][a-z]{2} [A-Z][a-z]{2} [^\]]+\] \[".into(),
            r"AH\d{5}: ".into(),
            format!(r"\[[^\]]+\]\[\d+\]\[{level}\]"),
            format!(r"\d{{4}}-\d\d-\d\dT\S+\s+{level}\s"),
            r"[IWEF]\d{4} \d\d:\d\d:\d\d\.".into(),
            // HAProxy's TCP entries and events.
            r#"\S+:\d+ \[\d\d/[^\]]+\] [^"]*$"#.into(),
            r"(?:Proxy|Server|Connect from|Stopping|\[(?:NOTICE|WARNING|ALERT)\]) ".into(),
            // A connection that brought no request, or a TLS handshake on a plain port.
            r#"[^"]*\] "(?:- - -|-|)" "#.into(),
        ];
        compile(&format!("^(?:{})", lines.join("|")))
    });
    KNOWN.is_match(line)
}

/// The entries of an object that holds several: OpenTelemetry's, Azure's, `CloudWatch`'s, Loki's or
/// Elasticsearch's. One may be a line, or again an object that holds several.
pub fn entries(object: &Value) -> Option<Vec<Value>> {
    const LISTS: [&str; 9] = [
        "/resourceLogs",
        "/scopeLogs",
        "/logRecords",
        "/records",
        "/Records",
        "/logEvents",
        "/streams",
        "/data/result",
        "/hits/hits",
    ];
    if let Some(list) = LISTS.iter().find_map(|key| object.pointer(key)?.as_array()) {
        return Some(list.clone());
    }
    if let (Some(values), true) = (object["values"].as_array(), object["stream"].is_object()) {
        return Some(values.iter().map(|value| value[1].clone()).collect());
    }
    if object["_source"].is_object() {
        return Some(vec![object["_source"].clone()]);
    }
    let is_log_record = object["attributes"].is_array()
        || object["timeUnixNano"].is_string() && object["body"].is_object();
    is_log_record.then(|| {
        let mut fields = attributes(&object["attributes"]);
        match plain(&object["body"]) {
            Value::Object(body) => fields.extend(body),
            body => drop(fields.insert("message".into(), body)),
        }
        fields.insert("timeUnixNano".into(), object["timeUnixNano"].clone());
        fields.insert("severity".into(), object["severityText"].clone());
        vec![fields.into()]
    })
}

fn attributes(list: &Value) -> Map<String, Value> {
    let pairs = list.as_array().into_iter().flatten();
    pairs
        .filter_map(|pair| Some((pair["key"].as_str()?.to_owned(), plain(&pair["value"]))))
        .collect()
}

/// OpenTelemetry's `AnyValue` as plain JSON.
fn plain(any: &Value) -> Value {
    match any.as_object().and_then(|kinds| kinds.iter().next()) {
        Some((kind, list)) if kind == "kvlistValue" => attributes(&list["values"]).into(),
        Some((kind, list)) if kind == "arrayValue" => {
            match list["values"].as_array().map_or_default(Vec::as_slice) {
                [only] => plain(only),
                several => several.iter().map(plain).collect(),
            }
        }
        Some((_, value)) => value.clone(),
        None => Value::Null,
    }
}
