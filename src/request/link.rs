//! Links within values, whose queries have an encoding of their own.

use super::fields::{self, RawField};

/// The link without the values of its query, and those values, still encoded.
///
/// Only a link that a browser could have written is taken apart. In any other, an `&` may be part
/// of an attack.
pub fn split(text: &str) -> Option<(String, Vec<&str>)> {
    let is_link = ["/", "http://", "https://"]
        .iter()
        .any(|start| text.starts_with(start));
    let (address, rest) = text.split_once('?').filter(|_| is_link)?;
    let is_stray = |byte: u8| byte <= b' ' || b"<>\"'`".contains(&byte);
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.[]%$:".contains(&byte);
    let (query, fragment) = rest.split_at(rest.find('#').unwrap_or(rest.len()));
    let (mut outline, mut values) = (format!("{address}?"), Vec::new());
    for RawField { name, value } in fields::form(query) {
        if name.is_empty() || !name.bytes().all(is_name_byte) {
            return None;
        }
        outline.extend([name, "=&"]);
        values.extend((!value.is_empty()).then_some(value));
    }
    outline.pop();
    (!values.is_empty() && !text.bytes().any(is_stray)).then(|| (outline + fragment, values))
}
