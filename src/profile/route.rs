//! Recognising the same field in the requests for one kind of page.
//!
//! Bundles store these digests, so the functions must not change.

use crate::request::{Location, Parameter, Parsed, digest, starred};

/// Digests of a path in which every segment with a digit reads alike: of all of it, and of all but
/// its last segment, which is often a title.
#[derive(Clone, Copy)]
pub struct Route([u64; 2]);

/// A field on its own route, and on any route that differs only in the last segment.
pub type FieldKeys = [u64; 2];

impl Route {
    pub fn of(request: &Parsed) -> Self {
        let segments = request
            .url
            .split('/')
            .skip(1)
            .filter(|segment| !segment.is_empty());
        let folded: Vec<&str> = segments.map(starred).collect();
        let parent = &folded[..folded.len().saturating_sub(1)];
        Self([
            digest(folded.iter().copied()),
            !digest(parent.iter().copied()),
        ])
    }

    pub fn key(self) -> u64 {
        self.0[0]
    }

    /// Headers and cookies go to every route, so theirs does not count.
    pub fn field(self, parameter: &Parameter) -> FieldKeys {
        let name = digest([parameter.name.as_str()]);
        match parameter.location {
            Location::Header => [name ^ 1; 2],
            Location::Cookie => [name ^ 2; 2],
            Location::Path | Location::Query | Location::Body => {
                self.0.map(|route| route.rotate_left(1) ^ name)
            }
        }
    }
}
