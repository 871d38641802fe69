//! Cuts a parsed request into the pieces of text that a model encodes.

use std::ops::Range;

use super::Channel;
use super::Prefilter;
use crate::profile::{Route, SyntaxFields};
use crate::request::{Location, Parameter, Parsed};
use crate::text::clipped;

/// The most characters in a piece. Even at four tokens each, they fit BERT's 512 positions.
pub const WINDOW: usize = 126;
/// Neighbouring windows share this many characters, so any text this long is whole in one of them.
const OVERLAP: usize = 48;
/// How much of a parameter's name each later window repeats.
const REPEATED_NAME: usize = 24;
/// Stands for a session id, a hash or a UUID, whose digits say nothing and never come again.
const IDENTIFIER: char = '\u{fffc}';
/// The length of MongoDB's ids. No word and no ordinary number is so long.
const SHORTEST_IDENTIFIER: usize = 24;
/// Begins each piece of one of the [`SyntaxFields`]. Where a request has it, its neighbour is read.
pub const SYNTAX_MARK: char = '\u{1e}';
const NEIGHBOUR_OF_MARK: &str = "\u{1f}";

/// How a request is cut up for a model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// The URL in its channel, and each parameter apart in the other.
    Set,
    /// The URL in its channel, and the parameters as one text in the other.
    Flat,
    /// The URL and each parameter apart, all in the payload channel.
    Parts,
    /// The same, without the cookies and the headers that an access log leaves out.
    LoggedParts,
    /// Everything as one text in the payload channel.
    Whole,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Piece {
    pub text: String,
    /// The parts of the request that it shows: 0 is the URL, and `n + 1` is parameter `n`.
    pub parts: std::range::Range<usize>,
}

/// All that decides which pieces a model makes of a request.
#[derive(Clone, Debug)]
pub struct Reader {
    pub layout: Layout,
    pub syntax_fields: SyntaxFields,
    /// The pieces that it clears are left out. Only for a model whose strongest piece decides.
    pub prefilter: Option<Prefilter>,
}

impl Reader {
    pub fn read(&self, request: &Parsed) -> Pieces {
        if self.syntax_fields.is_empty() {
            return self.read_marking(request, |_| false);
        }
        let route = Route::of(request);
        self.read_marking(request, |parameter| {
            self.syntax_fields.contains(route.field(parameter))
        })
    }

    /// Reads as if the syntax fields were those that `is_marked` picks.
    pub fn read_marking(&self, request: &Parsed, is_marked: impl Fn(&Parameter) -> bool) -> Pieces {
        Pieces::with_texts(request, self.layout, self.prefilter.as_ref(), |parameter| {
            let (mut text, mut named) = parameter_text(parameter);
            if !self.syntax_fields.is_empty() && text.contains(SYNTAX_MARK) {
                text = text.replace(SYNTAX_MARK, NEIGHBOUR_OF_MARK);
            }
            if is_marked(parameter) {
                text.insert(0, SYNTAX_MARK);
                named += SYNTAX_MARK.len_utf8();
            }
            (text, named)
        })
    }
}

/// The pieces of one request.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub struct Pieces {
    channels: [Vec<Piece>; 2],
    /// Where a first stage has cleared pieces, how many parts the request has. Otherwise 0.
    pub filtered_parts: usize,
}

impl Pieces {
    pub fn new(request: &Parsed, layout: Layout) -> Self {
        Self::with_texts(request, layout, None, parameter_text)
    }

    /// Loose pieces, each a part of its own.
    pub fn of_texts(texts: impl IntoIterator<Item = (Channel, String)>) -> Self {
        let mut reading = Self::default();
        for (part, (channel, text)) in texts.into_iter().enumerate() {
            let parts = (part..part + 1).into();
            reading.channels[channel as usize].push(Piece { text, parts });
        }
        reading
    }

    fn with_texts(
        request: &Parsed,
        layout: Layout,
        prefilter: Option<&Prefilter>,
        text_of: impl Fn(&Parameter) -> (String, usize),
    ) -> Self {
        let url = (
            fold_identifiers(String::new(), &request.url),
            request.url.find(' ').map_or(0, |space| space + 1),
        );
        let parameters = (1..).zip(&request.parameters).filter(|(_, parameter)| {
            layout != Layout::LoggedParts || !is_left_out_of_logs(parameter)
        });
        let mut parts = std::iter::once((0, url))
            .chain(parameters.map(|(part, parameter)| (part, text_of(parameter))));
        let (mut url, mut payload) = (Vec::new(), Vec::new());
        let is_kept = |channel| {
            move |text: &str| prefilter.is_none_or(|prefilter| !prefilter.clears(channel, text))
        };
        if let Layout::Set | Layout::Flat = layout {
            apart(parts.by_ref().take(1), is_kept(Channel::Url), &mut url);
        }
        match layout {
            Layout::Set | Layout::Parts | Layout::LoggedParts => {
                apart(parts, is_kept(Channel::Payload), &mut payload);
                // Sums depend on their order in the last bit, and a score must not.
                payload.sort_unstable_by(|a, b| a.text.cmp(&b.text));
            }
            Layout::Flat | Layout::Whole => together(parts, &mut payload),
        }
        Self {
            channels: [url, payload],
            filtered_parts: prefilter.map_or(0, |_| request.parameters.len() + 1),
        }
    }

    /// The same parts with other texts.
    pub fn map(&self, mut change: impl FnMut(&Piece) -> String) -> Self {
        let mut changed = |piece: &Piece| Piece {
            text: change(piece),
            parts: piece.parts,
        };
        Self {
            channels: self
                .channels
                .each_ref()
                .map(|pieces| pieces.iter().map(&mut changed).collect()),
            ..*self
        }
    }

    pub fn all_pieces(&self) -> impl Iterator<Item = &Piece> {
        self.channels.iter().flatten()
    }

    pub fn in_channels(&self) -> impl Iterator<Item = (Channel, &Piece)> {
        let of = |channel| {
            self.pieces(channel)
                .iter()
                .map(move |piece| (channel, piece))
        };
        of(Channel::Url).chain(of(Channel::Payload))
    }

    pub fn pieces(&self, channel: Channel) -> &[Piece] {
        &self.channels[channel as usize]
    }
}

/// A part's number, its text, and the bytes at the start of that text which name it.
type Part = (usize, (String, usize));

fn is_left_out_of_logs(parameter: &Parameter) -> bool {
    match parameter.location {
        Location::Header => !matches!(parameter.name.as_str(), "referer" | "user-agent"),
        location => location == Location::Cookie,
    }
}

/// Query and body fields read alike, since applications treat them alike.
fn parameter_text(
    Parameter {
        location,
        name,
        value,
    }: &Parameter,
) -> (String, usize) {
    let (before, between) = match location {
        Location::Header => ("", ": "),
        Location::Cookie => ("cookie: ", "="),
        Location::Path | Location::Query | Location::Body => ("", "="),
    };
    let mut text = String::with_capacity(before.len() + name.len() + between.len() + value.len());
    text.push_str(before);
    let text = fold_identifiers(text, name) + between;
    let named = text.len();
    (fold_identifiers(text, value), named)
}

fn apart(
    parts: impl Iterator<Item = Part>,
    is_kept: impl Fn(&str) -> bool,
    pieces: &mut Vec<Piece>,
) {
    let mut window_text = String::new();
    for (part, (text, named)) in parts {
        let parts = (part..part + 1).into();
        if text.len() <= WINDOW {
            pieces.extend(is_kept(&text).then_some(Piece { text, parts }));
            continue;
        }
        let name = clipped(&text, named.min(REPEATED_NAME));
        for window in windows(&text, name.len()) {
            window_text.clear();
            window_text.extend([if window.start == 0 { "" } else { name }, &text[window]]);
            pieces.extend(is_kept(&window_text).then(|| Piece {
                text: window_text.clone(),
                parts,
            }));
        }
    }
}

fn together(parts: impl Iterator<Item = Part>, pieces: &mut Vec<Piece>) {
    let (mut joined, mut starts, mut first) = (String::new(), Vec::new(), None);
    for (part, (text, _)) in parts {
        if *first.get_or_insert(part) != part {
            joined.push('&');
        }
        starts.push(joined.len());
        joined.push_str(&text);
    }
    let Some(first) = first else { return };
    let begun_by = |offset: usize| first + starts.partition_point(|&start| start <= offset);
    pieces.extend(windows(&joined, 0).map(|window| Piece {
        parts: (begun_by(window.start) - 1..begun_by(window.end.saturating_sub(1))).into(),
        text: joined[window].to_owned(),
    }));
}

/// Overlapping byte ranges that cover `text`. All but the first leave room for `reserved` characters.
fn windows(text: &str, reserved: usize) -> impl Iterator<Item = Range<usize>> {
    let after = move |start: usize, characters: usize| {
        let end = text.len().min(start + characters);
        if text.as_bytes()[start..end].is_ascii() {
            return end;
        }
        text[start..]
            .char_indices()
            .nth(characters)
            .map_or(text.len(), |(offset, _)| start + offset)
    };
    std::iter::successors(Some(0..after(0, WINDOW)), move |previous| {
        let (shared, _) = text[..previous.end].char_indices().nth_back(OVERLAP - 1)?;
        (previous.end < text.len()).then(|| shared..after(shared, WINDOW - reserved))
    })
}

/// Appends `text`, with one symbol for each long hexadecimal word or UUID.
fn fold_identifiers(mut folded: String, text: &str) -> String {
    let (bytes, mut copied, mut start) = (text.as_bytes(), 0, 0);
    let word_at = |start: usize| {
        bytes[start..]
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric())
            .count()
    };
    while start + SHORTEST_IDENTIFIER <= bytes.len() {
        let word = &bytes[start..start + word_at(start)];
        let is_hash = word.len() >= SHORTEST_IDENTIFIER
            && word.iter().all(u8::is_ascii_hexdigit)
            && word.iter().any(u8::is_ascii_digit);
        let uuid = bytes
            .get(start..start + 36)
            .filter(|text| word.len() == 8 && is_uuid(text) && word_at(start + 36) == 0);
        let end = start + uuid.unwrap_or(word).len();
        if is_hash || uuid.is_some() {
            folded.push_str(&text[copied..start]);
            folded.push(IDENTIFIER);
            copied = end;
        }
        start = end + 1;
    }
    folded + &text[copied..]
}

fn is_uuid(text: &[u8]) -> bool {
    let fits = |(index, byte): (usize, &u8)| {
        if matches!(index, 8 | 13 | 18 | 23) {
            *byte == b'-'
        } else {
            byte.is_ascii_hexdigit()
        }
    };
    text.iter().enumerate().all(fits)
}
