//! The checks that a schema's types and ranges cannot make, or cannot explain.
//!
//! The API server runs each rule as CEL; `parapet run` runs it as Rust.

use std::time::Duration;

use regex::Regex;
use schemars::{Schema, transform::Transform};
use serde_json::{Value, json};

use crate::settings::Exclusion;

/// A condition on a field, and what to tell the user who breaks it.
pub struct Rule {
    pub message: &'static str,
    test: Test,
}

enum Test {
    Matches(&'static str),
    Expression(&'static str, fn(&Value) -> bool),
}

pub static BUCKET_URL: Rule = Rule {
    message: "use s3://BUCKET/PATH, gs://BUCKET/PATH or az://CONTAINER/PATH, without credentials",
    test: Test::Matches(
        r"^((s3|gs|az)://[\w.-]+|az://[\w-]+@\w+\.(blob|dfs)\.core\.windows\.net)(/[^?#]*)?$",
    ),
};

pub static MODEL_URL: Rule = Rule {
    message: "use builtin, or s3://BUCKET/PATH, gs://BUCKET/PATH or az://CONTAINER/PATH, without credentials",
    test: Test::Matches(
        r"^(builtin|((s3|gs|az)://[\w.-]+|az://[\w-]+@\w+\.(blob|dfs)\.core\.windows\.net)(/[^?#]*)?)$",
    ),
};

pub static SOURCE_URL: Rule = Rule {
    message: "use s3://, gs://, az:// or https:// without credentials, builtin:sample, or a path",
    test: Test::Matches(
        r"^(((s3|gs|az|https)://[\w.-]+(:[0-9]+)?|az://[\w-]+@\w+\.(blob|dfs)\.core\.windows\.net)(/[^?#]*)?|builtin:sample|(file://)?[^:]+)$",
    ),
};

pub static PATH_IN_CLAIM: Rule = Rule {
    message: "with volumeClaim, url is a path inside the volume, such as logs/access.log",
    test: Test::Expression(
        "!has(self.volumeClaim) || !self.url.contains(':') && !self.url.contains('..')",
        |source| {
            let url = source["url"].as_str().unwrap_or_default();
            source["volumeClaim"].is_null() || !url.contains(':') && !url.contains("..")
        },
    ),
};

pub static ENDPOINT: Rule = Rule {
    message: "use http://HOST:PORT or https://HOST:PORT, and put credentials in secretRef",
    test: Test::Matches(r"^https?://[^@?#\s]+$"),
};

pub static CERTIFICATE: Rule = Rule {
    message: "paste the certificate as PEM text, from -----BEGIN CERTIFICATE----- on",
    test: Test::Matches("-----BEGIN CERTIFICATE-----"),
};

pub static OBJECT_NAME: Rule = Rule {
    message: "name an object in this namespace, in lower-case letters, digits, dashes and dots",
    test: Test::Matches("^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"),
};

pub static DIGEST: Rule = Rule {
    message: "use sha256: and 64 hexadecimal digits, as in a TrainingJob's status.artifact.digest",
    test: Test::Matches("^sha256:[0-9a-f]{64}$"),
};

pub static INTERVAL: Rule = Rule {
    message: "use hours, minutes or seconds, such as 24h, 1h30m or 90s",
    test: Test::Matches("^[1-9][0-9]{0,4}[hms]([0-9]{1,2}[ms]){0,2}$"),
};

pub static TIME_OF_DAY: Rule = Rule {
    message: "use hours and minutes, such as \"03:30\" for UTC or \"03:30+01:00\"",
    test: Test::Matches("^([01][0-9]|2[0-3]):[0-5][0-9](Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])?$"),
};

pub static DAILY_OR_RARER: Rule = Rule {
    message: "with refreshAt, leave refreshInterval out or make it at least 24h",
    test: Test::Expression(
        "!has(self.refreshAt) || !has(self.refreshInterval) || duration(self.refreshInterval) >= duration('24h')",
        |spec| {
            let interval = spec["refreshInterval"].as_str().and_then(super::duration);
            spec["refreshAt"].is_null()
                || interval.is_none_or(|interval| interval >= Duration::from_hours(24))
        },
    ),
};

pub static FRACTION: Rule = Rule {
    message: "use a fraction from 0 to 1, such as 0.97 for 97%",
    test: Test::Expression("self >= 0.0 && self <= 1.0", |number| {
        number
            .as_f64()
            .is_some_and(|number| (0.0..=1.0).contains(&number))
    }),
};

pub static PRIORITY_CLASS: Rule = Rule {
    message: "use a priority class of your own; those named system- are for the cluster itself",
    test: Test::Expression("!self.startsWith('system-')", |name| {
        name.as_str()
            .is_some_and(|name| !name.starts_with("system-"))
    }),
};

pub static ANNOTATIONS: Rule = Rule {
    message: "remove the AppArmor annotation; pods always run confined",
    test: Test::Expression(
        "self.all(key, !key.startsWith('container.apparmor.'))",
        |map| {
            let mut keys = map.as_object().into_iter().flat_map(serde_json::Map::keys);
            keys.all(|key| !key.starts_with("container.apparmor."))
        },
    ),
};

pub static GPU_LIMIT: Rule = Rule {
    message: "ask for a GPU under limits: {nvidia.com/gpu: 1}",
    test: Test::Expression(
        "!has(self.requests) || !('nvidia.com/gpu' in self.requests) || \
         has(self.limits) && 'nvidia.com/gpu' in self.limits",
        |resources| resources["requests"][GPU].is_null() || !resources["limits"][GPU].is_null(),
    ),
};

pub static ONE_MODEL_SOURCE: Rule = Rule {
    message: "set either trainingJobRef or url",
    test: Test::Expression("has(self.trainingJobRef) != has(self.url)", |model| {
        model["trainingJobRef"].is_null() != model["url"].is_null()
    }),
};

pub static DIGEST_NEEDS_URL: Rule = Rule {
    message: "set digest only with url; a TrainingJob's model is pinned by itself",
    test: Test::Expression("!has(self.digest) || has(self.url)", |model| {
        model["digest"].is_null() || !model["url"].is_null()
    }),
};

pub static URL_NEEDS_STORAGE: Rule = Rule {
    message: "with model.url, say in spec.storage how to reach it ({} for a cloud identity)",
    test: Test::Expression(
        "!has(self.model.url) || self.model.url == 'builtin' || has(self.storage)",
        |spec| {
            spec["model"]["url"]
                .as_str()
                .is_none_or(|url| url == "builtin")
                || !spec["storage"].is_null()
        },
    ),
};

pub static REPLICA_RANGE: Rule = Rule {
    message: "raise maxReplicas to at least minReplicas",
    test: Test::Expression("self.minReplicas <= self.maxReplicas", |range| {
        range["minReplicas"].as_i64() <= range["maxReplicas"].as_i64()
    }),
};

static ALL: &[&Rule] = &[
    &BUCKET_URL,
    &MODEL_URL,
    &SOURCE_URL,
    &PATH_IN_CLAIM,
    &ENDPOINT,
    &CERTIFICATE,
    &OBJECT_NAME,
    &DIGEST,
    &INTERVAL,
    &TIME_OF_DAY,
    &DAILY_OR_RARER,
    &FRACTION,
    &PRIORITY_CLASS,
    &ANNOTATIONS,
    &GPU_LIMIT,
    &ONE_MODEL_SOURCE,
    &DIGEST_NEEDS_URL,
    &URL_NEEDS_STORAGE,
    &REPLICA_RANGE,
];

/// Whether a value meets the rule behind a CEL expression in a schema, if that is one of ours.
pub fn holds(cel: &str, value: &Value) -> Option<bool> {
    if let Some(syntax) = Exclusion::SYNTAX.iter().find(|syntax| syntax.cel() == cel) {
        return Some(value.as_str().is_some_and(|text| syntax.allows(text)));
    }
    let rule = ALL.iter().find(|rule| rule.cel() == cel)?;
    Some(rule.holds_for(value))
}

impl Rule {
    pub fn holds_for(&self, value: &Value) -> bool {
        match self.test {
            Test::Matches(pattern) => value.as_str().is_some_and(|text| matches(pattern, text)),
            Test::Expression(_, holds) => holds(value),
        }
    }

    fn cel(&self) -> String {
        match self.test {
            Test::Matches(pattern) => format!("self.matches(r'{pattern}')"),
            Test::Expression(cel, _) => cel.to_owned(),
        }
    }
}

impl Transform for &Rule {
    fn transform(&mut self, schema: &mut Schema) {
        let rules = schema
            .ensure_object()
            .entry("x-kubernetes-validations")
            .or_insert(json!([]));
        if let Value::Array(rules) = rules {
            rules.push(json!({"rule": self.cel(), "message": self.message}));
        }
    }
}

pub fn matches(pattern: &str, text: &str) -> bool {
    Regex::new(pattern)
        .expect("patterns are constants")
        .is_match(text)
}

/// The name of the GPU resource.
pub const GPU: &str = "nvidia.com/gpu";
