//! Probes and attacks in traffic that is said to be benign.
//!
//! Any public site's log has them, and a model must not learn them as normal. But it must learn
//! the site's odd requests, so one is set aside only on more than a model's doubt:
//!
//! | The site answered | Set aside if |
//! |---|---|
//! | well, with 403, or the log does not say | a pattern matches or the general model is sure, and that is not usual for the field |
//! | with another error | the same, where the model need only flag it |
//! | that there is no such page | also if it never answered on that route, unless that is a style, a script or an image |
//!
//! A 403 is no evidence, since it may be Parapet's own mistake.

mod usage;

use anyhow::Result;
use rayon::prelude::*;

use self::usage::{Part, Usage};
use super::Record;
use crate::model::{Bundle, Cache, Prepared, Score, builtin};
use crate::nn::Device;
use crate::profile::{Route, signs_in};

/// How many logits above its threshold the general model is sure.
const SURE: f32 = 3.0;
/// Holds a site's recurring values, and little beside the sample's own memory.
const CACHE_BYTES: usize = 16 << 20;
/// Pages link to these, and browsers ask for some unbidden.
const ASSETS: [&str; 16] = [
    "css",
    "js",
    "map",
    "png",
    "jpg",
    "jpeg",
    "gif",
    "svg",
    "webp",
    "avif",
    "ico",
    "woff",
    "woff2",
    "ttf",
    "txt",
    "webmanifest",
];

pub struct SuspectFilter {
    general: Bundle,
    cache: Cache,
    usage: Usage,
}

/// Why a request may be an attack. That is settled once all the traffic has been seen.
pub struct Doubt {
    parts: Vec<Part>,
    has_sign_in_path: bool,
    missing_route: Option<u64>,
}

impl SuspectFilter {
    pub fn new() -> Result<Self> {
        Ok(Self {
            general: Bundle::from_files(&builtin().files, &Device::Cpu)?,
            cache: Cache::new(CACHE_BYTES),
            usage: Usage::default(),
        })
    }

    /// Notes what the site answered well, and returns any doubt about each request.
    pub fn examine(&mut self, records: &[&Record]) -> Result<Vec<Option<Doubt>>> {
        let Bundle {
            model, threshold, ..
        } = &self.general;
        let prepare = |record: &&Record| Prepared::new(record.request.parse(), &model.reader);
        let prepared: Vec<_> = records.par_iter().map(prepare).collect();
        let readings: Vec<_> = prepared.iter().map(|request| &request.reading).collect();
        let scores = model.score(&readings, Some(&self.cache))?;
        let is_refused = |record: &Record| {
            record
                .status
                .is_some_and(|status| status >= 400 && status != 403)
        };
        let parts =
            (records, &prepared, &scores)
                .into_par_iter()
                .map(|(record, request, score)| {
                    parts(
                        request,
                        score,
                        threshold.0 + if is_refused(record) { 0.0 } else { SURE },
                    )
                });
        let parts: Vec<_> = parts.collect();

        let examined = records.iter().zip(&prepared).zip(parts);
        let doubts = examined.map(|((record, request), mut parts)| {
            let route = Route::of(&request.parsed).key();
            if !is_refused(record) {
                self.usage.add(route, &parts);
            }
            let has_sign_in_path = parts[0].signs != 0;
            let extension = request.parsed.url.rsplit('.').next().unwrap_or_default();
            let is_missing =
                matches!(record.status, Some(404 | 444)) && !ASSETS.contains(&extension);
            parts.retain(|part| part.signs != 0 || part.is_flagged);
            (is_missing || !parts.is_empty()).then_some(Doubt {
                parts,
                has_sign_in_path,
                missing_route: is_missing.then_some(route),
            })
        });
        Ok(doubts.collect())
    }

    /// A site that answers every path with its front page does not make `/.env` usual.
    pub fn is_suspect(&self, doubt: &Doubt) -> bool {
        doubt.has_sign_in_path
            || doubt
                .missing_route
                .is_some_and(|route| !self.usage.has_answered(route))
            || doubt.parts.iter().any(|part| !self.usage.is_usual(part))
    }
}

/// The path, then each parameter.
fn parts(request: &Prepared, score: &Score, flagged_from: f32) -> Vec<Part> {
    let (parsed, route) = (&request.parsed, Route::of(&request.parsed));
    let has_syntax = |text: &str| {
        text.contains(|symbol: char| symbol.is_ascii_punctuation() && !"-_.@".contains(symbol))
            || text.matches(' ').count() > 2
    };
    let path = ([route.key(); 2], signs_in(&parsed.url), true);
    let parameters = parsed.parameters.iter().map(|parameter| {
        let signs = signs_in(&parameter.name) | signs_in(&parameter.value);
        (
            route.field(parameter),
            signs,
            has_syntax(&parameter.value) || has_syntax(&parameter.name),
        )
    });
    let logits = score.logits_of_parts().chain(std::iter::repeat(f32::MIN));
    let parts = std::iter::once(path).chain(parameters).zip(logits);
    parts
        .map(|((field, signs, has_syntax), logit)| Part {
            field,
            signs,
            is_flagged: logit >= flagged_from,
            has_syntax,
        })
        .collect()
}
