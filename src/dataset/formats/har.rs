//! HTTP archives, as browsers and intercepting proxies export them.

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde::Deserialize;

use super::array;
use super::columns::without_pseudo_headers;
use super::{Input, Rows};
use crate::dataset::Record;
use crate::dataset::record::http_status;
use crate::request::{Request, boundary, bytes_as_text};

/// Enough bytes to tell an archive from JSON Lines.
pub const START: usize = 16;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sent {
    method: String,
    url: String,
    headers: Option<Vec<Pair>>,
    post_data: Option<Body>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pair {
    name: String,
    value: Option<String>,
    file_name: Option<String>,
    content_type: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Body {
    mime_type: Option<String>,
    text: Option<String>,
    encoding: Option<String>,
    params: Option<Vec<Pair>>,
}

pub fn begins(start: &[u8]) -> bool {
    const OPENING: &[u8] = br#"{"log":{"#;
    let marks = start.iter().filter(|byte| !byte.is_ascii_whitespace());
    marks.take(OPENING.len()).eq(OPENING)
}

pub fn read(input: Input, rows: &mut Rows) -> Result<()> {
    array::for_each_entry(input, &["log", "entries"], rows, |number, entry, rows| {
        match Sent::deserialize(&entry["request"]) {
            // Browsers also list `data:` URLs and the like, which no server sees.
            Ok(sent) if !sent.url.starts_with(['h', 'w', '/']) => Ok(()),
            sent => {
                let request = sent
                    .ok()
                    .context("the entry has no valid request")
                    .and_then(Sent::into_request);
                let mut record = request.map(Record::from);
                if let Ok(record) = &mut record {
                    record.status = http_status(&entry["response"]["status"].to_string());
                    record.seen.time = entry["startedDateTime"]
                        .as_str()
                        .and_then(super::time::parse);
                }
                rows.take(number, record.map(Some))
            }
        }
    })
}

impl Sent {
    fn into_request(self) -> Result<Request> {
        let headers = self
            .headers
            .into_iter()
            .flatten()
            .map(|pair| (pair.name, pair.value.unwrap_or_default()));
        let url = self.url.split('#').next().unwrap_or_default();
        let url = url
            .strip_prefix("ws")
            .map_or(url.into(), |rest| format!("http{rest}"));
        let mut request = Request {
            headers: without_pseudo_headers(headers),
            ..Request::new(self.method, url)
        };
        let Body {
            mime_type,
            text,
            encoding,
            params,
        } = self.post_data.unwrap_or_default();
        let (text, params) = (text.unwrap_or_default(), params.unwrap_or_default());
        let declared = request
            .header("content-type")
            .or(mime_type.as_deref())
            .unwrap_or_default()
            .to_owned();
        request.body = if encoding.is_some_and(|encoding| encoding == "base64") {
            bytes_as_text(
                &STANDARD_PAD_INDIFFERENT
                    .decode(text)
                    .ok()
                    .context("the body is not the base64 that it claims to be")?,
            )
        } else if !text.is_empty() || params.is_empty() {
            text
        } else if declared.starts_with("multipart/") {
            if boundary(&request).is_none() {
                request
                    .headers
                    .retain(|(name, _)| !name.eq_ignore_ascii_case("content-type"));
                request = request
                    .with_header("Content-Type", "multipart/form-data; boundary=har-boundary");
            }
            multipart(&params, boundary(&request).unwrap_or_default())
        } else {
            let pairs = params
                .iter()
                .map(|pair| (&pair.name, pair.value.as_deref().unwrap_or_default()));
            url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(pairs)
                .finish()
        };
        Ok(request)
    }
}

fn multipart(parts: &[Pair], boundary: &str) -> String {
    let quoted = |name: &str| name.replace('"', "%22");
    let part = |part: &Pair| {
        let file = part
            .file_name
            .as_ref()
            .map_or_default(|name| format!("; filename=\"{}\"", quoted(name)));
        let kind = part
            .content_type
            .as_ref()
            .map_or_default(|kind| format!("\r\nContent-Type: {kind}"));
        let (name, value) = (
            quoted(&part.name),
            part.value.as_deref().unwrap_or_default(),
        );
        format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"{file}{kind}\r\n\r\n{value}\r\n"
        )
    };
    parts
        .iter()
        .map(part)
        .chain([format!("--{boundary}--\r\n")])
        .collect()
}
