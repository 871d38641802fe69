//! Text to tokens, with the characters that each token covers.

mod bpe;
mod shapes;
mod wordpiece;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use shapes::Shapes;
pub use wordpiece::Granularity;
use wordpiece::WordPiece;

use super::Channel;
use super::pieces::WINDOW;
use crate::nn::Spans;

/// A piece must occur this often to enter a vocabulary, which keeps one-off values out of it.
const MIN_FREQUENCY: u64 = 5;

pub type Tokenizers = BTreeMap<Channel, Tokenizer>;

#[derive(Clone, Deserialize, Serialize)]
pub struct Tokenizer {
    pub special: Special,
    kind: Kind,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
enum Kind {
    WordPiece(WordPiece),
    ByteLevel(Box<tokenizers::Tokenizer>),
    Shapes(Shapes),
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Special {
    pub start: u32,
    pub end: u32,
    pub mask: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub id: u32,
    /// Counted in characters, not bytes.
    pub characters: Range<usize>,
}

impl Tokenizer {
    /// Learns a lower-case BERT vocabulary of at most about `size` entries.
    pub fn learn_wordpiece(texts: &[&str], size: usize, granularity: Granularity) -> Result<Self> {
        Self::from_wordpiece(WordPiece::learn(texts, size, granularity)?)
    }

    /// Learns a byte-level BPE vocabulary whose tokens never cross punctuation or a space.
    pub fn learn_byte_level(texts: &[&str], size: usize) -> Result<Self> {
        Self::from_byte_level(bpe::learn(texts, size).map_err(|error| anyhow!(error))?)
    }

    /// Learns the common words, and the shapes of the rest.
    pub fn learn_shapes(texts: &[&str], size: usize) -> Result<Self> {
        let shapes = Shapes::learn(texts, size);
        Ok(Self {
            special: Special::find(wordpiece::SPECIAL, |name| shapes.id(name))?,
            kind: Kind::Shapes(shapes),
        })
    }

    /// From BERT's `vocab.txt`.
    pub fn from_vocabulary(lines: &str) -> Result<Self> {
        Self::from_wordpiece(WordPiece::new(
            lines.lines().map(str::to_owned).collect(),
            false,
        ))
    }

    /// From the `tokenizer.json` of a BERT or a `RoBERTa`.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let mut tokenizer =
            tokenizers::Tokenizer::from_bytes(json).map_err(|error| anyhow!(error))?;
        if let tokenizers::ModelWrapper::WordPiece(_) = tokenizer.get_model() {
            let ids = 0..tokenizer.get_vocab_size(false) as u32;
            let tokens = ids.map(|id| tokenizer.id_to_token(id).unwrap_or_default());
            return Self::from_wordpiece(WordPiece::new(tokens.collect(), false));
        }
        tokenizer
            .with_padding(None)
            .with_truncation(None)
            .map_err(|error| anyhow!(error))?;
        Self::from_byte_level(tokenizer)
    }

    fn from_wordpiece(pieces: WordPiece) -> Result<Self> {
        let special = Special::find(wordpiece::SPECIAL, |name| pieces.id(name))?;
        Ok(Self {
            special,
            kind: Kind::WordPiece(pieces),
        })
    }

    fn from_byte_level(mut tokenizer: tokenizers::Tokenizer) -> Result<Self> {
        let special = Special::find(bpe::SPECIAL, |name| tokenizer.token_to_id(name))?;
        // A request that spells out `<mask>` must stay text.
        tokenizer.with_added_vocabulary(tokenizers::AddedVocabulary::new());
        Ok(Self {
            special,
            kind: Kind::ByteLevel(Box::new(tokenizer)),
        })
    }

    pub fn size(&self) -> usize {
        match &self.kind {
            Kind::WordPiece(pieces) => pieces.tokens().len(),
            Kind::ByteLevel(tokenizer) => tokenizer.get_vocab_size(false),
            Kind::Shapes(shapes) => shapes.size(),
        }
    }

    /// Whether every id that it can give has a row in a table of its size.
    pub(super) fn is_consistent(&self) -> bool {
        let Special { start, end, mask } = self.special;
        let learned = match &self.kind {
            Kind::ByteLevel(tokenizer) => tokenizer.get_vocab(true).into_values().max(),
            Kind::WordPiece(_) | Kind::Shapes(_) => None,
        };
        [start, end, mask]
            .into_iter()
            .chain(learned)
            .all(|id| (id as usize) < self.size())
    }

    /// The most tokens that a piece of a request can come to.
    pub fn most_tokens(&self) -> usize {
        let for_each_character = if matches!(self.kind, Kind::ByteLevel(_)) {
            4
        } else {
            1
        };
        // The start, the end and, among shapes, a missing value.
        for_each_character * WINDOW + 2 + usize::from(matches!(self.kind, Kind::Shapes(_)))
    }

    /// A token as the vocabulary writes it, with any mark for a space or a continued word.
    pub fn spelling(&self, id: u32) -> String {
        match &self.kind {
            Kind::WordPiece(pieces) => pieces.tokens()[id as usize].clone(),
            Kind::ByteLevel(tokenizer) => tokenizer.id_to_token(id).unwrap_or_default(),
            Kind::Shapes(shapes) => shapes.spelling(id).unwrap_or_default(),
        }
    }

    /// The tokens of `text`, between a start and an end token that cover no characters.
    pub fn encode(&self, text: &str) -> Result<Vec<Token>> {
        let mut tokens = Vec::with_capacity(text.len() + 2);
        tokens.push(Token {
            id: self.special.start,
            characters: 0..0,
        });
        match &self.kind {
            Kind::WordPiece(pieces) => pieces.encode(text, &mut tokens),
            Kind::Shapes(shapes) => shapes.encode(text, &mut tokens),
            Kind::ByteLevel(tokenizer) => {
                let encoding = tokenizer
                    .encode_char_offsets(text, false)
                    .map_err(|error| anyhow!(error))?;
                let pairs = encoding.get_ids().iter().zip(encoding.get_offsets());
                tokens.extend(pairs.map(|(&id, &(start, end))| Token {
                    id,
                    characters: start..end,
                }));
            }
        }
        tokens.push(Token {
            id: self.special.end,
            characters: 0..0,
        });
        Ok(tokens)
    }

    pub fn ids(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self
            .encode(text)?
            .into_iter()
            .map(|token| token.id)
            .collect())
    }
}

impl Special {
    fn find(names: [&str; 3], id: impl Fn(&str) -> Option<u32>) -> Result<Self> {
        let [start, end, mask] =
            names.map(|name| id(name).with_context(|| format!("the vocabulary has no {name}")));
        Ok(Self {
            start: start?,
            end: end?,
            mask: mask?,
        })
    }
}

/// Token ids of several texts, packed.
pub struct Sequences {
    pub ids: Vec<u32>,
    pub spans: Spans,
}

impl Sequences {
    pub fn new(sequences: &[Vec<u32>]) -> Self {
        Self {
            ids: sequences.concat(),
            spans: Spans::new(sequences.iter().map(Vec::len)),
        }
    }
}
