//! The dataset's own attacks as donors.
//!
//! Its labels may count anything that does not suit a field as an attack. So each attack gives
//! whatever it shows of that: a whole value, a stray character, or a changed name. A harmless value
//! is always one that the same field held in a benign request.

use std::collections::{BTreeMap, BTreeSet};

use rand::prelude::*;

use super::donors::{Gift, distinct};
use super::extract::{Normal, benign_slots};
use crate::dataset::Record;
use crate::dataset::synthetic::Random;
use crate::request::{Location, Slot};

/// More foreign characters than these are an injection, not a slip.
const MOST_STRAYS: usize = 4;
/// A field's alphabet is known once fewer than one in this many values brings a rare character.
const RARE_ONE_IN: usize = 20;
const FEWEST_VALUES: usize = 8;

#[derive(Eq, Ord, PartialEq, PartialOrd)]
enum Donor {
    Value(String),
    Stray(char),
    NameEnding(String),
}

pub struct OwnDonors {
    /// As often as the data shows them, with the class of their attack.
    donors: Vec<(Donor, Option<String>)>,
    fields: BTreeMap<String, Field>,
}

/// What benign requests hold in one field.
struct Field {
    values: Vec<String>,
    /// The kinds of character in them, if enough were seen to know them all.
    alphabet: Option<BTreeSet<char>>,
}

impl Field {
    fn new(values: Vec<String>) -> Self {
        let mut counts = BTreeMap::<char, usize>::new();
        for value in &values {
            for kind in distinct(value.chars().map(kind).collect()) {
                *counts.entry(kind).or_default() += 1;
            }
        }
        let rare = counts.values().filter(|&&count| count <= 2).count();
        let is_settled = values.len() >= FEWEST_VALUES && rare * RARE_ONE_IN <= values.len();
        Self {
            values: distinct(values),
            alphabet: is_settled.then(|| counts.into_keys().collect()),
        }
    }

    fn is_foreign(&self, character: char) -> bool {
        self.alphabet
            .as_ref()
            .is_some_and(|alphabet| !alphabet.contains(&kind(character)))
    }
}

fn kind(character: char) -> char {
    match character {
        '0'..='9' => '0',
        _ if character.is_alphabetic() => 'a',
        _ => character,
    }
}

impl OwnDonors {
    pub fn of(training: &[&Record]) -> Self {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for slot in benign_slots(training).filter(|slot| slot.location != Location::Path) {
            values.entry(slot.name).or_default().push(slot.value);
        }
        let fields = values
            .into_iter()
            .map(|(name, values)| (name, Field::new(values)));
        let mut own = Self {
            donors: Vec::new(),
            fields: fields.collect(),
        };
        let normal = Normal::of(training);
        for record in training.iter().filter(|record| record.is_malicious()) {
            let value = || Some(Donor::Value(normal.guilty_slot(record)?.value));
            if let Some(donor) = own.tampering(record).or_else(value) {
                own.donors.push((donor, record.attack.clone()));
            }
        }
        own.donors.sort_unstable();
        own
    }

    /// The slight change that sets an attack apart, if there is just one.
    fn tampering(&self, record: &Record) -> Option<Donor> {
        let (mut endings, mut strays) = (Vec::new(), Vec::new());
        for slot in record
            .request
            .slots()
            .iter()
            .filter(|slot| slot.location != Location::Path)
        {
            if let Some(field) = self.fields.get(&slot.name) {
                strays.extend(
                    slot.value
                        .chars()
                        .filter(|&character| field.is_foreign(character)),
                );
            } else {
                let known = slot
                    .name
                    .char_indices()
                    .rev()
                    .find(|&(end, _)| self.fields.contains_key(&slot.name[..end]))?;
                endings.push(slot.name[known.0..].to_owned());
            }
        }
        match (&endings[..], strays.len()) {
            ([ending], 0) => Some(Donor::NameEnding(ending.clone())),
            ([], 1..=MOST_STRAYS) => Some(Donor::Stray(strays[0])),
            _ => None,
        }
    }

    pub fn give(&self, slot: &Slot, random: &mut Random) -> Option<Gift> {
        let field = self.fields.get(&slot.name)?;
        let harmless = field.values.choose(random)?.clone();
        let (donor, class) = self.donors.choose(random)?;
        let (attack, name_ending) = match donor {
            Donor::Value(value) if random.random_ratio(1, 3) => {
                (format!("{harmless}{value}"), None)
            }
            Donor::Value(value) => (value.clone(), None),
            Donor::Stray(stray) if field.is_foreign(*stray) => {
                (with_stray(&harmless, *stray, random), None)
            }
            Donor::NameEnding(ending)
                if !self.fields.contains_key(&format!("{}{ending}", slot.name)) =>
            {
                (harmless.clone(), Some(ending.clone()))
            }
            Donor::Stray(_) | Donor::NameEnding(_) => return None,
        };
        Some(Gift {
            attack,
            name_ending,
            class: class.clone(),
            harmless,
        })
    }
}

fn with_stray(value: &str, stray: char, random: &mut Random) -> String {
    let mut value = if random.random_ratio(1, 8) {
        String::new()
    } else {
        value.to_owned()
    };
    let at = if random.random_ratio(1, 4) {
        value.len()
    } else {
        value.floor_char_boundary(random.random_range(0..=value.len()))
    };
    value.insert(at, stray);
    value
}
