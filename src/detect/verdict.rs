//! What a detector says of a request.

use serde::Serialize;

use crate::model::{Score, Threshold};
use crate::redact::masked_name;
use crate::request::{Location, Parsed, Skipped};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Verdict {
    pub malicious: bool,
    pub score: f32,
    /// The bundle's digest.
    pub model: String,
    /// Heaviest first. The path is among them only when it outweighs every parameter.
    pub parameters: Vec<ParameterWeight>,
    /// Why the request was not wholly judged, if it was not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The bytes of files that were passed over, which is no reason to block.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
    /// The heaviest part of the parsed request: 0 is the path, and `n + 1` is parameter `n`.
    #[serde(skip)]
    pub guilty_part: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ParameterWeight {
    #[serde(rename = "in")]
    pub location: Location,
    pub name: String,
    /// Its share of the verdict, from 0 to 1.
    pub weight: f32,
}

impl Verdict {
    /// It names only the guilty parameter, if there is one.
    pub(super) fn new(
        request: &Parsed,
        score: &Score,
        threshold: Threshold,
        model: String,
    ) -> Self {
        let (malicious, guilty_part) = (threshold.flags(score.logit), score.heaviest_part());
        let guilty = malicious.then(|| {
            let (location, name) = request
                .parameter_at(guilty_part)
                .map_or((Location::Path, "/"), |guilty| {
                    (guilty.location, &guilty.name)
                });
            ParameterWeight {
                location,
                name: masked_name(name).into(),
                weight: score.shares[guilty_part],
            }
        });
        Self {
            malicious,
            score: score.probability,
            model,
            parameters: Vec::from_iter(guilty),
            reason: request.unread.map(|unread| unread.to_string()),
            skipped: Vec::from_iter(request.skipped.iter().map(|file| Skipped {
                name: masked_name(&file.name).into(),
                bytes: file.bytes,
            })),
            guilty_part,
        }
    }

    pub(super) fn with_every_parameter(self, request: &Parsed, score: &Score) -> Self {
        let (path, shares) = (score.shares[0], &score.shares[1..]);
        let mut parameters: Vec<ParameterWeight> = Vec::with_capacity(shares.len() + 1);
        if shares.iter().all(|&share| share < path) {
            parameters.push(ParameterWeight {
                location: Location::Path,
                name: "/".into(),
                weight: path,
            });
        }
        let mut previous = None;
        for (parameter, &weight) in request.parameters.iter().zip(shares) {
            let field = (parameter.location, &parameter.name);
            let is_repeat = previous.replace(field) == Some(field);
            match parameters.last_mut() {
                // An array's items, or a value both wrapped and unwrapped.
                Some(last) if is_repeat => {
                    last.weight = (last.weight + weight).min(1.0);
                }
                _ => parameters.push(ParameterWeight {
                    location: parameter.location,
                    name: masked_name(&parameter.name).into(),
                    weight,
                }),
            }
        }
        parameters.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        Self { parameters, ..self }
    }
}
