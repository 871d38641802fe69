//! XML as it streams by. This follows only the nesting: the parser validates what is kept.

use memchr::memmem;
use quick_xml::parser::{ElementParser, Parser};

use super::Reader;
use super::document::Kept;
use super::input::{Input, drain};
use crate::request::bytes_as_text;

impl Reader<'_> {
    pub(super) fn read_xml(&mut self, input: &mut Input, kept: &mut Kept) {
        // For each open element, the length of its parent's name.
        let (mut name, mut open) = (String::new(), Vec::new());
        while input.next_byte().is_some() && !self.is_full() {
            if input.accept(b"<![CDATA[") {
                self.keep(b"<![CDATA[", kept);
                let mut text = input.until(2, |window| memmem::find(window, b"]]>"));
                self.read_element_text(&mut text, &name, kept);
                drop(text);
                self.keep_mark(input, b"]]>", kept);
            } else if let Some(end) = closing_mark(input) {
                let mut text = input.until(end.len() - 1, |window| memmem::find(window, end));
                self.copy(&mut text, kept);
                drop(text);
                self.keep_mark(input, end, kept);
            } else if input.next_byte() == Some(b'<') {
                let (start, mut parser) = (kept.text.len(), ElementParser::default());
                self.copy(&mut input.until(0, |window| parser.feed(window)), kept);
                match &kept.text[start..] {
                    [b'<', b'/', ..] => name.truncate(open.pop().unwrap_or_default()),
                    [] | [b'<', b'!', ..] | [.., b'/'] => {}
                    [_, tag @ ..] => {
                        open.push(name.len());
                        let own = tag.split(u8::is_ascii_whitespace).next();
                        name += if name.is_empty() { "" } else { "." };
                        name += &bytes_as_text(own.unwrap_or_default());
                    }
                }
                self.keep_mark(input, b">", kept);
            } else {
                self.read_element_text(&mut input.until_byte(b'<'), &name, kept);
            }
        }
    }

    fn read_element_text(&mut self, text: &mut dyn std::io::Read, name: &str, kept: &mut Kept) {
        if self.excludes(name) {
            drain(text);
            kept.has_gap = true;
        } else {
            self.read_value(text, name, kept);
        }
    }

    fn keep_mark(&mut self, input: &mut Input, mark: &[u8], kept: &mut Kept) {
        if input.accept(mark) {
            self.keep(mark, kept);
        }
    }
}

/// What ends the comment or processing instruction that comes next, if one does.
fn closing_mark(input: &mut Input) -> Option<&'static [u8]> {
    match input.peek(4) {
        b"<!--" => Some(b"-->"),
        [b'<', b'?', ..] => Some(b"?>"),
        _ => None,
    }
}
