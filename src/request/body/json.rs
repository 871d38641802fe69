//! JSON as it streams by. This follows only the nesting: the parser validates what is kept.

use std::io::{BufRead, Read};

use super::document::Kept;
use super::input::{Input, drain, start_of};
use super::text::LONGEST_NAME;
use super::{Declared, Reader, Role};
use crate::request::{bytes_as_text, json};

/// An object or array that has yet to close.
struct Container {
    is_object: bool,
    name_length: usize,
    /// Where the current member starts in the kept text, with its comma.
    member_start: usize,
    has_kept: bool,
    has_dropped: bool,
}

impl Reader<'_> {
    /// Returns false if the content has been read as a file after all, as is the first chunk of a
    /// JSON file that is uploaded in several.
    pub(super) fn read_json(
        &mut self,
        input: &mut Input,
        declared: Declared,
        kept: &mut Kept,
    ) -> bool {
        // Under compression, following it to its end would cost far more than was sent.
        let may_be_file =
            declared.role == Role::Body && !declared.is_document() && self.layers == 0;
        let start = may_be_file.then(|| input.peek(self.limits.max_text_bytes).to_vec());
        let before = (self.text_left, self.body.unread);
        let is_closed = self.follow_json(input, declared.name, may_be_file, kept);
        let Some(start) = start.filter(|_| !is_closed && input.next_byte().is_none()) else {
            self.copy(input, kept);
            return true;
        };
        (self.text_left, self.body.unread) = before;
        self.read_file(&mut Input::new(&mut &start[..]), declared);
        self.skip(declared.name, input.position.saturating_sub(start.len()));
        false
    }

    /// Reads one document, and returns whether it closed. Past the text limit it goes on only if
    /// `to_the_end`.
    fn follow_json(
        &mut self,
        input: &mut Input,
        root: &str,
        to_the_end: bool,
        kept: &mut Kept,
    ) -> bool {
        let (mut name, mut open) = (root.to_owned(), Vec::<Container>::new());
        let (mut expects_key, mut follows_value) = (false, false);
        while let Some(byte) = input.next_byte().filter(|_| to_the_end || !self.is_full()) {
            let is_dropped = match byte {
                _ if follows_value && !b",}] \t\r\n".contains(&byte) => return false,
                b'{' | b'[' if open.len() > self.limits.max_depth => return false,
                b'{' | b'[' => {
                    self.keep_byte(input, kept);
                    expects_key = byte == b'{';
                    open.push(Container {
                        is_object: expects_key,
                        name_length: name.len(),
                        member_start: kept.text.len(),
                        has_kept: false,
                        has_dropped: false,
                    });
                    continue;
                }
                b'}' | b']' => {
                    self.keep_byte(input, kept);
                    let Some(closed) = open.pop().filter(|_| !open.is_empty()) else {
                        return true;
                    };
                    name.truncate(closed.name_length);
                    closed.has_dropped && !closed.has_kept
                }
                b',' => {
                    input.consume(1);
                    let Some(container) = open.last_mut() else {
                        return false;
                    };
                    name.truncate(container.name_length);
                    (expects_key, follows_value) = (container.is_object, false);
                    container.member_start = kept.text.len();
                    if container.has_kept {
                        self.keep(b",", kept);
                    }
                    continue;
                }
                b':' | b' ' | b'\t' | b'\r' | b'\n' => {
                    self.keep_byte(input, kept);
                    continue;
                }
                b'"' if expects_key => {
                    expects_key = false;
                    let key = self.read_key(input, kept);
                    json::extend_name(&mut name, &key);
                    continue;
                }
                _ => self.read_leaf(input, &name, kept),
            };
            follows_value = true;
            match open.last_mut() {
                Some(container) if is_dropped => {
                    container.has_dropped = true;
                    self.drop_from(container.member_start, kept);
                }
                Some(container) => container.has_kept = true,
                None => return false,
            }
        }
        false
    }

    fn keep_byte(&mut self, input: &mut Input, kept: &mut Kept) {
        self.keep(input.peek(1), kept);
        input.consume(1);
    }

    /// Returns the key in its quotes, or the start of a long one.
    fn read_key(&mut self, input: &mut Input, kept: &mut Kept) -> String {
        self.keep_byte(input, kept);
        let mut content = string(input);
        // An escape takes up to six bytes, so a key that is cut here is too long to be excluded.
        let start = start_of(&mut content, 6 * (LONGEST_NAME + 1));
        self.copy(&mut start.as_slice().chain(&mut content), kept);
        drain(&mut content);
        drop(content);
        if input.accept(b"\"") {
            self.keep(b"\"", kept);
        }
        format!("\"{}\"", bytes_as_text(&start))
    }

    /// Returns whether the leaf is excluded.
    fn read_leaf(&mut self, input: &mut Input, name: &str, kept: &mut Kept) -> bool {
        let is_excluded = self.excludes(name);
        if input.accept(b"\"") {
            if is_excluded || self.is_full() {
                drain(&mut string(input));
                input.accept(b"\"");
            } else {
                self.keep(b"\"", kept);
                self.read_value(&mut string(input), name, kept);
                if input.accept(b"\"") {
                    self.keep(b"\"", kept);
                }
            }
            return is_excluded;
        }
        // A number or a constant. Anything longer is kept as it stands, with all that follows.
        let start = input.peek(32);
        let is_end = |byte: &u8| b",}] \t\r\n\"".contains(byte);
        let length = start.iter().position(is_end).unwrap_or(start.len());
        self.keep(&start[..length], kept);
        input.consume(length);
        is_excluded && length < 32
    }
}

/// The content of a string whose opening quote has been read.
fn string(input: &mut Input) -> impl Read {
    let mut is_escaped = false;
    input.until(0, move |window| {
        let mut at = usize::from(std::mem::take(&mut is_escaped));
        loop {
            at += memchr::memchr2(b'"', b'\\', window.get(at..)?)?;
            if window[at] == b'"' {
                return Some(at);
            }
            at += 2;
            is_escaped = at > window.len();
        }
    })
}
