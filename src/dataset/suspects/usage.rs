//! What a site answered well, by route and by field.

use foldhash::{HashMap, HashSet};

use crate::profile::{FieldKeys, SIGN_BITS};

/// Bounds memory on a site whose every URL is new. What comes later counts as never seen.
const MOST_KEYS: usize = 1 << 19;
/// Nothing is usual for a field before it has held so many values of the kind.
const FEWEST: u32 = 5;
/// An application sends one or two kinds of syntax in a field. A scanner tries many.
const KINDS_OF_A_SCANNER: usize = 3;

/// What one part of a request showed.
#[derive(Clone, Copy)]
pub struct Part {
    pub field: FieldKeys,
    /// A bit for each class of attack whose pattern it matches.
    pub signs: u32,
    pub is_flagged: bool,
    /// Whether it has more than words and numbers.
    pub has_syntax: bool,
}

#[derive(Default)]
pub struct Usage {
    routes: HashSet<u64>,
    fields: HashMap<u64, Counts>,
}

#[derive(Default)]
struct Counts {
    values: u32,
    with_syntax: u32,
    with_signs: u32,
    /// For each class, if any value had one.
    by_class: Option<Box<[u32; SIGN_BITS]>>,
}

impl Usage {
    pub fn add(&mut self, route: u64, parts: &[Part]) {
        if self.routes.len() < MOST_KEYS {
            self.routes.insert(route);
        }
        for part in parts {
            let [field, siblings] = part.field;
            // Siblings count one value each, so that one busy route does not speak for the others.
            let is_new_route = !self.fields.contains_key(&field) && siblings != field;
            if is_new_route && self.fields.len() >= MOST_KEYS {
                continue;
            }
            for key in [field].into_iter().chain(is_new_route.then_some(siblings)) {
                let counts = self.fields.entry(key).or_default();
                counts.values = counts.values.saturating_add(1);
                counts.with_syntax = counts.with_syntax.saturating_add(part.has_syntax.into());
                counts.with_signs = counts.with_signs.saturating_add((part.signs != 0).into());
                for class in classes(part.signs) {
                    let count = &mut counts.by_class.get_or_insert_default()[class];
                    *count = count.saturating_add(1);
                }
            }
        }
    }

    /// Beyond the bound, any route may have been answered.
    pub fn has_answered(&self, route: u64) -> bool {
        self.routes.contains(&route) || self.routes.len() >= MOST_KEYS
    }

    /// Whether the part's field mostly holds syntax, and often each class of sign that the part has.
    pub fn is_usual(&self, part: &Part) -> bool {
        let mut counts = part.field.iter().filter_map(|key| self.fields.get(key));
        counts.any(|counts| {
            let (values, by_class) = (
                counts.values,
                counts.by_class.as_deref().unwrap_or(&[0; SIGN_BITS]),
            );
            let kinds = by_class.iter().filter(|&&count| count > 0).count();
            let is_scanned = kinds >= KINDS_OF_A_SCANNER && counts.with_signs >= values / 4;
            counts.with_syntax >= FEWEST.max(values / 2)
                && !is_scanned
                && classes(part.signs).all(|class| by_class[class] >= FEWEST.max(values / 10))
        })
    }
}

fn classes(signs: u32) -> impl Iterator<Item = usize> {
    (0..SIGN_BITS).filter(move |class| signs >> class & 1 == 1)
}
