//! What a dataset's own attacks give: which of their parts is to blame, and values to plant.

use rand::prelude::*;

use super::point::InjectionPoint;
use crate::dataset::Record;
use crate::dataset::synthetic::Random;
use crate::profile::{self, Profile, Value};
use crate::request::{Location, Parsed};

/// More foreign characters than these are an injection, not a slip.
const MOST_STRAYS: usize = 4;

/// What is normal in the real benign ones among these requests.
pub fn profile_of(records: &[&Record]) -> Profile {
    let mut profile = Profile::default();
    for record in records.iter().filter(|record| record.is_traffic()) {
        let (parsed, request) = (record.request.parse(), record.group());
        profile::values(&parsed).for_each(|(_, value)| profile.add(value, request));
    }
    profile
}

fn is_named(value: Value, attack_field: &str) -> bool {
    attack_field
        == if value.location == Location::Path {
            Record::ATTACK_IN_PATH
        } else {
            value.name
        }
}

/// The parts of an attack that its `culprit` names, or else those that are unfamiliar.
///
/// A label covers the whole request. Among fifteen fields, a model needs many examples to notice
/// that one has a digit too few, and far fewer if it is told that only that field looks new.
pub fn attack_parts(record: &Record, parsed: &Parsed, normal: &Profile) -> Vec<usize> {
    let is_guilty = |value| match &record.attack_field {
        Some(attack_field) => is_named(value, attack_field),
        None => !normal.is_familiar(value),
    };
    let mut parts: Vec<_> = profile::values(parsed)
        .filter(|&(_, value)| is_guilty(value))
        .map(|(part, _)| part)
        .collect();
    parts.dedup();
    parts
}

/// The one value of an attack whose punctuation is unlike any in benign requests. A wrong guess
/// would plant a harmless value and call it an attack, so a request that leaves doubt gives none.
pub fn guilty_value(record: &Record, normal: &Profile) -> Option<String> {
    let parsed = record.request.parse();
    let values = profile::values(&parsed).map(|(_, value)| value);
    let suspects = values.filter(|&value| {
        record
            .attack_field
            .as_deref()
            .is_none_or(|attack_field| is_named(value, attack_field))
    });
    let mut suspects: Vec<_> = suspects
        .filter_map(|value| Some((normal.strangeness(value)?, value.text)))
        .collect();
    suspects.sort_unstable();
    let (strangeness, text) = suspects.pop()?;
    // One stray mark makes two strange pairs. That is a slip, which is no attack in another field.
    let needed = suspects
        .last()
        .map_or(1, |(runner_up, _)| 3 + 2 * runner_up);
    (strangeness >= needed).then(|| text.into())
}

#[derive(Eq, Ord, PartialEq, PartialOrd)]
enum Tampering {
    Value(String),
    /// A character that its field never has. Labels may count that as an attack.
    Stray(char),
}

/// A dataset's own attacks, to be moved into its other fields.
pub struct OwnAttacks {
    /// As often as the data shows them, with the class of their attack.
    tamperings: Vec<(Tampering, Option<String>)>,
    normal: Profile,
}

impl OwnAttacks {
    pub fn of(training: &[&Record]) -> Self {
        let normal = profile_of(training);
        let attacks = training
            .iter()
            .filter(|record| record.is_malicious() && record.origin.is_none());
        let tamperings = attacks.filter_map(|record| {
            let parsed = record.request.parse();
            let fields = profile::values(&parsed).filter(|&(part, _)| part > 0);
            let strays: Vec<_> = fields
                .flat_map(|(_, value)| normal.foreign_characters(value))
                .collect();
            let tampering = match strays.len() {
                1..=MOST_STRAYS => Tampering::Stray(strays[0]),
                _ => Tampering::Value(guilty_value(record, &normal)?),
            };
            Some((tampering, record.attack.clone()))
        });
        let mut tamperings: Vec<_> = tamperings.collect();
        tamperings.sort_unstable();
        Self { tamperings, normal }
    }

    /// An attack for this place, and its class.
    pub fn draw(
        &self,
        point: &InjectionPoint,
        random: &mut Random,
    ) -> Option<(String, Option<String>)> {
        let (tampering, class) = self.tamperings.choose(random)?;
        let usual = &point.usual;
        let value = match tampering {
            Tampering::Value(value) => format!("{}{value}", ["", "", usual].choose(random)?),
            Tampering::Stray(stray) => {
                let text = &stray.to_string();
                let alone = Value {
                    location: point.location,
                    name: &point.name,
                    text,
                };
                self.normal.foreign_characters(alone).first()?;
                let anywhere = usual.floor_char_boundary(random.random_range(0..=usual.len()));
                let (before, after) =
                    usual.split_at(*[anywhere, anywhere, usual.len()].choose(random)?);
                format!("{before}{stray}{after}")
            }
        };
        Some((value, class.clone()))
    }
}
