//! One channel of WADBERT (sections 3.2 to 3.4), from text to its share of the verdict.

use anyhow::Result;

use super::hge::CharacterEmbedding;
use super::{ChannelConfig, Tokenizer};
use crate::nn::{Block, Encoder, Keep, Linear, Scope, Spans, SparseRows, Tape, Tensor};

pub struct WadbertChannel {
    tokenizer: Tokenizer,
    characters: Option<CharacterEmbedding>,
    encoder: Encoder,
    /// Parameter-level fusion: attention without positions, so order cannot matter.
    fusion: Option<Block>,
    /// This channel's columns of equation 7. A softmax of two classes is the sigmoid of the
    /// difference of their logits, so one output is enough, and the channels' outputs add up.
    classifier: Linear,
}

impl WadbertChannel {
    pub fn load(
        mut scope: Scope,
        config: &ChannelConfig,
        tokenizer: Tokenizer,
        fused: bool,
    ) -> Result<Self> {
        let width = config.encoder.width;
        let characters = config
            .characters
            .map(|size| CharacterEmbedding::load(scope.at("characters"), size, width));
        Ok(Self {
            characters: characters.transpose()?,
            encoder: Encoder::load(scope.at("encoder"), &config.encoder, tokenizer.size())?,
            fusion: fused
                .then(|| Block::load(scope.at("fusion"), &config.encoder))
                .transpose()?,
            classifier: Linear::load(scope.at("classifier"), width, 1)?,
            tokenizer,
        })
    }

    /// The hidden state of `[CLS]` for each text.
    pub fn encode(&self, tape: &mut Tape, texts: &[&str]) -> Result<Tensor> {
        let tokens: Vec<_> = texts
            .iter()
            .map(|text| self.tokenizer.encode(text))
            .collect::<Result<_>>()?;
        let characters = self
            .characters
            .as_ref()
            .map(|layer| layer.forward(tape, texts, &tokens))
            .transpose()?;
        let ids: Vec<u32> = tokens.iter().flatten().map(|token| token.id).collect();
        // The encoder adds the two embeddings: equation 5.
        self.encoder.forward(
            tape,
            &ids,
            &Spans::new(tokens.iter().map(Vec::len)),
            characters.as_ref(),
            Keep::First,
        )
    }

    /// A logit for each row of features.
    pub fn classify(&self, tape: &mut Tape, features: &Tensor) -> Result<Tensor> {
        self.classifier.forward(tape, features)
    }

    /// Fusion and mean pooling: a row of features for each set.
    pub fn pool(&self, tape: &mut Tape, features: &Tensor, sets: &Spans) -> Result<Tensor> {
        let fused = match &self.fusion {
            Some(fusion) => &fusion.forward(tape, features, sets, Keep::All)?,
            None => features,
        };
        let mut means = SparseRows::default();
        sets.iter().for_each(|set| means.push_mean(set));
        tape.mix(fused, means)
    }

    /// The attention degree of section 4.7 for each member, times the size of its set.
    pub fn attention(&self, features: &Tensor, sets: &Spans) -> Result<Vec<f32>> {
        match &self.fusion {
            Some(fusion) if sets.rows() > 0 => fusion.attention_received(features, sets),
            _ => Ok(vec![1.0; sets.rows()]),
        }
    }
}
