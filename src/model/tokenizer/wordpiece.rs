//! BERT's `WordPiece`, changed so that no character goes unseen.
//!
//! BERT drops control characters and spare spaces, and gives up on a whole word for one unknown
//! letter. In a request those are evidence, so here each becomes a token of its own.

use anyhow::{Result, anyhow};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tokenizers::models::wordpiece::{WordPiece as Learned, WordPieceTrainer};
use tokenizers::{AddedToken, Trainer};

use super::{MIN_FREQUENCY, Token};

pub const SPECIAL: [&str; 3] = ["[CLS]", "[SEP]", "[MASK]"];
const UNKNOWN: &str = "[UNK]";
const CONTINUED: &str = "##";
/// A longer piece is a memorised value, and each possible length costs the encoder a look-up.
const LONGEST_LEARNED_PIECE: usize = 16;

/// What the entries of a learned vocabulary are.
#[derive(Clone, Copy, PartialEq)]
pub enum Granularity {
    Words,
    Pieces,
    Characters,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Vocabulary {
    tokens: Vec<String>,
    whole_words: bool,
}

#[derive(Clone, Deserialize)]
#[serde(from = "Vocabulary")]
pub struct WordPiece {
    vocabulary: Vocabulary,
    /// Pieces that start a word, and pieces that continue one.
    ids: [HashMap<Box<str>, u32>; 2],
    longest: usize,
    unknown: u32,
    lower_case: bool,
}

impl Serialize for WordPiece {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.vocabulary.serialize(serializer)
    }
}

impl From<Vocabulary> for WordPiece {
    fn from(vocabulary: Vocabulary) -> Self {
        let mut ids = [HashMap::default(), HashMap::default()];
        for (id, token) in (0..).zip(&vocabulary.tokens) {
            let continued = token.strip_prefix(CONTINUED);
            ids[usize::from(continued.is_some())].insert(continued.unwrap_or(token).into(), id);
        }
        Self {
            longest: vocabulary.tokens.iter().map(String::len).max().unwrap_or(0),
            unknown: ids[0].get(UNKNOWN).copied().unwrap_or(0),
            lower_case: !ids[0].contains_key("A"),
            ids,
            vocabulary,
        }
    }
}

impl WordPiece {
    pub fn new(tokens: Vec<String>, whole_words: bool) -> Self {
        Vocabulary {
            tokens,
            whole_words,
        }
        .into()
    }

    pub fn learn(texts: &[&str], size: usize, granularity: Granularity) -> Result<Self> {
        let mut counts = HashMap::<String, u64>::default();
        for text in texts {
            for (_, word) in words(&lower_case(text)) {
                *counts.entry(word.to_owned()).or_default() += 1;
            }
        }
        let singles = (0..128_u8)
            .map(char::from)
            .filter(|symbol| !symbol.is_ascii_uppercase());
        let continued = singles
            .clone()
            .filter(char::is_ascii_alphanumeric)
            .map(|symbol| format!("{CONTINUED}{symbol}"));
        let special = SPECIAL.into_iter().chain([UNKNOWN]).map(str::to_owned);
        let mut tokens: Vec<String> = special
            .chain(singles.map(String::from))
            .chain(continued)
            .collect();
        match granularity {
            Granularity::Characters => {}
            Granularity::Pieces => tokens = learn_pieces(tokens, &counts, size)?,
            Granularity::Words => {
                let mut common: Vec<_> = counts
                    .into_iter()
                    .filter(|(word, count)| word.len() > 1 && *count >= MIN_FREQUENCY)
                    .collect();
                common.sort_unstable_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
                tokens.extend(common.into_iter().take(size).map(|(word, _)| word));
            }
        }
        Ok(Self::new(tokens, granularity == Granularity::Words))
    }

    pub fn tokens(&self) -> &[String] {
        &self.vocabulary.tokens
    }

    pub fn id(&self, token: &str) -> Option<u32> {
        self.ids[0].get(token).copied()
    }

    pub fn encode(&self, text: &str, tokens: &mut Vec<Token>) {
        let text = if self.lower_case {
            &lower_case(text)
        } else {
            text
        };
        for (mut position, word) in words(text) {
            let mut rest = word;
            while !rest.is_empty() {
                let (id, length) = self.first_piece(rest, rest.len() < word.len());
                let characters = position..position + rest[..length].chars().count();
                (position, rest) = (characters.end, &rest[length..]);
                tokens.push(Token { id, characters });
            }
        }
    }

    /// The id and the bytes of the longest piece that `text` starts with.
    fn first_piece(&self, text: &str, continued: bool) -> (u32, usize) {
        if self.vocabulary.whole_words {
            return (self.id(text).unwrap_or(self.unknown), text.len());
        }
        let ids = &self.ids[usize::from(continued)];
        let known = (1..=text.len().min(self.longest))
            .rev()
            .find_map(|length| Some((*ids.get(text.get(..length)?)?, length)));
        known.unwrap_or((self.unknown, text.ceil_char_boundary(1)))
    }
}

/// Adds merged pieces to the single characters in `tokens`. Digits stay single, so that a model
/// can count them.
///
/// The trainer breaks ties by token id, and numbers new characters in hash order. Giving it every
/// character beforehand, and only ASCII words, is what makes the result repeatable.
fn learn_pieces(
    tokens: Vec<String>,
    counts: &HashMap<String, u64>,
    size: usize,
) -> Result<Vec<String>> {
    let mut trainer = WordPieceTrainer::builder()
        .vocab_size(size)
        .min_frequency(MIN_FREQUENCY)
        .show_progress(false)
        .special_tokens(
            tokens
                .into_iter()
                .map(|token| AddedToken::from(token, true))
                .collect(),
        )
        .build();
    let words = counts
        .iter()
        .filter(|(word, _)| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_alphabetic()))
        .map(|(word, _)| word);
    let repeated = |word: &str| {
        Ok(vec![
            word[..word.len().min(LONGEST_LEARNED_PIECE)].to_owned();
            counts[word] as usize
        ])
    };
    let mut learned = Learned::default();
    trainer
        .feed(words, repeated)
        .and_then(|()| trainer.train(&mut learned))
        .map_err(|error| anyhow!(error))?;
    let mut tokens: Vec<_> = tokenizers::Model::get_vocab(&learned).into_iter().collect();
    tokens.sort_unstable_by_key(|&(_, id)| id);
    Ok(tokens.into_iter().map(|(token, _)| token).collect())
}

/// Lower case with as many characters as before, so that positions still hold.
fn lower_case(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars()
        .map(|symbol| symbol.to_lowercase().next().unwrap_or(symbol))
        .collect()
}

/// Runs of letters and digits, and every other character alone, each with its position.
/// Only a single space between two visible characters is left out.
pub fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let visible = |symbol: Option<char>| symbol.is_some_and(|symbol| !symbol.is_whitespace());
    let mut symbols = text.char_indices().enumerate().peekable();
    std::iter::from_fn(move || {
        loop {
            let (position, (start, symbol)) = symbols.next()?;
            if symbol.is_alphanumeric() {
                while symbols
                    .next_if(|(_, (_, next))| next.is_alphanumeric())
                    .is_some()
                {}
            }
            let end = symbols.peek().map_or(text.len(), |&(_, (end, _))| end);
            if symbol != ' '
                || !visible(text[..start].chars().next_back())
                || !visible(text[end..].chars().next())
            {
                return Some((position, &text[start..end]));
            }
        }
    })
}
