//! The `; name=value` options of a header, such as the boundary of a multipart body.

pub fn boundary_in(content_type: &str) -> Option<&str> {
    let kind = content_type.trim_ascii_start().get(.."multipart/".len())?;
    let mut boundaries =
        options(content_type).filter(|(name, _)| name.to_ascii_lowercase().starts_with("boundary"));
    let (name, boundary) = boundaries
        .next()
        .filter(|_| kind.eq_ignore_ascii_case("multipart/"))?;
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"'()+_,-./:=? *".contains(&byte);
    let is_legal = (1..=256).contains(&boundary.len()) && boundary.bytes().all(is_allowed);
    (is_legal && name.len() == "boundary".len() && boundaries.next().is_none()).then_some(boundary)
}

/// The `; name=value` options of a header, without their quotes. Text without a name is a value.
pub fn options(header: &str) -> impl Iterator<Item = (&str, &str)> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let items = header.split(move |mark| {
        is_quoted ^= mark == '"' && !is_escaped;
        is_escaped = is_quoted && mark == '\\' && !is_escaped;
        mark == ';' && !is_quoted
    });
    let items = items.skip(1).map(str::trim_ascii);
    items.filter(|item| !item.is_empty()).map(|item| {
        let (name, value) = item.split_once('=').unwrap_or(("", item));
        let value = value.trim_ascii();
        (
            name.trim_ascii(),
            value.strip_circumfix('"', '"').unwrap_or(value),
        )
    })
}
