//! A multipart body as it streams by.

use std::io::{BufRead, Read};
use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::Regex;

use super::document::Kept;
use super::input::{Input, drain, start_of};
use super::{Content, Declared, Reader, Role};
use crate::request::multipart::Head;
use crate::request::{Location, Parameter, Unread, bytes_as_text, decode};

impl Reader<'_> {
    /// A delimiter counts wherever it stands, as it does for lenient servers. But only one that
    /// strict servers see too can begin a file, or a field that is excluded.
    pub(super) fn read_parts(&mut self, input: &mut Input, boundary: &str, outer: Declared) {
        let delimiter = format!("--{boundary}");
        let finder = Finder::new(&delimiter);
        let is_form = outer
            .content_type
            .to_ascii_lowercase()
            .contains("/form-data");
        // The line end that the first delimiter has, and the one before the latest.
        let (mut line_end, mut before): (Option<&[u8]>, Option<&[u8]>) = (None, None);
        // What a stretch without headers is: stray text, or more of the part before it.
        let mut stray = (Role::RawField, String::new());
        let mut head = None;
        while !self.is_full() {
            let find = |window: &[u8]| {
                let at = finder.find(window)?;
                Some(window[..at].trim_suffix(b"\n").trim_suffix(b"\r").len())
            };
            let mut section = input.until(delimiter.len() + 2, find);
            let content = &mut Input::new(&mut section);
            let is_first = line_end.is_none() && content.next_byte().is_none();
            match head.take() {
                Some((head, is_strict)) => {
                    stray = self.read_part(content, &head, is_strict, is_form, outer.name);
                }
                None if content.peek(8).len() < 8 && content.peek(8).trim_ascii().is_empty() => {}
                None => self.read(content, Declared::new(stray.0, &stray.1, "")),
            }
            drain(content);
            drop(section);

            if !is_first {
                before = Some(accept_line_end(input));
            }
            // What `find` took for the end of a line, but is none.
            input.accept(b"\r");
            if !input.accept(delimiter.as_bytes()) {
                return;
            }
            self.admit(delimiter.len());
            if input.accept(b"--") {
                stray = (Role::RawField, String::new());
                accept_line_end(input);
                continue;
            }
            let Some((found, length)) = Head::parse(input.peek(Head::LONGEST)) else {
                continue;
            };
            let own = *line_end.get_or_insert(found.line_end);
            let is_strict = found.line_end == own && before.is_none_or(|before| before == own);
            // The empty line may be the one before the next delimiter too.
            let ends_here = input
                .peek(length + delimiter.len())
                .ends_with(delimiter.as_bytes());
            input.consume(length - if ends_here { found.line_end.len() } else { 0 });
            self.admit(length);
            head = Some((found, is_strict));
        }
    }

    /// Returns the part's role and name.
    fn read_part(
        &mut self,
        content: &mut Input,
        head: &Head,
        is_strict: bool,
        is_form: bool,
        outer_name: &str,
    ) -> (Role, String) {
        let name = head.name.as_deref().unwrap_or(outer_name);
        let is_sure = is_strict && head.is_plain;
        if is_sure && self.excludes(name) {
            return (Role::RawField, String::new());
        }
        let mut add = |location, name: &str, value: &str| {
            self.body.contents.push(Content::RawField(Parameter {
                location,
                name: name.into(),
                value: value.into(),
            }));
        };
        for (header, value) in &head.headers {
            add(Location::Header, header, value);
        }
        for file_name in &head.file_names {
            add(Location::Body, name, file_name);
            // As a plain value, `index.php` is a page that many sites name.
            if may_be_run(file_name) {
                add(Location::Body, name, &format!("uploaded-file:{file_name}"));
            }
        }
        let name = if is_sure {
            name
        } else {
            add(Location::Body, "", name);
            ""
        };
        let role = if !is_sure {
            Role::RawField
        } else if head.is_file() {
            Role::File
        } else if is_form && head.name.is_some() {
            Role::RawField
        } else {
            Role::Body
        };
        let declared = Declared::new(role, name, head.header("content-type"));
        match head
            .header("content-transfer-encoding")
            .to_ascii_lowercase()
            .as_str()
        {
            "base64" if role != Role::RawField || !declared.content_type.is_empty() => {
                self.read_base64(content, declared);
                self.read_rest(content, name);
            }
            "quoted-printable" => self.read_quoted_printable(content, declared),
            _ => {
                let codings: Vec<_> = head
                    .header("content-encoding")
                    .split_terminator(',')
                    .collect();
                self.decode(content, &codings, declared);
            }
        }
        (role, name.into())
    }

    fn read_rest(&mut self, content: &mut dyn Read, name: &str) {
        let mut rest = Kept::default();
        self.copy(content, &mut rest);
        if !rest.text.trim_ascii().is_empty() {
            self.body.contents.push(Content::RawField(Parameter {
                location: Location::Body,
                name: name.into(),
                value: bytes_as_text(&rest.text),
            }));
        }
    }

    /// Some servers undo this encoding. It leaves printable text as it is, so those that do not
    /// see nothing else.
    fn read_quoted_printable(&mut self, content: &mut Input, declared: Declared) {
        let start = start_of(content, self.limits.max_text_bytes);
        let plain = decode::quoted_printable(&start);
        self.read(&mut Input::new(&mut &plain[..]), declared);
        if content.next_byte().is_some() && declared.role == Role::File {
            let rest = drain(content);
            self.skip(declared.name, rest);
        } else if content.next_byte().is_some() {
            self.leave_unread(Unread::TooMuchText);
        }
    }
}

/// Whether a web server would run a file of this name, or take its settings from it.
fn may_be_run(file_name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let script = r"\.(php\d?|pht|phtml|phar|jspx?|as[ph]x|asp|cfm|shtml)([^a-z0-9]|$)";
        let settings = r"(^|/)(\.htaccess|\.user\.ini|web\.config)$";
        Regex::new(&format!("(?i){script}|{settings}")).expect("the pattern is valid")
    });
    NAME.is_match(file_name)
}

fn accept_line_end(input: &mut Input) -> &'static [u8] {
    let ends = [&b"\r\n"[..], b"\n"];
    ends.into_iter()
        .find(|end| input.accept(end))
        .unwrap_or_default()
}
