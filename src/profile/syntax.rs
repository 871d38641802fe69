//! The fields in which a site's ordinary values look like attacks to a general model.
//!
//! A model reads their pieces with a mark. So it can learn that a console's `query` may hold a
//! statement on its own route, and still flag that statement anywhere else.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::FieldKeys;

/// A field is marked once this many of its distinct values were flagged, and one in so many of all.
/// Fewer are the odd requests that any search box gets.
const FEWEST_FLAGGED: usize = 3;
const FLAGGED_ONE_IN: usize = 10;

/// Stored as text, because most JSON readers round integers of this size.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct SyntaxFields(BTreeSet<u64>);

impl SyntaxFields {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, field: FieldKeys) -> bool {
        field.iter().any(|key| self.0.contains(key))
    }
}

impl From<SyntaxFields> for Vec<String> {
    fn from(fields: SyntaxFields) -> Self {
        fields.0.iter().map(|key| format!("{key:016x}")).collect()
    }
}

impl TryFrom<Vec<String>> for SyntaxFields {
    type Error = std::num::ParseIntError;

    fn try_from(keys: Vec<String>) -> Result<Self, Self::Error> {
        let keys = keys.iter().map(|key| u64::from_str_radix(key, 16));
        keys.collect::<Result<_, _>>().map(Self)
    }
}

/// Counts, for each field, its distinct benign values and how many of them a model flagged.
#[derive(Default)]
pub struct SyntaxTally {
    seen: HashSet<u64>,
    counts: HashMap<u64, [usize; 2]>,
}

impl SyntaxTally {
    pub fn add(&mut self, [field, siblings]: FieldKeys, value: u64, is_flagged: bool) {
        // Siblings count one value each, so that one busy route does not speak for the others.
        let is_new_route = !self.counts.contains_key(&field) && siblings != field;
        if self.seen.insert(field ^ value) {
            for key in [field].into_iter().chain(is_new_route.then_some(siblings)) {
                let [all, flagged] = self.counts.entry(key).or_default();
                *all += 1;
                *flagged += usize::from(is_flagged);
            }
        }
    }

    pub fn add_to(self, fields: &mut SyntaxFields) {
        let usual = self.counts.into_iter().filter(|&(_, [all, flagged])| {
            flagged >= FEWEST_FLAGGED && flagged * FLAGGED_ONE_IN >= all
        });
        fields.0.extend(usual.map(|(key, _)| key));
    }
}
