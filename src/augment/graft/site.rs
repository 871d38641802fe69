//! Choosing the place where a value is planted.

use rand::prelude::*;

use super::host::{BLANK, another_visit, blank_of, with_blank};
use crate::dataset::synthetic::{Random, expand};
use crate::request::{Location, Request, Slot};

/// How often each part of a request is chosen.
const PLACES: [(Location, u32); 5] = [
    (Location::Query, 7),
    (Location::Body, 4),
    (Location::Path, 7),
    (Location::Header, 2),
    (Location::Cookie, 2),
];

/// A request with one place chosen.
pub struct Site {
    request: Request,
    slot: Slot,
    /// The text around the planted value.
    before: String,
    after: String,
    /// Whether the value becomes a field's name instead.
    as_name: bool,
    /// Whether its spaces become `+`, which scanners write in paths too, where it stays a `+`.
    has_pluses: bool,
}

impl Site {
    /// A parameter that the request has already.
    pub fn existing(host: &Request, random: &mut Random) -> Option<Self> {
        let slots = host.slots();
        let slot = slots.choose_weighted(random, |slot| match slot.location {
            Location::Query | Location::Body => 10,
            Location::Header | Location::Cookie => 1,
            Location::Path => 0,
        });
        Some(Self::at(host.clone(), slot.ok()?.clone()))
    }

    /// Any place, old or new, in the request as a browser or an API client might have sent it.
    pub fn anywhere(host: &Request, random: &mut Random) -> Option<Self> {
        let request = another_visit(host.clone(), random);
        let &(location, _) = PLACES.choose_weighted(random, |&(_, weight)| weight).ok()?;
        let old = request
            .slots()
            .into_iter()
            .filter(|slot| slot.location == location);
        let mut site = if let Some(slot) = old.choose(random).filter(|_| random.random()) {
            Self::at(request, slot)
        } else {
            let request = with_blank(request, location, random);
            let slot = blank_of(&request)?;
            Self::at(request, slot)
        };
        site.choose_context(random);
        Some(site)
    }

    fn at(request: Request, slot: Slot) -> Self {
        Self {
            request,
            slot,
            before: String::new(),
            after: String::new(),
            as_name: false,
            has_pluses: false,
        }
    }

    /// An attack is often added to what a field held, or hidden in longer text.
    fn choose_context(&mut self, random: &mut Random) {
        let is_new = self.slot.value == BLANK;
        self.has_pluses = self.slot.location == Location::Path && random.random();
        match (random.random_range(0..20), self.slot.location) {
            (0..=4, _) | (5..=9, Location::Path) if !is_new => {
                self.before.clone_from(&self.slot.value);
            }
            (0, Location::Query) => self.as_name = true,
            (_, Location::Path) => {}
            (1..=3, _) => self.before = expand("«plain»", random),
            (5, _) => self.before = expand("«sentence» ", random),
            (6, _) => {
                self.before = expand("«¦«sentence» »", random);
                self.after = expand(" «sentence»", random);
            }
            (7, _) => self.before = expand("https://«domain»«web-path»?«new-name»=", random),
            (8..=10, _) => {
                self.before = if random.random_ratio(2, 3) {
                    filler(random)
                } else {
                    String::new()
                };
                self.after = if self.before.is_empty() || random.random() {
                    filler(random)
                } else {
                    String::new()
                };
            }
            _ => {}
        }
    }

    pub fn slot(&self) -> &Slot {
        &self.slot
    }

    pub fn plant(&self, value: &str) -> Request {
        if self.as_name {
            let mut request = self.request.clone();
            // The blank is the last field of the query.
            request
                .url
                .truncate(request.url.rfind(['?', '&']).map_or(0, |at| at + 1));
            request
                .url
                .extend(url::form_urlencoded::byte_serialize(value.as_bytes()));
            request.url.push_str("=1");
            return request;
        }
        let value = value.replace(' ', if self.has_pluses { "+" } else { " " });
        let text = format!("{}{value}{}", self.before, self.after);
        self.request.with_value(&self.slot, &text)
    }

    /// The name under which a model reads the planted value, unless it is not read at all.
    pub fn changed_parameter(&self, planted: &Request) -> Option<String> {
        let old = self.request.parse().parameters;
        let mut new = planted.parse().parameters.into_iter();
        new.find(|parameter| !old.contains(parameter))
            .map(|parameter| parameter.name)
    }
}

/// Text of the kinds that are used to push an attack out of sight.
fn filler(random: &mut Random) -> String {
    const VARIED: [&str; 4] = ["«word» ", "«made-up» ", "«sentence» ", "«token:8»"];
    let template = match VARIED.get(random.random_range(0..6)) {
        Some(varied) => (*varied).to_owned(),
        None => expand("« ¦«letters:1»¦«letters:1» ¦«token:1»»", random),
    };
    let (mut text, length) = (String::new(), random.random_range(20..120));
    while text.len() < length {
        text += &expand(&template, random);
    }
    text
}
