//! Planting one field at a time, for a model that judges each piece alone.

use rand::prelude::*;

use super::labelled::OwnAttacks;
use super::pair::Pair;
use super::payloads::Payloads;
use super::point::InjectionPoint;
use super::shares::{Fit, SHARES};
use super::site::{Places, Site};
use crate::dataset::Record;
use crate::dataset::synthetic::Random;
use crate::request::{Location, Parsed, Request};

/// The most of the site's values on each side of a padded attack.
const MOST_PADDING: usize = 6;

pub struct Planter {
    places: Places,
    payloads: Payloads,
    /// Where pairs go. In a labelled set, only where it has nothing for a twin to contradict.
    locations: &'static [(Location, u32)],
    own: Option<OwnAttacks>,
}

/// A request that has nothing but the planted value and its place.
pub struct Planted {
    pub parsed: Parsed,
    pub is_in_path: bool,
    pub is_marked: bool,
}

impl Planter {
    /// For traffic with few attacks or none.
    pub fn new(site: Site, payloads: Payloads) -> Self {
        Self {
            places: site.into(),
            payloads,
            locations: SHARES.locations,
            own: None,
        }
    }

    /// For a [labelled set](super::is_labelled_set).
    pub fn of_labelled_set(site: Site, training: &[&Record]) -> Self {
        Self {
            places: site.into(),
            payloads: Payloads::GENERATED,
            locations: if super::is_log(training) {
                SHARES.live_locations
            } else {
                &[]
            },
            own: Some(OwnAttacks::of(training)),
        }
    }

    pub fn attack(&self, random: &mut Random) -> Option<Planted> {
        match &self.own {
            Some(own) if self.locations.is_empty() || !random.random_bool(SHARES.live_attack) => {
                self.in_own_field(own, random)
            }
            _ => self
                .pair(random)
                .map(|pair| Planted::new(&pair.attack(), &pair)),
        }
    }

    pub fn twin(&self, random: &mut Random) -> Option<Planted> {
        if self.locations.is_empty() {
            // A field that always reads alike, such as a session cookie, is one benign piece against
            // many planted attacks. Without its own value as a twin, its name would mean an attack.
            let point = self.places.own(random)?;
            return Some(Planted::in_field(&point, &point.usual));
        }
        let pair = self.pair(random)?;
        Some(Planted::new(&pair.twin(&self.payloads, random), &pair))
    }

    fn pair(&self, random: &mut Random) -> Option<Pair> {
        let &(location, _) = self
            .locations
            .choose_weighted(random, |&(_, weight)| weight)
            .ok()?;
        Pair::draw(self.places.any(location, random)?, &self.payloads, random)
    }

    /// Labelled attacks mostly come from a few tools, aim at a few fields and fill them.
    fn in_own_field(&self, own: &OwnAttacks, random: &mut Random) -> Option<Planted> {
        let point = self.places.own(random)?;
        let mut value = match own
            .draw(&point, random)
            .filter(|_| random.random_bool(SHARES.own_attack))
        {
            Some((value, _)) => value,
            None => {
                self.payloads
                    .attack(|fit| !matches!(fit, Fit::Path | Fit::Field), random)?
                    .value
            }
        };
        if random.random_bool(SHARES.padded_attack) {
            let [before, after] = [(); 2].map(|()| {
                let count = random.random_range(0..=MOST_PADDING);
                let values = (0..count).filter_map(|_| Some(self.places.own(random)?.usual));
                values.collect::<Vec<_>>().join(" ")
            });
            value = format!("{before} {value} {after}");
        }
        Some(Planted::in_field(&point, &value))
    }
}

impl Planted {
    fn in_field(point: &InjectionPoint, value: &str) -> Self {
        Self {
            parsed: point.with_value(value).parse(),
            is_in_path: false,
            is_marked: false,
        }
    }

    fn new(request: &Request, pair: &Pair) -> Self {
        Self {
            parsed: request.parse(),
            is_in_path: pair.point.location == Location::Path,
            is_marked: pair.point.is_marked,
        }
    }
}
