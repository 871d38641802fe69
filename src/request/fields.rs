//! Where the parts of a target, query, form or cookie header lie. Nothing is decoded here.

use std::range::Range;

pub const FORM: &str = "application/x-www-form-urlencoded";

/// The parts of a request target.
pub struct Target {
    pub path: Range<usize>,
    /// Empty when there is no query.
    pub query: Range<usize>,
}

impl Target {
    pub fn of(url: &str) -> Self {
        let start = origin_length(url);
        let end = url[start..].find('?').map_or(url.len(), |at| start + at);
        Self {
            path: (start..end).into(),
            query: (url.len().min(end + 1)..url.len()).into(),
        }
    }
}

/// The length of a leading `http://host:port`. Anything glued to it counts as path.
pub fn origin_length(url: &str) -> usize {
    let has_prefix = |prefix: &&str| {
        let start = url.get(..prefix.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    let scheme = ["http://", "https://"].into_iter().find(has_prefix);
    scheme.map_or(0, |scheme| scheme.len() + host_length(&url[scheme.len()..]))
}

/// The length of a leading `host[:port]`.
pub fn host_length(text: &str) -> usize {
    let run = |from: usize, allowed: fn(&u8) -> bool| {
        from + text.bytes().skip(from).take_while(allowed).count()
    };
    let host = if text.starts_with('[') {
        let end = run(1, |byte| byte.is_ascii_hexdigit() || b":.".contains(byte));
        if text[end..].starts_with(']') {
            end + 1
        } else {
            0
        }
    } else {
        run(0, |byte| {
            byte.is_ascii_alphanumeric() || b".-_".contains(byte)
        })
    };
    if text[host..].starts_with(':') {
        run(host + 1, u8::is_ascii_digit)
    } else {
        host
    }
}

/// One `name=value` of a list.
pub struct RawField<'a> {
    pub name: &'a str,
    pub value: &'a str,
}

impl<'a> RawField<'a> {
    /// Text without a name is a value: it may be a token, and names appear in logs.
    fn of(text: &'a str) -> Self {
        let is_padding = |value: &str| !value.is_empty() && value.bytes().all(|byte| byte == b'=');
        let split = text.bytes().position(|byte| byte == b'=');
        match split.map(|at| (&text[..at], &text[at + 1..])) {
            Some((name, value)) if !name.is_empty() && !is_padding(value) => Self { name, value },
            _ => Self {
                name: &text[..0],
                value: text,
            },
        }
    }
}

/// The fields of a query or form.
pub fn form(text: &str) -> impl Iterator<Item = RawField<'_>> {
    let fields = text.split('&');
    fields.filter(|field| !field.is_empty()).map(RawField::of)
}

/// The cookies of one `Cookie` header.
pub fn cookies(text: &str) -> impl Iterator<Item = RawField<'_>> {
    let cookies = text.split(';').map(str::trim_ascii);
    cookies
        .filter(|cookie| !cookie.is_empty())
        .map(RawField::of)
}

/// Whether a body is read as a form: it says so, or it is one whatever it says.
pub fn is_form(content_type: Option<&str>, body: &str) -> bool {
    let declared = content_type.and_then(|declared| declared.get(..FORM.len()));
    let is_name = |name: &str| {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.[]%$:".contains(&byte);
        !name.is_empty() && name.bytes().all(allowed)
    };
    declared.is_some_and(|declared| declared.eq_ignore_ascii_case(FORM))
        || form(body).next().is_some_and(|first| is_name(first.name))
}

/// Whether a value is a decimal number, which can carry no injection.
pub fn is_number(value: &str) -> bool {
    value.len() <= 32 && value.parse::<f64>().is_ok_and(f64::is_finite)
}
