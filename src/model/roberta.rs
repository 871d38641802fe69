//! GIAAD's two uses of `RoBERTa`: a masked language model, and a classifier of whole sequences.

use anyhow::Result;

use super::{Sequences, Special};
use crate::nn::{
    self, Encoder, EncoderConfig, Keep, Linear, Norm, Scope, Spans, SparseRows, Tape, Tensor,
};

pub struct LanguageModel {
    encoder: Encoder,
    dense: Linear,
    norm: Norm,
    decoder: Linear,
}

impl LanguageModel {
    pub fn load(mut scope: Scope, config: &EncoderConfig, vocabulary: usize) -> Result<Self> {
        Ok(Self {
            encoder: Encoder::load(scope.at("encoder"), config, vocabulary)?,
            dense: Linear::load(scope.at("head.dense"), config.width, config.width)?.with_gelu(),
            norm: Norm::load(scope.at("head.norm"), config.width, config.epsilon)?,
            decoder: Linear::load(scope.at("head.decoder"), config.width, vocabulary)?,
        })
    }

    /// The last hidden state of every token.
    pub fn embed(&self, input: &Sequences) -> Result<Tensor> {
        self.encoder.forward(
            &mut Tape::inference(),
            &input.ids,
            &input.spans,
            None,
            Keep::All,
        )
    }

    /// Logits over the vocabulary at the given positions of each sequence.
    pub fn predict(
        &self,
        tape: &mut Tape,
        input: &Sequences,
        positions: &[Vec<usize>],
    ) -> Result<Tensor> {
        let rows = input
            .spans
            .iter()
            .zip(positions)
            .flat_map(|(span, positions)| positions.iter().map(move |at| span.start + at));
        let keep = Keep::Rows(
            SparseRows::pick(rows),
            Spans::new(positions.iter().map(Vec::len)),
        );
        let hidden = self
            .encoder
            .forward(tape, &input.ids, &input.spans, None, keep)?;
        let hidden = self.dense.forward(tape, &hidden)?;
        let hidden = self.norm.forward(tape, &hidden)?;
        self.decoder.forward(tape, &hidden)
    }

    /// For each sequence, the negative log-likelihood of its least likely token when that is masked.
    pub fn surprise(&self, sequences: &[Vec<u32>], special: Special) -> Result<Vec<f32>> {
        // Every third token is masked at once, so three passes do for any length.
        const STRIDE: usize = 3;
        let (mut masked, mut positions, mut owners, mut hidden) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (owner, sequence) in sequences.iter().enumerate() {
            for first in 1..(sequence.len() - 1).min(STRIDE + 1) {
                let chosen: Vec<usize> = (first..sequence.len() - 1).step_by(STRIDE).collect();
                let mut copy = sequence.clone();
                for &position in &chosen {
                    hidden.push(std::mem::replace(&mut copy[position], special.mask));
                    owners.push(owner);
                }
                masked.push(copy);
                positions.push(chosen);
            }
        }
        let mut surprises = vec![0.0_f32; sequences.len()];
        if hidden.is_empty() {
            return Ok(surprises);
        }
        let logits = self.predict(&mut Tape::inference(), &Sequences::new(&masked), &positions)?;
        let (vocabulary, logits) = (logits.dim(1)?, logits.flatten_all()?.to_vec1::<f32>()?);
        for ((owner, id), logits) in owners
            .into_iter()
            .zip(hidden)
            .zip(logits.chunks(vocabulary))
        {
            surprises[owner] = surprises[owner].max(nn::log_sum_exp(logits) - logits[id as usize]);
        }
        Ok(surprises)
    }
}

/// One logit for each sequence, from its first token: the second class's logit less the first's.
pub struct Classifier {
    encoder: Encoder,
    output: Linear,
}

impl Classifier {
    pub fn load(mut scope: Scope, config: &EncoderConfig, vocabulary: usize) -> Result<Self> {
        Ok(Self {
            encoder: Encoder::load(scope.at("encoder"), config, vocabulary)?,
            output: Linear::load(scope.at("classifier"), config.width, 1)?,
        })
    }

    pub fn forward(&self, tape: &mut Tape, input: &Sequences) -> Result<Tensor> {
        let first = self
            .encoder
            .forward(tape, &input.ids, &input.spans, None, Keep::First)?;
        self.output.forward(tape, &first)
    }
}
