//! HTTP archives, as browsers and intercepting proxies export them.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{Input, Rows, json};
use crate::dataset::Record;
use crate::dataset::record::http_status;
use crate::request::Request;

/// Enough bytes to tell an archive from JSON Lines.
pub const START: usize = 16;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sent {
    method: String,
    url: String,
    #[serde(default)]
    headers: Vec<Pair>,
    post_data: Option<Body>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    #[serde(default)]
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Body {
    text: String,
    params: Vec<Pair>,
}

pub fn begins(start: &[u8]) -> bool {
    const OPENING: &[u8] = br#"{"log":{"#;
    let marks = start.iter().filter(|byte| !byte.is_ascii_whitespace());
    marks.take(OPENING.len()).eq(OPENING)
}

pub fn read(input: Input, rows: &mut Rows) -> Result<()> {
    json::for_each_entry(input, &["log", "entries"], rows, |number, entry, rows| {
        match Sent::deserialize(&entry["request"]) {
            // Browsers also list `data:` URLs and the like, which no server sees.
            Ok(sent) if !sent.url.starts_with(['h', 'w', '/']) => Ok(()),
            sent => rows.take(
                number,
                sent.ok()
                    .map(|sent| Record {
                        status: http_status(&entry["response"]["status"].to_string()),
                        ..sent.into()
                    })
                    .context("the entry has no valid request"),
            ),
        }
    })
}

impl From<Sent> for Record {
    fn from(sent: Sent) -> Self {
        let headers = sent
            .headers
            .into_iter()
            .filter_map(|Pair { name, value }| match &*name {
                ":authority" => Some(("Host".into(), value)),
                _ => (!name.starts_with(':')).then_some((name, value)),
            });
        let Body { mut text, params } = sent.post_data.unwrap_or_default();
        if text.is_empty() {
            let pairs = params.iter().map(|pair| (&pair.name, &pair.value));
            text = url::form_urlencoded::Serializer::new(text)
                .extend_pairs(pairs)
                .finish();
        }
        let url = sent.url.split('#').next().unwrap_or_default();
        let url = url
            .strip_prefix("ws")
            .map_or(url.into(), |rest| format!("http{rest}"));
        Request {
            method: sent.method,
            url,
            headers: headers.collect(),
            body: text,
        }
        .into()
    }
}
