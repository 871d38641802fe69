//! What is judged of a file.
//!
//! Text is judged up to the limit. The text inside binary formats would mostly be mistaken for
//! attacks, so of those, and of a text file's rest, only what has a sign of attack is.

use std::io::BufRead;

use foldhash::HashSet;
use infer::MatcherType;

use super::input::Input;
use super::text::{BYTE_ORDER_MARK, LONGEST_NAME, is_control, noise};
use super::{Content, Declared, Reader, Role, Skipped, protobuf};
use crate::request::{Unread, json, signs, xml};
use crate::settings::Limits;
use crate::text::{clipped, tail};

/// One line of up to this length may well be a value that was sent as a file.
const LONGEST_VALUE: usize = 1 << 10;
/// The same for JSON, which browsers send as a Blob.
const LONGEST_BLOB: usize = 4 << 10;
/// What is read as a value at each end of a longer line.
const LINE_END: usize = 96;
/// What each file may have judged once the files before it have used up the text limit.
const LEAST_TEXT: usize = 4 << 10;
/// Text that is glued to a file stands within this many bytes of its start or end.
const EDGE: usize = 2 << 10;
/// Random bytes hold a printable run this long once in 300 million.
const LONG_RUN: usize = 20;
/// Content with less text than this behind a magic number is no real file.
const SMALLEST_FILE: usize = 256;
/// The bytes on each side of a sign that are judged with it.
const CONTEXT: usize = 48;
/// More different signs than these are decoys for one that would go unjudged.
const MAX_SIGNS: usize = 128;
/// The same with repeats, which compress to nothing and each take time.
const MAX_MATCHES: usize = 4096;
const SCAN_BYTES: usize = 32 << 10;
/// A verdict names this many files, and adds the others' bytes to the last.
const MAX_SKIPPED: usize = 64;

/// What the files of one request may still have judged.
pub struct Allowance {
    /// Twice the text limit: one for the first files, and one for a start of each later one.
    text_left: usize,
    signs: HashSet<String>,
    matches: usize,
}

impl Allowance {
    pub fn new(limits: &Limits) -> Self {
        Self {
            text_left: limits.max_text_bytes.saturating_mul(2),
            signs: HashSet::default(),
            matches: 0,
        }
    }
}

/// What became of the start of a file.
#[derive(Default)]
struct Start {
    /// The bytes that were looked at, and those of them that were text.
    covered: usize,
    judged: usize,
    /// The bytes that need no search for signs.
    unsearched: usize,
    /// Whether text at the file's end would be more than a piece of its syntax.
    has_loose_end: bool,
}

/// Whether these bytes are text, apart from padding and a stray byte here and there.
pub fn is_text(bytes: &[u8]) -> bool {
    let printable = bytes.iter().filter(|byte| byte.is_ascii_graphic()).count();
    noise(bytes) <= 2 + printable / 32
}

/// The text without the bytes that are none, which applications drop as often as not.
fn text_of(bytes: &[u8]) -> String {
    let mut text: String = bytes.utf8_chunks().map(|chunk| chunk.valid()).collect();
    text.retain(|c| !u8::try_from(c).is_ok_and(is_control));
    text
}

/// Whether this starts a file of a known format, in which text is structure and not a message.
fn is_opaque(start: &[u8]) -> bool {
    let format = infer::get(start).filter(|format| format.matcher_type() != MatcherType::Text);
    let Some(format) = format.filter(|_| start.len() >= SMALLEST_FILE) else {
        return false;
    };
    // `BM` and `MZ` begin words too, and real headers do not end with their magic number.
    let has_structure = || start[32..].contains(&0) && text_of(start).len() >= SMALLEST_FILE;
    ["pdf", "ps", "rtf"].contains(&format.extension()) || !is_text(start) || has_structure()
}

impl Reader<'_> {
    pub(super) fn read_file(&mut self, input: &mut Input, declared: Declared) {
        let name = declared.name;
        if declared.is_in_base64() {
            return self.read_base64_messages(input, name);
        }
        self.read_if_base64_file(input, name);
        let limit = self.limits.max_text_bytes;
        let share = self.files.text_left.saturating_sub(limit).max(LEAST_TEXT);
        let share = share.min(limit).min(self.files.text_left);
        let start = input.peek(share.max(EDGE).saturating_add(1));
        if start.len() <= share && self.read_if_protobuf(start, name) {
            return;
        }
        let read = self.read_start(start, share, name);
        input.consume(read.unsearched);
        let (rest, end) = self.search_to_end(input, name);
        let (length, mut judged) = (read.unsearched + rest, read.judged);
        if read.has_loose_end && length > read.covered {
            let unseen = length - read.covered + CONTEXT;
            judged += self.add_runs(name, &end[end.len().saturating_sub(unseen)..]);
        }
        self.skip(name, length.saturating_sub(judged));
    }

    /// Adds the text in the first `share` bytes of a file.
    fn read_start(&mut self, start: &[u8], share: usize, name: &str) -> Start {
        if is_opaque(start) {
            return Start::default();
        }
        if !is_text(start) {
            let edge = &start[..start.len().min(EDGE)];
            return Start {
                covered: edge.len(),
                judged: self.add_runs(name, edge),
                unsearched: 0,
                has_loose_end: true,
            };
        }
        let read = &start[..start.len().min(share)];
        let unmarked = read.trim_prefix(BYTE_ORDER_MARK);
        let text = text_of(unmarked);
        let is_xml = xml::begins_file(&text);
        let found = Start {
            covered: read.len(),
            judged: text.len() + read.len() - unmarked.len(),
            unsearched: match read.len() {
                // The parser reads XML by its values, so `<script>` would be just a name.
                _ if is_xml && xml::is_page(&text) => 0,
                length if length == start.len() => length,
                length => length.saturating_sub(CONTEXT),
            },
            has_loose_end: !is_xml && !json::begins_documents(&text),
        };
        self.add_text(name, text);
        found
    }

    /// gRPC-web's text form, in which each message may have padding of its own.
    fn read_base64_messages(&mut self, input: &mut Input, name: &str) {
        let declared = Declared::new(Role::File, name, "");
        while input
            .next_byte()
            .is_some_and(|byte| byte.is_ascii_alphanumeric())
            && self.admit(CONTEXT) > 0
        {
            self.read_base64(input, declared);
        }
        self.read_file(input, declared);
    }

    fn read_if_protobuf(&mut self, bytes: &[u8], name: &str) -> bool {
        let frames = protobuf::frames(bytes);
        // Text may parse as a message by chance or by design. Real ones mostly begin with field 1.
        if frames.is_none() && noise(bytes) == 0 && !bytes.starts_with(b"\n") {
            return false;
        }
        let frames = frames.unwrap_or_else(|| vec![(0, bytes)]);
        let parsed = frames.iter().map(|&(flag, frame)| match flag {
            0 => protobuf::strings(frame),
            _ => Some(Vec::new()),
        });
        let Some(strings) = parsed.collect::<Option<Vec<_>>>() else {
            return false;
        };
        let mut passed_over = bytes.len();
        for string in strings.concat() {
            passed_over -= string.len();
            self.add_text(name, string.into());
        }
        for (_, mut packed) in frames.into_iter().filter(|&(flag, _)| flag == 1) {
            passed_over -= packed.len();
            if self.admit(CONTEXT) > 0 {
                let declared = Declared::new(Role::File, name, "");
                self.nested(|reader| reader.read(&mut Input::new(&mut packed), declared));
            }
        }
        self.search(bytes, name);
        self.skip(name, passed_over);
        true
    }

    /// Adds the text among these bytes that is too long to be chance. Returns its length.
    fn add_runs(&mut self, name: &str, bytes: &[u8]) -> usize {
        if self.files.text_left == 0 {
            return 0;
        }
        if is_text(bytes) {
            let text = text_of(bytes);
            let length = text.len();
            self.add_text(name, text);
            return length;
        }
        // Each printable byte more makes a run less than half as likely.
        let shortest = LONG_RUN.min(3 * noise(bytes).ilog2() as usize + 1);
        let runs = bytes
            .split(|byte| !is_printable(*byte))
            .filter(|run| run.len() >= shortest);
        let mut length = 0;
        for run in runs {
            // In the midst of a longer file it is one of the format's own strings.
            let at = bytes.subslice_range(run).unwrap_or_default();
            if at.start < LONG_RUN || bytes.len() - at.end < LONG_RUN || bytes.len() < SMALLEST_FILE
            {
                length += run.len();
                self.add_text(name, text_of(run));
            }
        }
        length
    }

    fn add_text(&mut self, name: &str, text: String) {
        self.files.text_left = self.files.text_left.saturating_sub(text.len());
        let line = text.trim_ascii();
        let is_xml = xml::begins_file(line);
        let is_one_line = !(line.contains('\n') || (is_xml && xml::is_page(line)));
        let longest = if json::is_document(line) {
            LONGEST_BLOB
        } else {
            LONGEST_VALUE
        };
        let is_value = is_one_line && line.len() <= longest;
        if is_one_line && !is_value && !is_xml && !json::begins_documents(line) {
            // Padding comes before or after an attack.
            for end in [clipped(line, LINE_END), tail(line, LINE_END)] {
                self.add(name, end.into(), true);
            }
        }
        self.add(name, text, is_value);
    }

    fn add(&mut self, name: &str, text: String, is_value: bool) {
        if !text.trim_ascii().is_empty() {
            let name = clipped(name, LONGEST_NAME).into();
            self.body.contents.push(Content::File {
                name,
                text,
                is_value,
            });
        }
    }

    /// Searches the rest of a file, and returns its length and its last bytes.
    fn search_to_end(&mut self, input: &mut Input, name: &str) -> (usize, Vec<u8>) {
        let first = input.position;
        loop {
            let window = input.peek(SCAN_BYTES + EDGE);
            let length = window.len();
            self.search(window, name);
            if length < SCAN_BYTES + EDGE {
                let end = window[length.saturating_sub(EDGE)..].to_vec();
                input.consume(length);
                return (input.position - first, end);
            }
            input.consume(SCAN_BYTES);
        }
    }

    /// Adds the text around each sign of attack.
    pub(super) fn search(&mut self, bytes: &[u8], name: &str) {
        for sign in signs::find(bytes) {
            self.files.matches += 1;
            if self.files.signs.len() == MAX_SIGNS || self.files.matches > MAX_MATCHES {
                return self.leave_unread(Unread::TooMuchText);
            }
            let before = bytes[..sign.start].iter().rev().take(CONTEXT);
            let after = bytes[sign.end..].iter().take(CONTEXT);
            let start = sign.start - before.take_while(|byte| is_printable(**byte)).count();
            let end = sign.end + after.take_while(|byte| is_printable(**byte)).count();
            let end = end.min(start + 4 * CONTEXT);
            // Without what comes before it too, since that may be noise or made to look harmless.
            for text in [start, sign.start].map(|start| text_of(&bytes[start..end])) {
                if self.files.signs.len() < MAX_SIGNS && self.files.signs.insert(text.clone()) {
                    self.add(name, text, true);
                }
            }
        }
    }

    pub(super) fn skip(&mut self, name: &str, bytes: usize) {
        let skipped = &mut self.body.skipped;
        let is_last = skipped.len() == MAX_SKIPPED;
        match skipped.last_mut() {
            _ if bytes == 0 => {}
            Some(last) if last.name == name || is_last => last.bytes += bytes,
            _ => skipped.push(Skipped {
                name: name.into(),
                bytes,
            }),
        }
    }
}

fn is_printable(byte: u8) -> bool {
    byte.is_ascii_graphic() || byte.is_ascii_whitespace()
}
