//! Files that travel in base64, in a field of any document or as a whole body.

use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use regex::bytes::Regex;

use super::input::{Input, drain};
use super::{Declared, MAX_LAYERS, Reader, Role, file};

/// From this many symbols on, base64 is a file whatever it holds.
const LONG: usize = 1 << 10;
/// Shorter binary values are tokens and hashes, unless a data URL says otherwise.
const SHORTEST_BINARY: usize = 256;
const SHORTEST_IN_DATA_URL: usize = 32;
/// Fewer different symbols are padding that happens to be in the alphabet.
const LEAST_VARIETY: usize = 8;
/// Encoders wrap at 60, 64 or 76 symbols. Shorter lines are words.
const SHORTEST_LINE: usize = 60;
/// More blanks and padding in a row end a run, so that they count as text.
const MOST_BLANKS: usize = 256;

/// How JSON, forms and XML write the symbols that they escape.
const ESCAPES: [(&[u8], u8); 15] = [
    (br"\/", b'/'),
    (br"\n", b'\n'),
    (br"\r", b'\n'),
    (br"\u002b", b'+'),
    (br"\u002f", b'/'),
    (br"\u003d", b'='),
    (b"%2b", b'+'),
    (b"%2f", b'/'),
    (b"%3d", b'='),
    (b"%0a", b'\n'),
    (b"%0d", b'\n'),
    (b"&#10;", b'\n'),
    (b"&#13;", b'\n'),
    (b"&#xa;", b'\n'),
    (b"&#xd;", b'\n'),
];

/// As lenient as the decoders of applications.
const ENGINE: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    let kind = r"[\w.+-]*(?:\\?/|%2f)?[\w.%+-]*(?:(?:;|%3b)[\w=.%-]+)*?";
    Regex::new(&format!(
        r"(?i-u)^\s*(data(?::|%3a){kind}(?:;|%3b)base64(?:,|%2c))?"
    ))
    .expect("the pattern is valid")
});

pub fn is_data_url(value: &mut Input) -> bool {
    let found = PREFIX.captures(value.peek(256));
    found.is_some_and(|found| found.get(1).is_some())
}

/// Whether this text is worth reading field by field for files.
pub fn may_be_in(text: &[u8]) -> bool {
    let is_written = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_%\\".contains(byte);
    let mut runs = text.split(|byte| !is_written(byte));
    runs.any(|run| run.len() >= SHORTEST_IN_DATA_URL)
}

impl Reader<'_> {
    /// Reads the file that a value starts with, if it does, and leaves what follows it.
    pub(super) fn read_if_base64_file(&mut self, value: &mut Input, name: &str) {
        let mut start = value.peek(2 * LONG);
        if start.len() < SHORTEST_IN_DATA_URL || self.layers + 1 >= MAX_LAYERS {
            return;
        }
        let (prefix, is_data_url) = PREFIX
            .captures(&start[..start.len().min(256)])
            .map_or((0, false), |found| (found[0].len(), found.get(1).is_some()));
        start = &start[prefix..];
        let symbols = Symbols::new(&mut Input::new(&mut start)).take(LONG);
        let shortest = if is_data_url {
            SHORTEST_IN_DATA_URL
        } else {
            SHORTEST_BINARY
        };
        let is_file = symbols.len() >= shortest
            && (is_data_url || variety(&symbols) >= LEAST_VARIETY)
            && (symbols.len() == LONG || !file::is_text(&decode(&symbols)));
        if is_file {
            value.consume(prefix);
            self.read_base64(value, Declared::new(Role::File, name, ""));
        }
    }

    /// Reads one run of base64, and leaves what follows it.
    pub(super) fn read_base64(&mut self, input: &mut Input, declared: Declared) {
        let mut decoded = Decoded {
            symbols: Symbols::new(input),
            pending: io::Cursor::default(),
            last: Vec::new(),
        };
        self.nested(|reader| reader.read(&mut Input::new(&mut decoded), declared));
        drain(&mut decoded);
        // `//////etc/passwd` is base64 too.
        self.search(&decoded.last, declared.name);
    }
}

fn variety(symbols: &[u8]) -> usize {
    let seen = symbols
        .iter()
        .fold(0_u128, |seen, symbol| seen | 1 << symbol);
    seen.count_ones() as usize
}

fn decode(symbols: &[u8]) -> Vec<u8> {
    // A lone last symbol holds no whole byte.
    let whole = symbols.len() - usize::from(symbols.len() % 4 == 1);
    ENGINE.decode(&symbols[..whole]).unwrap_or_default()
}

/// The symbols of one run, in the standard alphabet and without line breaks or padding.
struct Symbols<'i, 'a> {
    input: &'i mut Input<'a>,
    /// The symbols since the last line break.
    line: usize,
    blanks: usize,
    is_padded: bool,
}

impl<'i, 'a> Symbols<'i, 'a> {
    fn new(input: &'i mut Input<'a>) -> Self {
        Self {
            input,
            line: 0,
            blanks: 0,
            is_padded: false,
        }
    }

    /// The next `count`, or fewer at the end of the run.
    fn take(&mut self, count: usize) -> Vec<u8> {
        let mut symbols = Vec::with_capacity(count);
        while symbols.len() < count && self.blanks < MOST_BLANKS {
            let window = self.input.peek(count - symbols.len());
            let is_plain = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
            let plain = window.iter().take_while(is_plain).count();
            if plain > 0 && !self.is_padded {
                symbols.extend(window[..plain].iter().map(|&symbol| match symbol {
                    b'-' => b'+',
                    b'_' => b'/',
                    _ => symbol,
                }));
                (self.line, self.blanks) = (self.line + plain, 0);
                self.input.consume(plain);
                continue;
            }
            self.blanks += 1;
            let (symbol, length) = self.next_mark();
            match symbol {
                b'=' => self.is_padded = true,
                b'\n' if self.is_padded || self.line == 0 || self.line >= SHORTEST_LINE => {
                    self.line = 0;
                }
                // The indentation of a wrapped line.
                b' ' | b'\t' if self.line == 0 => {}
                b'+' | b'/' if !self.is_padded => {
                    symbols.push(symbol);
                    (self.line, self.blanks) = (self.line + 1, 0);
                }
                _ => break,
            }
            self.input.consume(length);
        }
        symbols
    }

    /// What the next character or escape stands for, and its length.
    fn next_mark(&mut self) -> (u8, usize) {
        let ahead = self.input.peek(6);
        let escape = || {
            ESCAPES.iter().find_map(|&(escape, symbol)| {
                let written = ahead.get(..escape.len())?;
                written
                    .eq_ignore_ascii_case(escape)
                    .then_some((symbol, escape.len()))
            })
        };
        match ahead.first() {
            Some(b'\r' | b'\n') => (b'\n', 1),
            Some(&mark @ (b'=' | b' ' | b'\t')) => (mark, 1),
            _ => escape().unwrap_or_default(),
        }
    }
}

struct Decoded<'i, 'a> {
    symbols: Symbols<'i, 'a>,
    pending: io::Cursor<Vec<u8>>,
    /// The latest symbols.
    last: Vec<u8>,
}

impl Read for Decoded<'_, '_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.pending.fill_buf()?.is_empty() {
            let symbols = self.symbols.take(4 * LONG);
            self.pending = io::Cursor::new(decode(&symbols));
            self.last
                .extend(&symbols[symbols.len().saturating_sub(SHORTEST_LINE)..]);
            self.last
                .drain(..self.last.len().saturating_sub(SHORTEST_LINE));
        }
        self.pending.read(out)
    }
}
