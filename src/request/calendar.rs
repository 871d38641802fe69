//! The properties of an iCalendar or vCard document (RFC 5545 and RFC 6350).

/// Each property's name with its options, and its text. Nothing unless every line is a property.
pub fn properties(document: &str) -> Option<Vec<(String, String)>> {
    if !["BEGIN:VCALENDAR", "BEGIN:VCARD"]
        .iter()
        .any(|start| document.starts_with(start))
    {
        return None;
    }
    let unfolded = document
        .replace("\r\n", "\n")
        .replace("\n ", "")
        .replace("\n\t", "");
    let property = |line: &str| {
        let (name, value) = line.split_once(':')?;
        let kind = name.split(';').next().filter(|kind| !kind.is_empty())?;
        let is_kind = kind
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
        let text = value
            .replace("\\n", "\n")
            .replace("\\,", ",")
            .replace("\\;", ";");
        is_kind.then(|| (name.to_owned(), text))
    };
    unfolded
        .lines()
        .filter(|line| !line.is_empty())
        .map(property)
        .collect()
}
