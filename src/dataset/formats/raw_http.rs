//! HTTP/1 requests one after another, as CSIC 2010 and intercepting proxies save them.
//!
//! A strict parser would refuse the very requests that are of interest, such as those with a space
//! or a control character in the target.

use anyhow::{Context, Result, ensure};

use super::lines::{Lines, MAX_RECORD_BYTES};
use crate::dataset::Record;
use crate::request::{Request, bytes_as_text};

/// The method and target of a line such as `GET /path HTTP/1.1`.
pub fn request_line(line: &[u8]) -> Option<Request> {
    let line = bytes_as_text(line.trim_ascii());
    let (method, rest) = line.split_once(' ')?;
    let (target, version) = rest.rsplit_once(' ')?;
    let is_method = method
        .bytes()
        .all(|byte| byte.is_ascii_alphabetic() || byte == b'-');
    // Not the end of a log's line.
    let is_version = |version: &str| {
        version
            .strip_prefix("HTTP/")
            .is_some_and(|number| !number.ends_with('"'))
    };
    (is_method && is_version(version)).then(|| Request::new(method, target.trim()))
}

pub fn read(lines: &mut Lines) -> Result<Record> {
    let mut request = request_line(lines.current()).context(
        "expected a line such as `GET /path HTTP/1.1`; if this is a body, its request's \
         Content-Length is missing or wrong",
    )?;
    let mut size = 0;
    while lines.advance()? && !lines.current().trim_ascii().is_empty() {
        size += lines.current().len();
        ensure!(
            size <= MAX_RECORD_BYTES,
            "the headers are longer than 16 MiB"
        );
        let line = bytes_as_text(lines.current());
        let header = line
            .split_once(':')
            .filter(|(name, _)| !name.trim().contains(' '));
        let (name, value) = header.context("expected a header or an empty line")?;
        request = request.with_header(name.trim(), value.trim());
    }
    if request
        .header("transfer-encoding")
        .is_some_and(|coding| coding.eq_ignore_ascii_case("chunked"))
    {
        request
            .headers
            .retain(|(name, _)| !name.eq_ignore_ascii_case("transfer-encoding"));
        request = request.with_body(bytes_as_text(&chunks(lines)?));
    } else if let Some(length) = request.header("content-length") {
        let length: usize = length.parse().context("Content-Length is not a number")?;
        ensure!(length <= MAX_RECORD_BYTES, "the body is longer than 16 MiB");
        let body = lines.take(length)?;
        ensure!(
            body.len() == length,
            "the file ends before Content-Length bytes of body"
        );
        request.body = bytes_as_text(&body);
    }
    Ok(request.into())
}

fn chunks(lines: &mut Lines) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        ensure!(
            lines.advance_to_text()?,
            "the file ends before the last chunk"
        );
        let size = bytes_as_text(lines.current());
        let size = usize::from_str_radix(size.split(';').next().unwrap_or_default().trim(), 16)
            .ok()
            .context("expected the size of a chunk")?;
        ensure!(
            size.saturating_add(body.len()) <= MAX_RECORD_BYTES,
            "the body is longer than 16 MiB"
        );
        if size == 0 {
            // Trailers.
            while lines.advance()? && !lines.current().is_empty() {}
            return Ok(body);
        }
        body.extend(lines.take(size)?);
    }
}
