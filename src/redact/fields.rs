//! Fields in text that no parser opens: GraphQL, YAML, links, commands, broken JSON and markup.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::names::{self, Name};
use super::{holds_secret, pattern};
use crate::text::{clipped, tail};

/// As far as a value is looked at to learn what it is.
const GLANCE: usize = 128;

/// A name and what sets it apart from its value: `a=`, `"a": `, `'a' => `, `<a>`, `--a ` or `["a", `.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"[0-9A-Za-z_.\-\[\][^\x00-\x7f]]+";
    let word = "[0-9A-Za-z_:.-]+";
    let quote = r#"\\*["']"#;
    pattern(&format!(
        r"(?:[Aa](?:PI|pi|ccess) )?{name}(?:{quote})?[ \t]*(?:=>|:=|[:=])|<{word}(?: [^<>]*)?>|--{word} |\[ *{quote}{word}{quote} *,"
    ))
});

/// The values that their names, or the pairs that they stand in, show to be secrets.
pub fn secrets(text: &str) -> Vec<Range<usize>> {
    let mut fields = Vec::new();
    collect(text, 0..text.len(), &mut fields);
    let glance = |field: &Field| {
        let end = text.floor_char_boundary(field.end + GLANCE);
        &text[value(&text[..end], field)]
    };
    let named = fields
        .iter()
        .map(|field| (field.name, names::names_a_secret(glance(field))));
    let paired = names::paired_secrets(named);
    let mut secrets = Vec::<Range<usize>>::new();
    for (index, field) in fields.iter().enumerate() {
        if secrets.last().is_some_and(|last| field.end < last.end) {
            continue;
        }
        let name = match paired.binary_search(&index) {
            Ok(_) => Name::Secret,
            Err(_) if field.is_named_by_attribute => Name::Secret,
            Err(_) => Name::of(field.name),
        };
        if holds_secret(name, field.name, glance(field)) {
            secrets.push(value(text, field));
        }
    }
    secrets
}

struct Field<'a> {
    name: &'a str,
    /// The last character before the value.
    separator: u8,
    end: usize,
    /// As in `<param name="pwd">`.
    is_named_by_attribute: bool,
}

fn collect<'a>(text: &'a str, within: Range<usize>, fields: &mut Vec<Field<'a>>) {
    for found in FIELD.find_iter(&text[within.clone()]) {
        let (written, end) = (found.as_str(), within.start + found.end());
        let mut field = Field {
            name: written.trim_matches(|c: char| !c.is_alphanumeric()),
            separator: written.as_bytes()[written.len() - 1],
            end,
            is_named_by_attribute: false,
        };
        if let Some(tag) = written.strip_circumfix('<', '>') {
            let before = fields.len();
            collect(text, end - 1 - tag.len()..end - 1, fields);
            field.name = tag.split(' ').next().unwrap_or_default();
            field.is_named_by_attribute = fields[before..].iter().any(|attribute| {
                let named = &text[value(&text[..end], attribute)];
                ["name", "key"].contains(&attribute.name) && names::names_a_secret(named)
            });
        } else if field.separator == b'>' {
            field.separator = b'=';
        } else if field.separator == b',' {
            // A longer list is one of names.
            let rest = clipped(&text[end..], 8 * GLANCE);
            if rest
                .split(']')
                .next()
                .is_none_or(|items| items.matches(['"', '\'']).count() != 2)
            {
                continue;
            }
        }
        fields.push(field);
    }
}

/// Where the value of a field lies.
fn value(text: &str, field: &Field) -> Range<usize> {
    let after = &text[field.end.min(text.len())..];
    let rest = match field.separator {
        b'>' => after
            .trim_start()
            .trim_prefix("<string>")
            .trim_prefix("<![CDATA["),
        _ if after.trim_start().starts_with(['"', '\'']) => after.trim_start(),
        _ => after.trim_start_matches([' ', '\t']),
    };
    let start = text.len() - rest.len();
    let up_to = |ends: &[char]| start..start + rest.find(ends).unwrap_or(rest.len());
    let unescaped = rest.trim_start_matches('\\');
    match (field.separator, unescaped.bytes().next()) {
        (b'>', _) => up_to(&['<']),
        (_, Some(b'"' | b'\'' | b'`')) => {
            let length = if unescaped.starts_with(r#"""""#) && unescaped.len() > 6 {
                3
            } else {
                1
            };
            let (quote, inside) = rest.split_at(rest.len() - unescaped.len() + length);
            let mut ends = inside.match_indices(quote).map(|(at, _)| at);
            let end = ends
                .find(|&at| !inside[..at].ends_with('\\'))
                .unwrap_or(inside.len());
            start + quote.len()..start + quote.len() + end
        }
        (_, Some(open @ (b'[' | b'{'))) => {
            let close = rest.find(if open == b'[' { ']' } else { '}' });
            start..start + close.unwrap_or_default()
        }
        // YAML: a value on the lines below, which are indented further or are items of a list.
        (b':', Some(b'|' | b'>' | b'\r' | b'\n')) => {
            let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
            let before = tail(&text[..start], GLANCE);
            let own = indent(before.rsplit('\n').next().unwrap_or_default());
            let lines = rest.split_inclusive('\n').enumerate();
            let lines = lines.take_while(|&(index, line)| {
                index == 0 || indent(line) > own || line.trim_start().starts_with("- ")
            });
            start..start + lines.map(|(_, line)| line.len()).sum::<usize>()
        }
        (b':', _) if after.starts_with(' ') => up_to(&['\r', '\n', '}', ')', '"']),
        _ => up_to(&['&', ';', '"', '<', '}', ' ', '\t', '\r', '\n']),
    }
}
