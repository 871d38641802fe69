//! What is left of a value when its particulars are taken away.

use crate::request::digest;

/// A word with more changes between small letters, capitals and digits is just "mixed".
const MOST_RUNS: usize = 2;

/// `0` for any digit and `a` for any letter. Other characters stand for themselves.
pub fn character_class(symbol: char) -> char {
    match symbol {
        '0'..='9' => '0',
        _ if symbol.is_alphabetic() => 'a',
        _ => symbol,
    }
}

/// `[Aa]` for a name, `[00000]` for a postcode. A number's digits are counted, since formats fix them.
pub fn word_shape(word: &str) -> String {
    if !word.starts_with(char::is_alphanumeric) {
        return word.to_owned();
    }
    let class = |symbol: char| {
        if symbol.is_numeric() {
            '0'
        } else if symbol.is_uppercase() {
            'A'
        } else {
            'a'
        }
    };
    let mut classes: Vec<char> = word.chars().map(class).collect();
    if classes.chunk_by(char::eq).count() > MOST_RUNS {
        return "[mixed]".into();
    }
    let is_number = classes.iter().all(|&class| class == '0');
    classes.dedup_by(|a, b| a == b && (*a != '0' || !is_number));
    format!("[{}]", String::from_iter(classes))
}

/// A digest of each two neighbouring shapes, among which are the value's start and end.
pub fn shape_pairs(text: &str) -> impl Iterator<Item = u64> {
    let words = text
        .split_inclusive(|symbol: char| !symbol.is_alphanumeric())
        .flat_map(|run| {
            let word = run.trim_end_matches(|symbol: char| !symbol.is_alphanumeric());
            [word, &run[word.len()..]]
        });
    let shapes = words.filter(|word| !word.is_empty()).map(word_shape);
    shapes
        .chain([String::new()])
        .scan(String::new(), |previous, shape| {
            let pair = digest([previous.as_str(), &shape]);
            *previous = shape;
            Some(pair)
        })
}

/// Each two neighbouring characters of which one is a mark, with all letters and digits alike.
pub fn mark_pairs(text: &str) -> impl Iterator<Item = [char; 2]> {
    let classes = text.chars().map(|symbol| {
        if symbol.is_alphanumeric() || !symbol.is_ascii() {
            'a'
        } else {
            symbol
        }
    });
    let pairs = classes.clone().zip(classes.skip(1)).map(<[char; 2]>::from);
    pairs.filter(|pair| !pair.iter().all(|class| matches!(class, 'a' | ' ')))
}
