//! Draws each epoch's examples: a site's own pieces, and attacks and twins that are planted anew.
//!
//! This is hard-example mining. Before an epoch the model scores more candidates than it will learn
//! from, and those that it gets wrong are the likeliest to be drawn. An example is a function of
//! its number and the seed, so an epoch is a list of numbers, which a checkpoint can hold.

use std::borrow::Cow;

use anyhow::Result;
use rand::prelude::*;
use rayon::prelude::*;

use super::Objective;
use super::plan::{MOST_ROWS, Plan};
use super::pools::Pools;
use super::supervised::{self, Target};
use crate::dataset::Record;
use crate::model::{Channel, Metrics, Model, Pieces, Reader, Score, Threshold};
use crate::nn::{self, Random, SoftmaxTarget, Tape, Tensor};
use crate::plant::{Planter, Scrambler};

/// Planted candidates for each one that is drawn. Scoring one costs about a third of learning it.
const CANDIDATES: usize = 3;
/// The most of a site's benign pieces that are scored for an epoch, beside those last drawn.
const MOST_SCORED: usize = 50_000;
/// How often one of the site's own examples can be drawn for an epoch.
const MOST_COPIES: usize = 4;
/// The weight of an example that the model gets right, where one that it gets wrong has 1.
const EASY: f32 = 0.02;
/// A piece that many requests share weighs up to this much more.
const MOST_FOR_REPEATS: usize = 8;
/// The most windows of a long twin that are shown.
const TWIN_PIECES: usize = 3;

/// A case is learned until its logit is this far on the right side of the lowest threshold.
const CASE_MARGIN: f32 = 3.0;
/// How often a piece of a case that is judged wrongly is shown in an epoch, and the most of an
/// epoch that such pieces make up.
const CASE_COPIES: usize = 12;
const CASES_ONE_IN: usize = 4;

/// Where an example comes from. Its number is its index there, times four, plus this.
#[derive(Clone, Copy, PartialEq)]
enum Pool {
    Benign,
    Attacks,
    PlantedTwins,
    PlantedAttacks,
}

const POOLS: [Pool; 4] = [
    Pool::Benign,
    Pool::Attacks,
    Pool::PlantedTwins,
    Pool::PlantedAttacks,
];

impl Pool {
    fn of(number: usize) -> (Self, usize) {
        (POOLS[number % POOLS.len()], number / POOLS.len())
    }

    fn number(self, index: usize) -> usize {
        index * POOLS.len() + self as usize
    }

    fn target(self) -> f32 {
        f32::from(matches!(self, Self::Attacks | Self::PlantedAttacks))
    }
}

pub struct Sampler<'a> {
    model: &'a Model,
    pools: &'a Pools,
    planter: &'a Planter,
    scrambler: Scrambler,
    scrambles_attacks: bool,
    floor: Threshold,
    /// The examples of each pool in an epoch.
    quotas: [usize; 4],
    validation: &'a [&'a Record],
    seed: u32,
}

impl<'a> Sampler<'a> {
    pub fn new(
        model: &'a Model,
        pools: &'a Pools,
        planter: &'a Planter,
        plan: &Plan,
        validation: &'a [&'a Record],
        seed: u32,
    ) -> Self {
        let rows =
            (2 * (pools.benign.len() + pools.attacks.len())).clamp(plan.fewest_rows, MOST_ROWS);
        let [benign, attacks, twins, generated] =
            plan.shares.map(|share| (share * rows as f32) as usize);
        let labelled = attacks.min(MOST_COPIES * pools.attacks.len());
        let texts = pools.benign.iter().map(|(piece, count)| (piece, *count));
        let texts = texts.chain(pools.attacks.iter().map(|attack| (attack, 1)));
        let texts = texts.flat_map(|(reading, count)| {
            reading
                .all_pieces()
                .map(move |piece| (piece.text.as_str(), count))
        });
        Self {
            model,
            pools,
            planter,
            scrambler: Scrambler::new(texts),
            scrambles_attacks: plan.scrambles_attacks,
            floor: plan.floor,
            quotas: [
                benign.min(MOST_COPIES * pools.benign.len()),
                labelled,
                twins,
                generated + (attacks - labelled).min(generated),
            ],
            validation,
            seed,
        }
    }

    fn example(&self, number: usize) -> Cow<'a, Pieces> {
        match Pool::of(number) {
            (Pool::Benign, index) => Cow::Borrowed(&self.pools.benign[index].0),
            (Pool::Attacks, index) => Cow::Borrowed(&self.pools.attacks[index]),
            _ => Cow::Owned(planted(self.planter, &self.model.reader, self.seed, number)),
        }
    }

    /// The examples of a pool that are scored for this epoch.
    fn candidates(
        &self,
        pool: Pool,
        epoch: usize,
        previous: &[usize],
        random: &mut Random,
    ) -> Vec<usize> {
        let quota = self.quotas[pool as usize];
        let size = match pool {
            Pool::Benign => self.pools.benign.len(),
            Pool::Attacks => self.pools.attacks.len(),
            Pool::PlantedTwins | Pool::PlantedAttacks => {
                let count = CANDIDATES * quota;
                return (epoch * count..(epoch + 1) * count)
                    .map(|index| pool.number(index))
                    .collect();
            }
        };
        let sample = rand::seq::index::sample(random, size, size.min(MOST_SCORED));
        let mut numbers: Vec<_> = sample.into_iter().map(|index| pool.number(index)).collect();
        numbers.extend(
            previous
                .iter()
                .filter(|&&number| Pool::of(number).0 == pool),
        );
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }

    fn mine(&self, pool: Pool, candidates: &[usize], random: &mut Random) -> Result<Vec<usize>> {
        let examples: Vec<_> = candidates
            .par_iter()
            .map(|&number| self.example(number))
            .collect();
        let scores = self
            .model
            .score(&examples.iter().map(Cow::as_ref).collect::<Vec<_>>(), None)?;
        let weight = |candidate: usize| {
            let repeats = match Pool::of(candidates[candidate]) {
                (Pool::Benign, index) => self.pools.benign[index].1.isqrt().min(MOST_FOR_REPEATS),
                _ => 1,
            };
            (pool.target() - scores[candidate].probability).abs() + EASY * repeats as f32
        };
        let copies = if matches!(pool, Pool::Benign | Pool::Attacks) {
            MOST_COPIES
        } else {
            1
        };
        let (tickets, quota) = (copies * candidates.len(), self.quotas[pool as usize]);
        let drawn = rand::seq::index::sample_weighted(
            random,
            tickets,
            |ticket| weight(ticket / copies),
            quota,
        )?;
        Ok(drawn
            .into_iter()
            .map(|ticket| candidates[ticket / copies])
            .collect())
    }
}

impl Sampler<'_> {
    /// The examples from cases that are not yet right by `margin`, the most wrong first.
    pub fn unlearned_cases(&self, margin: f32) -> Result<Vec<usize>> {
        let benign = self
            .pools
            .benign_cases
            .iter()
            .map(|&index| Pool::Benign.number(index));
        let attacks = self
            .pools
            .attack_cases
            .iter()
            .map(|&index| Pool::Attacks.number(index));
        let numbers: Vec<_> = benign.chain(attacks).collect();
        let examples: Vec<_> = numbers.iter().map(|&number| self.example(number)).collect();
        let scores = self
            .model
            .score(&examples.iter().map(Cow::as_ref).collect::<Vec<_>>(), None)?;
        let lead = |(&number, score): (&usize, &Score)| {
            let side = 2.0 * Pool::of(number).0.target() - 1.0;
            (side * (score.logit - self.floor.0), number)
        };
        let mut leads: Vec<_> = numbers
            .iter()
            .zip(&scores)
            .map(lead)
            .filter(|&(lead, _)| lead < margin)
            .collect();
        leads.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(leads.into_iter().map(|(_, number)| number).collect())
    }
}

impl Objective for Sampler<'_> {
    fn rows(&self) -> usize {
        self.quotas.iter().sum()
    }

    fn draw_epoch(
        &self,
        epoch: usize,
        previous: &[usize],
        random: &mut Random,
    ) -> Result<Option<Vec<usize>>> {
        let mut rows = Vec::with_capacity(self.rows());
        for pool in POOLS
            .into_iter()
            .filter(|&pool| self.quotas[pool as usize] > 0)
        {
            let candidates = self.candidates(pool, epoch, previous, random);
            rows.extend(self.mine(pool, &candidates, random)?);
        }
        let unlearned = self.unlearned_cases(CASE_MARGIN)?;
        let count = (CASE_COPIES * unlearned.len()).min(rows.len() / CASES_ONE_IN);
        let places = rand::seq::index::sample(random, rows.len(), count);
        for (place, &case) in places.into_iter().zip(unlearned.iter().cycle()) {
            rows[place] = case;
        }
        Ok(Some(rows))
    }

    fn losses(
        &self,
        tape: &mut Tape,
        rows: &[usize],
        random: &mut Random,
    ) -> Result<(Tensor, Vec<SoftmaxTarget>)> {
        let mut examples: Vec<_> = rows
            .par_iter()
            .map(|&number| self.example(number))
            .collect();
        let pools = || rows.iter().map(|&number| Pool::of(number).0);
        for (example, pool) in examples.iter_mut().zip(pools()) {
            if pool == Pool::Benign || (pool == Pool::Attacks && self.scrambles_attacks) {
                *example =
                    Cow::Owned(example.map(|piece| self.scrambler.scramble(&piece.text, random)));
            }
        }
        let targets = examples.iter().zip(pools()).map(|(reading, pool)| Target {
            reading,
            probability: pool.target(),
            attack_parts: &[],
        });
        supervised::losses(self.model, tape, &targets.collect::<Vec<_>>())
    }

    fn validate(&self) -> Result<Option<Metrics>> {
        supervised::validate(self.model, self.validation).map(Some)
    }
}

/// The pieces of `count` planted attacks and as many twins.
pub fn planted_pairs(planter: &Planter, reader: &Reader, seed: u32, count: usize) -> Vec<Pieces> {
    let numbers = (0..count).into_par_iter().flat_map_iter(|index| {
        [Pool::PlantedTwins, Pool::PlantedAttacks].map(|pool| pool.number(index))
    });
    numbers
        .map(|number| planted(planter, reader, seed, number))
        .collect()
}

fn planted(planter: &Planter, reader: &Reader, seed: u32, number: usize) -> Pieces {
    let (pool, index) = Pool::of(number);
    plant(planter, reader, seed, index, pool == Pool::PlantedAttacks)
}

/// It has no pieces if nothing could be planted. An attack and a twin of one index share their place.
pub fn plant(
    planter: &Planter,
    reader: &Reader,
    seed: u32,
    index: usize,
    is_attack: bool,
) -> Pieces {
    // Apart from the streams of a run, whose top bits are its phase.
    let random = &mut nn::random(seed, !(index as u64));
    let drawn = if is_attack {
        planter.attack(random)
    } else {
        planter.twin(random)
    };
    drawn.map_or_default(|example| {
        let reading = reader.read_marking(&example.parsed, |_| example.is_marked);
        let pieces = reading
            .in_channels()
            .filter(|&(channel, _)| example.is_in_path || channel == Channel::Payload);
        let pieces = pieces.map(|(channel, piece)| (channel, piece.text.clone()));
        if is_attack {
            Pieces::of_texts(pieces)
        } else {
            Pieces::of_texts(pieces.sample(random, TWIN_PIECES))
        }
    })
}
