//! A sample of a site's places, each of which can be planted in without the request around it.

use std::collections::{BTreeMap, BTreeSet};

use rand::prelude::*;

use super::point::InjectionPoint;
use super::shares::SHARES;
use crate::dataset::synthetic::{Random, expand};
use crate::profile::{Route, SyntaxFields};
use crate::request::{Location, Parsed, Request};
use crate::text::clipped;

/// Enough to show a site's variety, and few enough to bound memory for a site of any size.
const MOST_PLACES: usize = 20_000;
/// Enough to show the variety of a field, with bounded memory for each.
const MOST_VALUES: usize = 32;
/// Two windows. A piece shows no more of what surrounds a planted value.
const LONGEST_VALUE: usize = 256;

/// A field's location and name, and whether it is a syntax field.
type Field = (Location, String, bool);

#[derive(Default)]
pub struct Site {
    /// Each with its method.
    paths: BTreeSet<(String, String)>,
    fields: BTreeMap<Field, (usize, BTreeSet<String>)>,
}

/// A site, ready to be drawn from.
pub struct Places {
    paths: Vec<(String, String)>,
    fields: Vec<(Field, Vec<String>)>,
    /// Numbers of fields, each as often as it should be drawn.
    by_location: BTreeMap<Location, Vec<usize>>,
    marked: Vec<usize>,
}

impl Site {
    pub fn add(&mut self, request: &Request, parsed: &Parsed, syntax_fields: &SyntaxFields) {
        if self.paths.len() < MOST_PLACES {
            self.paths
                .insert((request.method.clone(), request.path().into()));
        }
        let route = Route::of(parsed);
        for parameter in parsed
            .parameters
            .iter()
            .filter(|parameter| parameter.location != Location::Path)
        {
            let is_marked = syntax_fields.contains(route.field(parameter));
            let field = (parameter.location, parameter.name.clone(), is_marked);
            if self.fields.len() < MOST_PLACES || is_marked || self.fields.contains_key(&field) {
                let (uses, values) = self.fields.entry(field).or_default();
                *uses += 1;
                if values.len() < MOST_VALUES {
                    values.insert(clipped(&parameter.value, LONGEST_VALUE).into());
                }
            }
        }
    }
}

impl From<Site> for Places {
    fn from(site: Site) -> Self {
        let (mut fields, mut marked) = (Vec::new(), Vec::new());
        let mut by_location = BTreeMap::<_, Vec<_>>::new();
        for (number, (field, (uses, values))) in site.fields.into_iter().enumerate() {
            // By the root of its use, so that busy fields lead and rare ones still get a turn.
            by_location
                .entry(field.0)
                .or_default()
                .extend(std::iter::repeat_n(number, uses.isqrt()));
            marked.extend(field.2.then_some(number));
            fields.push((field, Vec::from_iter(values)));
        }
        Self {
            paths: Vec::from_iter(site.paths),
            fields,
            by_location,
            marked,
        }
    }
}

impl Places {
    /// A place of the site's or a made-up one, alone in its request.
    pub fn any(&self, location: Location, random: &mut Random) -> Option<InjectionPoint> {
        let is_own = random.random_bool(SHARES.own_place);
        if location == Location::Path {
            let own = self.paths.choose(random).filter(|_| is_own).cloned();
            let (method, path) =
                own.unwrap_or_else(|| (expand("«method»", random), expand("«page»", random)));
            let request = Request::new(method, path);
            let existing =
                InjectionPoint::existing(&request, &[location], random).filter(|_| random.random());
            return Some(
                existing.unwrap_or_else(|| InjectionPoint::made_up(request, location, random)),
            );
        }
        let marked = self
            .marked
            .choose(random)
            .filter(|_| random.random_bool(SHARES.syntax_field));
        let own = marked.or_else(|| self.by_location.get(&location)?.choose(random));
        match own.filter(|_| is_own) {
            Some(&number) => self.point(number, random),
            None => Some(InjectionPoint::made_up(
                Request::new("GET", "/"),
                location,
                random,
            )),
        }
    }

    /// One of the site's own fields.
    pub fn own(&self, random: &mut Random) -> Option<InjectionPoint> {
        let locations: Vec<_> = self.by_location.values().collect();
        let numbers = locations
            .choose_weighted(random, |numbers| numbers.len())
            .ok()?;
        self.point(*numbers.choose(random)?, random)
    }

    fn point(&self, number: usize, random: &mut Random) -> Option<InjectionPoint> {
        let ((location, name, is_marked), values) = &self.fields[number];
        let usual = values.choose(random)?.clone();
        let mut point =
            InjectionPoint::new(Request::new("GET", "/"), *location, name.clone(), usual);
        point.is_marked = *is_marked;
        Some(point)
    }
}
