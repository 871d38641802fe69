//! Scoring: the one path from requests to scores, for thresholds, gates and serving alike.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::cache::Features;
use super::network::{Batch, Network};
use super::prefilter::CLEARED;
use super::threshold::sigmoid;
use super::{Cache, Channel, Model, Piece, Pieces};
use crate::nn::{self, Spans, Tape, Tensor};
use crate::settings::Pooling;

/// How much is scored at once: enough to fill the device, and little enough to bound memory.
struct Portions {
    pieces: usize,
    bytes_of_text: usize,
}

const CPU: Portions = Portions {
    pieces: 1024,
    bytes_of_text: 2048,
};
const GPU: Portions = Portions {
    pieces: 16_384,
    bytes_of_text: 65_536,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Score {
    /// The log-odds of an attack, which stay apart where probabilities round to 1.
    pub logit: f32,
    pub probability: f32,
    /// Each part's share of the verdict: the URL's first, then the parameters' in their order.
    pub shares: Vec<f32>,
}

impl Model {
    /// Scores do not depend on the cache, on the order of parameters or on the other requests.
    pub fn score(&self, readings: &[&Pieces], cache: Option<&Cache>) -> Result<Vec<Score>> {
        let pieces = |reading: &&Pieces| {
            self.channels()
                .map(|channel| reading.pieces(channel).len())
                .sum()
        };
        self.in_portions(readings, pieces, self.portions().pieces, |readings| {
            self.score_portion(readings, cache)
        })
    }

    fn portions(&self) -> Portions {
        if self.device().is_cpu() { CPU } else { GPU }
    }

    /// Maps runs of `items` of about a given size, on all cores if the CPU does the work.
    fn in_portions<T: Sync, R: Send>(
        &self,
        items: &[T],
        size_of: impl Fn(&T) -> usize,
        limit: usize,
        work: impl Fn(&[T]) -> Result<Vec<R>> + Sync,
    ) -> Result<Vec<R>> {
        let mut size = 0;
        let portions: Vec<&[T]> = items
            .split_inclusive(|item| {
                size += size_of(item);
                let full = size >= limit;
                size = if full { 0 } else { size };
                full
            })
            .collect();
        let results: Result<Vec<Vec<R>>> = if portions.len() > 1 && self.device().is_cpu() {
            portions.into_par_iter().map(&work).collect()
        } else {
            portions.into_iter().map(work).collect()
        };
        Ok(results?.into_iter().flatten().collect())
    }

    fn score_portion(&self, readings: &[&Pieces], cache: Option<&Cache>) -> Result<Vec<Score>> {
        let mut channels = Vec::new();
        for (channel, network) in &self.networks {
            let batch = Batch::new(readings, *channel);
            let features = self.features(*channel, network, &batch.texts, cache)?;
            let rows = batch.members.iter().flat_map(|&member| &*features[member]);
            channels.push((rows.copied().collect::<Vec<f32>>(), batch.sets));
        }
        if self.config.pooling() == Pooling::Mean {
            return self.pool(readings, channels);
        }
        // A piece's one feature is its logit.
        check_finite(channels.iter().flat_map(|(logits, _)| logits))?;
        let score = |(request, reading): (usize, &&Pieces)| {
            let scored = self
                .channels()
                .zip(&channels)
                .flat_map(|(channel, (logits, sets))| {
                    reading
                        .pieces(channel)
                        .iter()
                        .zip(logits[sets.get(request)].iter().copied())
                });
            max_pooled(&scored.collect::<Vec<_>>(), reading.filtered_parts)
        };
        Ok(readings.iter().enumerate().map(score).collect())
    }

    /// From each channel's features, a row for each piece, to the scores under mean pooling.
    fn pool(&self, readings: &[&Pieces], channels: Vec<(Vec<f32>, Spans)>) -> Result<Vec<Score>> {
        let sets = self
            .channels()
            .zip(channels)
            .map(|(channel, (rows, sets))| {
                let shape = (sets.rows(), self.config.width_of(channel));
                Ok((nn::upload(rows, shape, self.device())?, sets))
            });
        let sets = sets.collect::<Result<Vec<_>>>()?;
        let scored = self.classify(&mut Tape::inference(), &sets)?;
        let logits: Vec<f32> = scored.logits.flatten_all()?.to_vec1()?;
        check_finite(&logits)?;
        let attention = self.attention(&sets)?;
        let score = |(request, reading): (usize, &&Pieces)| {
            let channels = self
                .channels()
                .zip(scored.rows(request))
                .map(|(channel, rows)| (reading.pieces(channel), &logits[rows]));
            let attention = attention
                .iter()
                .zip(&sets)
                .map(|(attention, (_, sets))| &attention[sets.get(request)]);
            mean_pooled(channels.zip(attention))
        };
        Ok(readings.iter().enumerate().map(score).collect())
    }

    fn features(
        &self,
        channel: Channel,
        network: &Network,
        texts: &[&str],
        cache: Option<&Cache>,
    ) -> Result<Vec<Features>> {
        let known: Vec<Option<Features>> =
            texts.iter().map(|text| cache?.get(channel, text)).collect();
        let new: Vec<&str> = texts
            .iter()
            .zip(&known)
            .filter(|(_, known)| known.is_none())
            .map(|(text, _)| *text)
            .collect();
        let encoded = self.in_portions(
            &new,
            |text| text.len() + 1,
            self.portions().bytes_of_text,
            |texts| {
                let encoded = network.encode(&mut Tape::inference(), texts, self.device())?;
                let values: Vec<f32> = encoded.flatten_all()?.to_vec1()?;
                Ok(values.chunks(encoded.dim(1)?).map(Features::from).collect())
            },
        )?;
        if let Some(cache) = cache {
            new.iter()
                .zip(&encoded)
                .for_each(|(text, features)| cache.insert(channel, text, features.clone()));
        }
        let mut encoded = encoded.into_iter();
        Ok(known
            .into_iter()
            .filter_map(|known| known.or_else(|| encoded.next()))
            .collect())
    }

    /// The attention that each piece of each channel receives, where pooling leaves no better measure.
    fn attention(&self, sets: &[(Tensor, Spans)]) -> Result<Vec<Vec<f32>>> {
        let channels =
            self.networks
                .iter()
                .zip(sets)
                .filter_map(|((_, network), (features, sets))| match network {
                    Network::Pooled(channel) => Some(channel.attention(features, sets)),
                    _ => None,
                });
        channels.collect()
    }
}

fn check_finite<'a>(logits: impl IntoIterator<Item = &'a f32>) -> Result<()> {
    ensure!(
        logits.into_iter().all(|logit| logit.is_finite()),
        "the model gave a score that is not a number"
    );
    Ok(())
}

/// A channel's pieces and its logits.
type ChannelLogits<'a> = (&'a [Piece], &'a [f32]);

/// Under max pooling each piece has a logit, and the parts share the verdict by their softmax.
fn max_pooled(scored: &[(&Piece, f32)], filtered_parts: usize) -> Score {
    let least = if filtered_parts > 0 {
        CLEARED
    } else {
        f32::NEG_INFINITY
    };
    let top = scored.iter().map(|&(_, logit)| logit).fold(least, f32::max);
    let weights = scored
        .iter()
        .map(|&(piece, logit)| (piece, (logit - top).exp()));
    Score::new(
        top,
        vec![(CLEARED - top).exp(); filtered_parts],
        weights,
        f32::max,
    )
}

/// Under mean pooling each channel has a logit. The channels share the verdict by their softmax,
/// and a channel's pieces by attention.
fn mean_pooled<'a>(channels: impl Iterator<Item = (ChannelLogits<'a>, &'a [f32])>) -> Score {
    let channels: Vec<_> = channels
        .map(|((pieces, logits), attention)| (pieces, logits[0], attention))
        .collect();
    let top = channels
        .iter()
        .filter(|channel| !channel.0.is_empty())
        .map(|channel| channel.1)
        .fold(f32::NEG_INFINITY, f32::max);
    let weights = channels.iter().flat_map(|&(pieces, logit, attention)| {
        // The floor keeps the order of a channel's pieces when the other channel's share rounds to 1.
        let share = (logit - top).max(-30.0).exp() / pieces.len() as f32;
        pieces
            .iter()
            .zip(attention)
            .map(move |(piece, attention)| (piece, share * attention))
    });
    Score::new(
        channels.iter().map(|channel| channel.1).sum(),
        Vec::new(),
        weights,
        |a, b| a + b,
    )
}

impl Score {
    pub fn heaviest_part(&self) -> usize {
        let parts = 0..self.shares.len();
        parts
            .max_by(|&a, &b| self.shares[a].total_cmp(&self.shares[b]))
            .unwrap_or_default()
    }

    /// Under max pooling, the logit of each part's strongest piece.
    pub fn logits_of_parts(&self) -> impl Iterator<Item = f32> {
        let top = self.shares.iter().copied().fold(0.0, f32::max);
        self.shares
            .iter()
            .map(move |share| self.logit + (share / top).ln())
    }

    fn new<'a>(
        logit: f32,
        mut shares: Vec<f32>,
        weights: impl Iterator<Item = (&'a Piece, f32)>,
        merge: fn(f32, f32) -> f32,
    ) -> Self {
        shares.resize(shares.len().max(1), 0.0);
        for (piece, weight) in weights {
            shares.resize(shares.len().max(piece.parts.end), 0.0);
            for share in &mut shares[piece.parts] {
                *share = merge(*share, weight);
            }
        }
        let total = shares.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        for share in &mut shares {
            *share /= total;
        }
        Self {
            logit,
            probability: sigmoid(logit),
            shares,
        }
    }
}
