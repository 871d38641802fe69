//! The place where a value is planted.

use rand::prelude::*;

use crate::dataset::synthetic::{Random, expand};
use crate::request::{Location, Request, Slot};

/// A request with one place chosen.
pub struct InjectionPoint {
    pub request: Request,
    pub location: Location,
    pub name: String,
    /// What the place holds, or might hold, in a benign request.
    pub usual: String,
    /// Whether the place is one of a site's syntax fields.
    pub is_marked: bool,
    /// Nothing for a place that the request does not have yet.
    slot: Option<Slot>,
}

impl InjectionPoint {
    pub fn new(request: Request, location: Location, name: String, usual: String) -> Self {
        Self {
            request,
            location,
            name,
            usual,
            is_marked: false,
            slot: None,
        }
    }

    /// One of the places that a request has in these locations.
    pub fn existing(
        request: &Request,
        locations: &[Location],
        random: &mut Random,
    ) -> Option<Self> {
        let slots = request.slots().into_iter();
        let slot = slots
            .filter(|slot| locations.contains(&slot.location))
            .choose(random)?;
        Some(Self {
            slot: Some(slot.clone()),
            ..Self::new(request.clone(), slot.location, slot.name, slot.value)
        })
    }

    /// A new place, such as any site might have.
    pub fn made_up(request: Request, location: Location, random: &mut Random) -> Self {
        let (template, separator) = match location {
            Location::Path => ("=«segment»", "="),
            Location::Query | Location::Body => ("«field»", "="),
            Location::Header => ("«any-header»", ": "),
            Location::Cookie => ("««cookie-name»¦«word»»=«cookie-value»", "="),
        };
        let field = expand(template, random);
        let (name, usual) = field.split_once(separator).unwrap_or_default();
        Self::new(request, location, name.into(), usual.into())
    }

    pub fn with_value(&self, value: &str) -> Request {
        match &self.slot {
            Some(slot) => self.request.with_value(slot, value),
            None => self
                .request
                .clone()
                .with_field(self.location, &self.name, value),
        }
    }
}
