//! The character side of WADBERT's Hybrid Granularity Embedding (section 3.1).

use anyhow::{Result, ensure};

use super::Token;
use crate::nn::{BiGru, Linear, Scope, Spans, SparseRows, Tape, Tensor};

const ASCII: u32 = 128;

pub struct CharacterEmbedding {
    gru: BiGru,
    projection: Linear,
    characters: u32,
    width: usize,
}

impl CharacterEmbedding {
    pub fn load(mut scope: Scope, characters: usize, width: usize) -> Result<Self> {
        ensure!(
            characters > ASCII as usize,
            "the character vocabulary must go beyond ASCII"
        );
        Ok(Self {
            gru: BiGru::load(scope.at("gru"), characters, width, width / 2)?,
            projection: Linear::load(scope.at("projection"), width, width)?,
            characters: characters as u32,
            width,
        })
    }

    /// `E_char` of equation 5: a row for each token of each text.
    pub fn forward(
        &self,
        tape: &mut Tape,
        texts: &[&str],
        tokens: &[Vec<Token>],
    ) -> Result<Tensor> {
        let symbols = texts
            .iter()
            .flat_map(|text| text.chars())
            .map(|symbol| self.id(symbol))
            .collect();
        let spans = Spans::new(texts.iter().map(|text| text.chars().count()));
        // Equations 1 and 2.
        let states = self.gru.forward(tape, symbols, &spans)?;

        let (forward, backward) = (
            |position: usize| 2 * position,
            |position: usize| 2 * position + 1,
        );
        let mut differences = SparseRows::default();
        for (text, tokens) in spans.iter().zip(tokens) {
            // The paper leaves open what [CLS] covers. With the whole text, it gets the GRU's final states.
            let covered = tokens.iter().skip(1).map(|token| token.characters.clone());
            for characters in std::iter::once(0..text.len()).chain(covered) {
                if characters.is_empty() {
                    differences.push([]);
                    differences.push([]);
                    continue;
                }
                let (first, last) = (
                    text.start + characters.start,
                    text.start + characters.end - 1,
                );
                // Equation 3.
                let before = (first > text.start).then(|| (forward(first - 1), -1.0));
                differences.push([(forward(last), 1.0)].into_iter().chain(before));
                // Equation 4.
                let after = (last + 1 < text.end).then(|| (backward(last + 1), -1.0));
                differences.push([(backward(first), 1.0)].into_iter().chain(after));
            }
        }
        let differences = tape.mix(&states, differences)?;
        let concatenated = tape.reshape(&differences, self.width)?;
        self.projection.forward(tape, &concatenated)
    }

    /// ASCII characters have an entry each, and all others share the rest.
    fn id(&self, symbol: char) -> u32 {
        let code = u32::from(symbol);
        if code < ASCII {
            code
        } else {
            ASCII + code % (self.characters - ASCII)
        }
    }
}
