//! The values that get planted.

use std::collections::BTreeMap;

use rand::prelude::*;
use sha2::{Digest, Sha256};

use super::extract::{Normal, benign_slots};
use crate::dataset::Record;
use crate::dataset::synthetic::{self, ATTACK_CLASSES, PROBE_CLASSES, Random};
use crate::request::Location;

/// One in this many donors is held back when the data has no attacks to validate on.
const HELD_BACK_ONE_IN: usize = 10;

/// Of the attacks in paths.
const PROBE_SHARE: f64 = 0.3;

/// The two values of a pair.
pub struct Gift {
    pub attack: String,
    /// What the attack adds to the field's name.
    pub name_ending: Option<String>,
    pub class: Option<String>,
    pub harmless: String,
}

/// Attack values of one class. Each class is drawn equally often, however many values it has.
enum Class {
    /// A rule of the built-in grammar, which gives another value each time.
    Builtin(&'static str, Values),
    Donated(Option<String>, Vec<String>),
}

/// Which of a rule's values are given. To hold back whole forms would leave a model blind to them.
#[derive(Clone, Copy)]
enum Values {
    All,
    ForTraining,
    HeldBack,
}

impl Values {
    fn include(self, value: &str) -> bool {
        let is_held_back =
            || usize::from(Sha256::digest(value.to_lowercase())[0]) % HELD_BACK_ONE_IN == 0;
        match self {
            Self::All => true,
            Self::ForTraining => !is_held_back(),
            Self::HeldBack => is_held_back(),
        }
    }
}

impl Class {
    fn found_in(records: &[&Record], normal: &Normal) -> Vec<Self> {
        let mut classes = BTreeMap::<_, Vec<_>>::new();
        for record in records.iter().filter(|record| record.is_malicious()) {
            if let Some(slot) = normal.guilty_slot(record) {
                classes
                    .entry(record.attack.clone())
                    .or_default()
                    .push(slot.value);
            }
        }
        classes
            .into_iter()
            .map(|(name, values)| Self::Donated(name, distinct(values)))
            .collect()
    }

    /// The class's name, and one of its values.
    fn draw(&self, random: &mut Random) -> Option<(Option<String>, String)> {
        match *self {
            Self::Builtin(name, values) => {
                let form = synthetic::forms(name).choose(random)?;
                let drawn = std::iter::repeat_with(|| synthetic::attack(name, form, random));
                let value = drawn
                    .take(10 * HELD_BACK_ONE_IN)
                    .find(|value| values.include(value))?;
                Some((Some(name.to_owned()), value))
            }
            Self::Donated(ref name, ref values) => {
                Some((name.clone(), values.choose(random)?.clone()))
            }
        }
    }

    /// The part for training, and the part held back if there are several values.
    fn divide(self, random: &mut Random) -> (Self, Option<Self>) {
        match self {
            Self::Builtin(name, _) => (
                Self::Builtin(name, Values::ForTraining),
                Some(Self::Builtin(name, Values::HeldBack)),
            ),
            Self::Donated(name, values) => {
                let (kept, held) = divide(values, random);
                let held = (!held.is_empty()).then(|| Self::Donated(name.clone(), held));
                (Self::Donated(name, kept), held)
            }
        }
    }
}

pub fn distinct<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort_unstable();
    values.dedup();
    values
}

/// Values from outside the dataset.
#[derive(Default)]
pub struct Donors {
    attacks: Vec<Class>,
    /// What is an attack in a path only. Scanners ask for these very names, so none is held back.
    probes: Vec<Class>,
    /// Harmless values of the donated requests, besides which the built-in ones are always used.
    harmless: Vec<String>,
}

impl Donors {
    pub fn new(builtin: bool, donated: &[Record], training: &[&Record]) -> Self {
        let donated: Vec<_> = donated.iter().collect();
        let harmless = distinct(benign_slots(&donated).map(|slot| slot.value).collect());
        // An attack stands out best against the benign requests of its own site.
        let normal = Normal::of(if harmless.is_empty() {
            training
        } else {
            &donated
        });
        let (mut attacks, mut probes) = (Class::found_in(&donated, &normal), Vec::new());
        if builtin {
            let whole = |name| Class::Builtin(name, Values::All);
            attacks.extend(ATTACK_CLASSES.map(whole));
            probes.extend(PROBE_CLASSES.map(whole));
        }
        Self {
            attacks,
            probes,
            harmless,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.attacks.is_empty()
    }

    /// The donors for training, and those held back from it.
    pub fn divide(mut self, seed: u64) -> (Self, Self) {
        let (random, mut held_back) = (&mut Random::seed_from_u64(seed), Self::default());
        for class in std::mem::take(&mut self.attacks) {
            let (kept, held) = class.divide(random);
            self.attacks.push(kept);
            held_back.attacks.extend(held);
        }
        (self.harmless, held_back.harmless) = divide(self.harmless, random);
        (self, held_back)
    }

    pub fn give(&self, location: Location, random: &mut Random) -> Option<Gift> {
        let is_probe = location == Location::Path && random.random_bool(PROBE_SHARE);
        let probe = self.probes.choose(random).filter(|_| is_probe);
        let (class, attack) = probe.or(self.attacks.choose(random))?.draw(random)?;
        Some(Gift {
            attack,
            name_ending: None,
            class,
            harmless: self.harmless(location, random),
        })
    }

    fn harmless(&self, location: Location, random: &mut Random) -> String {
        if let Some(donated) = self
            .harmless
            .choose(random)
            .filter(|_| random.random_ratio(1, 5))
        {
            return donated.clone();
        }
        let template = match location {
            Location::Path if random.random_ratio(15, 16) => "«segment»",
            Location::Cookie => "««cookie-value»¦«harmless»»",
            _ => "«harmless»",
        };
        let value = synthetic::expand(template, random);
        // Attacks come in every case, so that must not be what gives them away.
        if random.random_ratio(1, 4) {
            synthetic::vary_case(&value, random)
        } else {
            value
        }
    }
}

fn divide<T>(mut items: Vec<T>, random: &mut Random) -> (Vec<T>, Vec<T>) {
    items.shuffle(random);
    let held = (items.len() / HELD_BACK_ONE_IN).max(usize::from(items.len() > 1));
    let held = items.split_off(items.len() - held);
    (items, held)
}
