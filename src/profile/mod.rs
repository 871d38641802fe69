//! What is normal for each field of a site.
//!
//! A [`Profile`] has the counts, character classes and shapes of benign values, by the field's name.
//! [`SyntaxFields`] is the part that a bundle carries: the fields that usually hold code or markup.
//! Both keep digests, and no value or name.

mod route;
mod shape;
mod signs;
mod syntax;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

pub use self::route::{FieldKeys, Route};
pub use self::shape::word_shape;
use self::shape::{character_class, mark_pairs, shape_pairs};
pub use self::signs::{SIGN_BITS, is_textbook_class, signs_in, textbook_attack};
pub use self::syntax::{SyntaxFields, SyntaxTally};
use crate::request::{Location, Parsed, TwinKey, digest};

/// A field is open if it has this many values, and one in `NEW_ONE_IN` of its uses brings a new one.
const FEWEST_OPEN_VALUES: usize = 4;
const NEW_ONE_IN: usize = 10;
/// A field's alphabet is known after this many uses, if under one in `RARE_ONE_IN` has a rare class.
const FEWEST_FOR_ALPHABET: usize = 8;
const RARE_ONE_IN: usize = 20;

/// One value of a request. Each segment of the path is one, under an empty name.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub location: Location,
    pub name: &'a str,
    pub text: &'a str,
}

/// The values of a request, each after the number of its part: 0 for the path, then the parameters.
pub fn values(request: &Parsed) -> impl Iterator<Item = (usize, Value<'_>)> {
    let segments = request.url.split('/').skip(1).map(|text| Value {
        location: Location::Path,
        name: "",
        text,
    });
    let parameters = request.parameters.iter().map(|parameter| Value {
        location: parameter.location,
        name: &parameter.name,
        text: &parameter.value,
    });
    segments
        .map(|segment| (0, segment))
        .chain((1..).zip(parameters))
}

#[derive(Default)]
pub struct Profile {
    fields: HashMap<u64, Field>,
    counted: HashSet<u64>,
    /// Across all fields: the values, and the neighbouring characters of which one is a mark.
    values: HashSet<u64>,
    marks: HashSet<(Location, [char; 2])>,
}

#[derive(Default)]
struct Field {
    uses: usize,
    /// Whether each value was seen more than once, and how many were not.
    values: HashMap<u64, bool>,
    seen_once: usize,
    /// How many values have each class of character.
    classes: BTreeMap<char, usize>,
    shapes: HashSet<u64>,
}

impl Value<'_> {
    /// Applications treat the fields of a query and of a body alike.
    fn place(&self) -> Location {
        match self.location {
            Location::Body => Location::Query,
            other => other,
        }
    }

    fn field(&self) -> u64 {
        digest([self.name]) ^ self.place() as u64
    }
}

impl Profile {
    /// Counts a benign value once for each distinct `request`. With repeats, every field would seem
    /// to have few values.
    pub fn add(&mut self, value: Value, request: TwinKey) {
        let text = digest([value.text]);
        if !self.counted.insert(request.shuffled(value.field()) ^ text) {
            return;
        }
        let field = self.fields.entry(value.field()).or_default();
        field.uses += 1;
        for class in value
            .text
            .chars()
            .map(character_class)
            .collect::<BTreeSet<_>>()
        {
            *field.classes.entry(class).or_default() += 1;
        }
        if let Some(is_repeated) = field.values.get_mut(&text) {
            field.seen_once -= usize::from(!std::mem::replace(is_repeated, true));
            return;
        }
        field.values.insert(text, false);
        field.seen_once += 1;
        field.shapes.extend(shape_pairs(value.text));
        self.values.insert(text);
        self.marks
            .extend(mark_pairs(value.text).map(|pair| (value.place(), pair)));
    }

    /// Whether new values keep coming in this value's field.
    pub fn is_open(&self, value: Value) -> bool {
        self.fields.get(&value.field()).is_some_and(|field| {
            field.values.len() >= FEWEST_OPEN_VALUES && field.seen_once * NEW_ONE_IN >= field.uses
        })
    }

    /// Whether its field has held this value, or is open and has held values of its shape.
    pub fn is_familiar(&self, value: Value) -> bool {
        self.fields.get(&value.field()).is_some_and(|field| {
            field.values.contains_key(&digest([value.text]))
                || (self.is_open(value)
                    && shape_pairs(value.text).all(|pair| field.shapes.contains(&pair)))
        })
    }

    /// The characters of a value that lie outside its field's alphabet, if that is known.
    pub fn foreign_characters(&self, value: Value) -> Vec<char> {
        let has_alphabet = |field: &&Field| {
            let rare = field.classes.values().filter(|&&count| count == 1).count();
            field.uses >= FEWEST_FOR_ALPHABET && rare * RARE_ONE_IN <= field.uses
        };
        let field = self.fields.get(&value.field()).filter(has_alphabet);
        field.map_or_default(|field| {
            let is_foreign = |symbol: &char| !field.classes.contains_key(&character_class(*symbol));
            value.text.chars().filter(is_foreign).collect()
        })
    }

    /// How many kinds of punctuation a value has that no benign value has in its part of a request.
    /// Nothing for a value that some field has held.
    pub fn strangeness(&self, value: Value) -> Option<usize> {
        let strange =
            mark_pairs(value.text).filter(|&pair| !self.marks.contains(&(value.place(), pair)));
        (!self.values.contains(&digest([value.text])))
            .then(|| strange.collect::<HashSet<_>>().len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value<'a>(name: &'a str, text: &'a str) -> Value<'a> {
        Value {
            location: Location::Query,
            name,
            text,
        }
    }

    fn profile() -> Profile {
        let mut profile = Profile::default();
        for row in 0..40 {
            let request = crate::request::Request::new("GET", format!("/{row}")).twin_key();
            for _repeat in 0..2 {
                profile.add(value("code", &(10_000 + row).to_string()), request);
                profile.add(value("mode", ["buy", "sell"][row % 2]), request);
            }
        }
        profile
    }

    #[test]
    fn an_open_field_takes_new_values_of_its_shape_and_a_closed_one_none() {
        let profile = profile();
        for (name, text, is_familiar) in [
            ("code", "54321", true),
            ("code", "5432", false),
            ("code", "54321'", false),
            ("mode", "buy", true),
            ("mode", "rent", false),
            ("other", "buy", false),
        ] {
            assert_eq!(
                profile.is_familiar(value(name, text)),
                is_familiar,
                "{name}={text}"
            );
        }
    }

    #[test]
    fn stray_characters_and_strange_punctuation_are_told_apart_from_the_usual() {
        let profile = profile();
        assert_eq!(
            profile.foreign_characters(value("code", "12|3x")),
            ['|', 'x']
        );
        assert_eq!(profile.foreign_characters(value("other", "|")), ['|'; 0]);
        assert_eq!(profile.strangeness(value("code", "buy")), None);
        assert_eq!(profile.strangeness(value("code", "1'--")), Some(3));
    }
}
