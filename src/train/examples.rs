//! Whole requests in the form that training reads.

use anyhow::Result;
use foldhash::HashMap;
use rayon::prelude::*;

use crate::dataset::Record;
use crate::model::{Bundle, Layout, Pieces, sigmoid};
use crate::plant;
use crate::profile::Profile;

/// Enough for the usual label of a request to outweigh a stray one. More would only cost time.
const MOST_REPEATS: usize = 4;

pub struct Example<'a> {
    pub record: &'a Record,
    pub reading: Pieces,
    /// The probability of an attack that the model should give.
    pub target: f32,
    /// The parts that are known or thought to hold the attack, numbered as in a piece.
    pub attack_parts: Vec<usize>,
}

impl<'a> Example<'a> {
    pub fn new(record: &'a Record, layout: Layout) -> Self {
        Self {
            record,
            attack_parts: Vec::new(),
            reading: Pieces::new(&record.request.parse(), layout),
            target: f32::from(record.is_malicious()),
        }
    }
}

pub fn all<'a>(records: &[&'a Record], layout: Layout) -> Vec<Example<'a>> {
    records
        .par_iter()
        .map(|record| Example::new(record, layout))
        .collect()
}

/// Leaves out the later repeats of what a model reads as the same request.
pub fn with_few_repeats<'a>(records: &[&'a Record], layout: Layout) -> Vec<Example<'a>> {
    let examples = all(records, layout);
    let mut counts = HashMap::default();
    let is_kept = examples.iter().map(|example| {
        let count = counts
            .entry((&example.reading, example.record.label))
            .or_insert(0);
        *count += 1;
        *count <= MOST_REPEATS
    });
    let is_kept: Vec<bool> = is_kept.collect();
    examples
        .into_iter()
        .zip(is_kept)
        .filter_map(|(example, is_kept)| is_kept.then_some(example))
        .collect()
}

/// Gives each attack the parts that are to blame for it.
pub fn localise(examples: &mut [Example], normal: &Profile) {
    let attacks = examples
        .par_iter_mut()
        .filter(|example| example.record.is_malicious());
    attacks.for_each(|example| {
        example.attack_parts =
            plant::attack_parts(example.record, &example.record.request.parse(), normal);
    });
}

/// Moves each target halfway to the teacher's score, with its threshold as an even chance.
pub fn distil(teacher: &Bundle, examples: &mut [Example]) -> Result<()> {
    let records: Vec<_> = examples.iter().map(|example| example.record).collect();
    let mut targets = examples.iter_mut().map(|example| &mut example.target);
    crate::eval::for_each_score(&teacher.model, &records, |_, _, score| {
        if let Some(target) = targets.next() {
            *target = target.midpoint(sigmoid(score.logit - teacher.threshold.0));
        }
        Ok(())
    })
}
