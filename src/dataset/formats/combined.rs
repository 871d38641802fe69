//! The plainest lines of the combined format, read without a regular expression.
//!
//! Most large logs are of these, and finding a pattern's groups takes ten times as long. A test
//! holds the two ways to the same result.

use super::raw_http::request_line;
use super::time;
use crate::dataset::Record;
use crate::dataset::record::http_status;

/// Nothing for any line that is not exactly `ADDRESS - USER [TIME] "REQUEST" STATUS SIZE "REFERER" "AGENT"`
/// and what may follow, without escapes.
pub fn read(line: &[u8]) -> Option<Record> {
    let line = str::from_utf8(line)
        .ok()
        .filter(|line| !line.contains('\\'))?;
    let mut parts = line.split('"');
    let [head, request, numbers, referer, gap, agent, after] = [(); 7].map(|()| parts.next());
    let (client, rest) = head?.split_once(" - ")?;
    let (_, time) = rest.strip_suffix("] ")?.split_once(" [")?;
    let (status, size) = numbers?.strip_circumfix(' ', ' ')?.split_once(' ')?;
    let mut request =
        request_line(request?.as_bytes()).filter(|request| request.url.starts_with('/'))?;
    let is_plain = gap? == " "
        && after.is_some()
        && !size.contains(' ')
        && client.parse::<std::net::IpAddr>().is_ok();
    for (name, value) in [("Referer", referer?.trim()), ("User-Agent", agent?.trim())] {
        if !matches!(value, "" | "-") {
            request = request.with_header(name, value);
        }
    }
    let mut record = Record {
        status: http_status(status),
        ..request.into()
    };
    record.seen.time = time::parse(time);
    record.seen.set_client(client);
    is_plain.then_some(record)
}
