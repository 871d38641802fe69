//! The values that get planted.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use rand::prelude::*;
use serde::{Deserialize, Serialize};

use super::labelled::{guilty_value, profile_of};
use super::shares::{Fit, SHARES};
use crate::dataset::Record;
use crate::dataset::synthetic::{self, Random};
use crate::request::{Location, digest};
use crate::{invalid, profile};

/// One in this many donated values is kept from training, for the held-back requests.
const HELD_BACK_ONE_IN: usize = 10;
/// A shorter donated value may be no more than a quote and a digit, which any text can hold.
const SHORTEST_FOR_ANYWHERE: usize = 16;

pub struct Payload {
    pub value: String,
    pub class: Option<String>,
    pub fit: Fit,
}

/// The grammar's values, and those of donated requests.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Payloads {
    uses_grammar: bool,
    /// Each class with its values.
    attacks: Vec<(Option<String>, Vec<String>)>,
    harmless: Vec<String>,
}

impl Payloads {
    pub const GENERATED: Self = Self {
        uses_grammar: true,
        attacks: Vec::new(),
        harmless: Vec::new(),
    };

    /// An attack stands out best against the benign requests of its own site. Donors that have
    /// none are compared with `training`.
    pub fn new(uses_grammar: bool, donated: &[Record], training: &[&Record]) -> Result<Self> {
        if uses_grammar && donated.is_empty() {
            return Ok(Self::GENERATED);
        }
        let (malicious, benign): (Vec<_>, Vec<_>) =
            donated.iter().partition(|record| record.is_malicious());
        let normal = profile_of(if benign.is_empty() { training } else { &benign });
        let mut attacks = BTreeMap::<_, BTreeSet<_>>::new();
        for record in malicious {
            if let Some(value) = guilty_value(record, &normal) {
                attacks
                    .entry(record.attack.clone())
                    .or_default()
                    .insert(value);
            }
        }
        ensure!(
            uses_grammar || !attacks.is_empty(),
            invalid::data(
                "no attack value could be told apart in the donors; give requests labelled malicious, \
                 best with a `culprit` field, or use the donor `builtin`"
            )
        );
        let mut harmless = BTreeSet::new();
        for parsed in benign.iter().map(|record| record.request.parse()) {
            harmless.extend(profile::values(&parsed).map(|(_, value)| value.text.to_owned()));
        }
        Ok(Self {
            uses_grammar,
            attacks: attacks
                .into_iter()
                .map(|(class, values)| (class, Vec::from_iter(values)))
                .collect(),
            harmless: Vec::from_iter(harmless),
        })
    }

    /// The payloads for training, and those for the held-back requests. Each class holds back a
    /// tenth of its donated values, if it has several. The grammar gives new values to both.
    pub fn divide(mut self) -> (Self, Self) {
        let mut held_back = Self {
            uses_grammar: self.uses_grammar,
            ..Self::GENERATED
        };
        for (class, values) in self
            .attacks
            .iter_mut()
            .filter(|(_, values)| values.len() > 1)
        {
            values.sort_by_cached_key(|value| digest([value.as_str()]));
            let held = values.len().div_ceil(HELD_BACK_ONE_IN);
            held_back
                .attacks
                .push((class.clone(), values.drain(..held).collect()));
        }
        (self, held_back)
    }

    pub(super) fn attack(
        &self,
        fits: impl Fn(Fit) -> bool,
        random: &mut Random,
    ) -> Option<Payload> {
        if !self.uses_grammar
            || (!self.attacks.is_empty() && random.random_bool(SHARES.donated_attack))
        {
            // A class with a hundred times the values has about ten times the variety.
            let (class, values) = self
                .attacks
                .choose_weighted(random, |(_, values)| values.len().isqrt())
                .ok()?;
            let value = values.choose(random)?.clone();
            let fit = if value.len() < SHORTEST_FOR_ANYWHERE {
                Fit::Alone
            } else {
                Fit::Anywhere
            };
            return fits(fit).then(|| Payload {
                value,
                class: class.clone(),
                fit,
            });
        }
        let chosen = SHARES
            .rules
            .choose_weighted(random, |&(.., fit, weight)| weight * u32::from(fits(fit)));
        let &(rule, class, fit, _) = chosen.ok()?;
        Some(Payload {
            value: synthetic::attack(rule, random),
            class: Some(class.into()),
            fit,
        })
    }

    pub(super) fn harmless(&self, location: Location, fit: Fit, random: &mut Random) -> String {
        let template = match (location, fit) {
            (_, Fit::Field) => return synthetic::expand("«odd-field»", random),
            (Location::Path, _) => "«segment»",
            _ => "«harmless»",
        };
        let donated = self
            .harmless
            .choose(random)
            .filter(|_| random.random_bool(SHARES.donated_twin));
        let mut value = donated
            .cloned()
            .unwrap_or_else(|| synthetic::expand(template, random));
        while random.random_bool(SHARES.mutated_twin) {
            value = mutated(&value, template, random);
        }
        if random.random_bool(SHARES.recased_twin) {
            synthetic::vary_case(&value, random)
        } else {
            value
        }
    }
}

/// A harmless value with a change that makes no attack of it.
fn mutated(value: &str, template: &str, random: &mut Random) -> String {
    // No dots, quotes or line breaks, from which a traversal, a probe or a new header could come.
    const MARKS: &str = "-_,:=+*~!@#$^/|; ";
    let (before, after) =
        value.split_at(value.floor_char_boundary(random.random_range(0..=value.len())));
    let mark = MARKS.chars().choose(random).unwrap_or(' ').to_string();
    let next = after
        .chars()
        .next()
        .filter(|&next| next.is_alphanumeric() || MARKS.contains(next));
    match (random.random_range(0..4), next) {
        (0, Some(next)) => [
            before,
            &next.to_string().repeat(random.random_range(1..12)),
            after,
        ]
        .concat(),
        (1, _) => {
            let old = value
                .chars()
                .filter(|&old| MARKS.contains(old))
                .choose(random);
            value.replace(old.unwrap_or(' '), &mark)
        }
        (2, _) => [before, &mark, &synthetic::expand(template, random)].concat(),
        _ => [value, &mark, value].concat(),
    }
}
