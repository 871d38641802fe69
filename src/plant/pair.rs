//! An attack and its harmless twin, in the same place and the same surroundings.

use rand::prelude::*;

use super::payloads::{Payload, Payloads};
use super::point::InjectionPoint;
use super::shares::{Context, Fit, SHARES};
use crate::dataset::synthetic::{Random, expand};
use crate::request::{Location, Request};
use crate::text::{clipped, tail};

/// The most bytes on each side of a value. More would only fill windows that do not show it.
const SURROUNDINGS: usize = 110;

pub struct Pair {
    pub point: InjectionPoint,
    pub payload: Payload,
    before: String,
    after: String,
    as_name: bool,
    /// Whether spaces become `+`, which scanners write in paths too, where it stays a `+`.
    has_pluses: bool,
}

impl Pair {
    pub fn draw(point: InjectionPoint, payloads: &Payloads, random: &mut Random) -> Option<Self> {
        let in_path = point.location == Location::Path;
        let in_form = matches!(point.location, Location::Query | Location::Body);
        let fits = |fit| match fit {
            Fit::Anywhere => true,
            Fit::Alone => !point.is_marked,
            Fit::AloneInField => !point.is_marked && !in_path,
            Fit::Path => in_path,
            Fit::Field => in_form && !point.is_marked,
        };
        let payload = payloads.attack(fits, random)?;
        let context = match payload.fit {
            _ if in_path => *[Context::None, Context::AfterUsualValue].choose(random)?,
            Fit::Anywhere if point.is_marked && random.random() => Context::WithinUsualValue,
            Fit::Anywhere => {
                SHARES
                    .contexts
                    .choose_weighted(random, |&(_, weight)| weight)
                    .ok()?
                    .0
            }
            _ => Context::None,
        };
        let (before, after) = surroundings(context, &point.usual, random);
        Some(Self {
            before: tail(&before, SURROUNDINGS).into(),
            after: clipped(&after, SURROUNDINGS).into(),
            as_name: in_form && matches!(context, Context::AsName),
            has_pluses: in_path && random.random(),
            point,
            payload,
        })
    }

    pub fn attack(&self) -> Request {
        self.with_value(&self.payload.value)
    }

    pub fn twin(&self, payloads: &Payloads, random: &mut Random) -> Request {
        let location = self.point.location;
        if matches!(location, Location::Header | Location::Cookie)
            && random.random_bool(SHARES.usual_twin)
        {
            return self.point.with_value(&self.point.usual);
        }
        self.with_value(&payloads.harmless(location, self.payload.fit, random))
    }

    fn with_value(&self, value: &str) -> Request {
        let host = || self.point.request.clone();
        if self.payload.fit == Fit::Field {
            return host().with_query(value);
        }
        if self.as_name {
            return host().with_field(Location::Query, value, "1");
        }
        let value = value.replace(' ', if self.has_pluses { "+" } else { " " });
        self.point
            .with_value(&format!("{}{value}{}", self.before, self.after))
    }
}

fn surroundings(context: Context, usual: &str, random: &mut Random) -> (String, String) {
    // Where a value would be put in: after a quote, a bracket or a space.
    let cut = |text: &str, random: &mut Random| {
        let ends = text
            .match_indices(['"', '\'', '(', '>', '=', ' ', '\n'])
            .map(|(at, _)| at + 1);
        let (before, after) = text.split_at(ends.choose(random).unwrap_or(text.len()));
        (before.into(), after.into())
    };
    match context {
        Context::None | Context::AsName => Default::default(),
        Context::AfterUsualValue => (usual.into(), String::new()),
        Context::WithinUsualValue => cut(usual, random),
        Context::WithinOtherText => cut(&expand("«harmless»", random), random),
        Context::Sentences => (
            expand("«¦«sentence» ¦«sentence» »", random),
            expand("«¦ «sentence»»", random),
        ),
        Context::Link => (
            expand("https://«domain»«web-path»?«new-name»=", random),
            String::new(),
        ),
        Context::Filler => (
            expand("«¦«filler»¦«filler»»", random),
            expand("«¦«filler»¦«filler»»", random),
        ),
    }
}
