//! Narrowing down which part of an attack is to blame.
//!
//! A label covers the whole request. Among fifteen fields, a model needs many examples to notice
//! that one has a digit too few, and far fewer if it is told that only that field looks new.

use anyhow::Result;
use foldhash::HashSet;
use rayon::prelude::*;

use super::Example;
use crate::model::Tokenizer;

const VOCABULARY: usize = 4000;

/// Gives each attack that names no culprit the parts in which two neighbouring words have shapes
/// that the field never has in benign requests.
pub fn narrow(examples: &mut [Example]) -> Result<()> {
    let is_unexplained =
        |example: &Example| example.record.is_malicious() && example.culprits.is_empty();
    if !examples.iter().any(is_unexplained) {
        return Ok(());
    }
    let benign = examples
        .iter()
        .filter(|example| !example.record.is_malicious());
    let texts: Vec<&str> = benign
        .flat_map(|example| example.reading.all_pieces())
        .map(|piece| piece.text.as_str())
        .collect();
    let tokenizer = Tokenizer::learn_shapes(&texts, VOCABULARY)?;
    let pairs = |text: &str| -> Result<Vec<[u32; 3]>> {
        let ids = tokenizer.ids(text)?;
        Ok(ids
            .array_windows()
            .map(|&[first, second]| [ids[1], first, second])
            .collect())
    };
    let mut known = HashSet::default();
    for text in HashSet::from_iter(texts) {
        known.extend(pairs(text)?);
    }
    let unexplained = examples
        .par_iter_mut()
        .filter(|example| is_unexplained(example));
    unexplained.try_for_each(|example| {
        let mut culprits = Vec::new();
        for piece in example.reading.all_pieces() {
            if pairs(&piece.text)?.iter().any(|pair| !known.contains(pair)) {
                culprits.extend(piece.parts);
            }
        }
        example.culprits = culprits;
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dataset::{Label, Record};
    use crate::model::Layout;
    use crate::request::Request;

    #[test]
    fn only_the_field_with_a_new_shape_is_blamed() {
        let record = |name: &str, code: u32, label| {
            Record::labelled(
                Request::new("GET", format!("/form?name={name}&code={code}")),
                label,
            )
        };
        let names = ["Ann", "Bo", "Cy", "Di", "Eve", "Flo"];
        let mut records: Vec<Record> = names
            .into_iter()
            .zip(10_000..)
            .map(|(name, code)| record(name, code, Label::Benign))
            .collect();
        records.extend(
            [("Gus", 1234), ("G'us", 54_321), ("Gus", 54_321)]
                .map(|(name, code)| record(name, code, Label::Malicious)),
        );
        let mut examples: Vec<Example> = records
            .iter()
            .map(|record| Example::new(record, Layout::Set))
            .collect();
        narrow(&mut examples).unwrap();
        let blamed: Vec<&[usize]> = examples[names.len()..]
            .iter()
            .map(|example| &example.culprits[..])
            .collect();
        assert_eq!(blamed, [&[2][..], &[1], &[]]);
    }
}
