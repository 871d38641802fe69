//! The Transformer encoder of BERT and `RoBERTa`, over packed sequences.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::absorbed::AbsorbedAttention;
use super::kernels::Attention;
use super::{Init, Linear, Norm, Scope, Spans, SparseRows, Tape, Tensor, kernels_of};

/// Absorbed weights grow with the width and the heads, and in a wide model the last layer is one of many.
const WIDEST_ABSORBED: usize = 128;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EncoderConfig {
    pub width: usize,
    pub layers: usize,
    pub heads: usize,
    pub feed_forward: usize,
    pub positions: usize,
    pub epsilon: f32,
}

/// Which rows of the last layer the caller needs. Only those are computed there.
pub enum Keep {
    /// The first token of each sequence.
    First,
    /// These rows, in order, with as many for each sequence as the spans say.
    Rows(SparseRows, Spans),
    All,
}

/// Attention, then a feed-forward network, each with a residual and a normalisation.
pub struct Block {
    query: Linear,
    key_value: Linear,
    attended: Linear,
    attention_norm: Norm,
    expand: Linear,
    contract: Linear,
    output_norm: Norm,
    heads: usize,
    /// What stands in for the first three layers under [`Keep::First`].
    absorbed: Option<AbsorbedAttention>,
}

impl Block {
    pub fn load(mut scope: Scope, config: &EncoderConfig) -> Result<Self> {
        let &EncoderConfig {
            width,
            heads,
            feed_forward,
            epsilon,
            ..
        } = config;
        ensure!(
            heads > 0 && width % (16 * heads) == 0 && width / heads <= 128,
            "a width of {width} with {heads} heads is not supported: a head takes a multiple of 16, up to 128"
        );
        Ok(Self {
            query: Linear::load(scope.at("query"), width, width)?,
            key_value: Linear::load(scope.at("key_value"), width, 2 * width)?,
            attended: Linear::load(scope.at("attended"), width, width)?,
            attention_norm: Norm::load(scope.at("attention_norm"), width, epsilon)?,
            expand: Linear::load(scope.at("expand"), width, feed_forward)?.with_gelu(),
            contract: Linear::load(scope.at("contract"), feed_forward, width)?,
            output_norm: Norm::load(scope.at("output_norm"), width, epsilon)?,
            heads,
            absorbed: None,
        })
    }

    /// Only for frozen weights.
    fn absorb(&mut self) -> Result<()> {
        self.absorbed = Some(AbsorbedAttention::new(
            &self.query,
            &self.key_value,
            &self.attended,
            self.heads,
        )?);
        Ok(())
    }

    pub fn forward(
        &self,
        tape: &mut Tape,
        x: &Tensor,
        spans: &Spans,
        keep: Keep,
    ) -> Result<Tensor> {
        let absorbed = self
            .absorbed
            .as_ref()
            .filter(|_| matches!(keep, Keep::First));
        let (kept, queries) = match keep {
            Keep::All => (x.clone(), spans.clone()),
            Keep::Rows(rows, spans) => (tape.mix(x, rows)?, spans),
            Keep::First => (
                tape.mix(x, SparseRows::pick(spans.iter().map(|span| span.start)))?,
                Spans::new(spans.iter().map(|_| 1)),
            ),
        };
        let attended = if let Some(absorbed) = absorbed {
            absorbed.forward(tape, &kept, x, spans)?
        } else {
            let layout = Attention {
                heads: self.heads,
                queries,
                keys: spans.clone(),
            };
            let queries = self.query.forward(tape, &kept)?;
            let keys_values = self.key_value.forward(tape, x)?;
            let context = tape.attention(&queries, &keys_values, &layout)?;
            self.attended.forward(tape, &context)?
        };
        let attended = self.attention_norm.add(tape, &attended, &kept)?;
        let expanded = self.expand.forward(tape, &attended)?;
        let contracted = self.contract.forward(tape, &expanded)?;
        self.output_norm.add(tape, &contracted, &attended)
    }

    /// The attention that each row receives from its span, summed over rows and averaged over heads.
    pub fn attention_received(&self, x: &Tensor, spans: &Spans) -> Result<Vec<f32>> {
        let tape = &mut Tape::inference();
        let layout = Attention {
            heads: self.heads,
            queries: spans.clone(),
            keys: spans.clone(),
        };
        let (queries, keys_values) = (
            self.query.forward(tape, x)?,
            self.key_value.forward(tape, x)?,
        );
        // The kernels never store the attention matrix, but its column sums are the gradient of
        // the summed output with respect to the values.
        let (context, backward) =
            kernels_of(x.device()).attention(&queries, &keys_values, &layout)?;
        let gradients = backward(&context.ones_like()?)?;
        let width = x.dim(1)?;
        Ok(gradients[1].narrow(1, width, width)?.mean(1)?.to_vec1()?)
    }
}

pub struct Encoder {
    tokens: Tensor,
    positions: Tensor,
    norm: Norm,
    blocks: Vec<Block>,
}

impl Encoder {
    pub fn load(mut scope: Scope, config: &EncoderConfig, vocabulary: usize) -> Result<Self> {
        ensure!(config.layers > 0, "an encoder needs at least one layer");
        // BERT's 0.02 at its width. In a narrow model that would be negligible beside the GRU's output.
        let init = Init::Normal(0.02 * 768.0 / config.width as f32);
        let mut encoder = Self {
            tokens: scope.get("tokens", (vocabulary, config.width), init)?,
            positions: scope.get("positions", (config.positions, config.width), init)?,
            norm: Norm::load(scope.at("norm"), config.width, config.epsilon)?,
            blocks: (0..config.layers)
                .map(|layer| Block::load(scope.at(format_args!("blocks.{layer}")), config))
                .collect::<Result<_>>()?,
        };
        if scope.is_frozen() && encoder.tokens.device().is_cpu() && config.width <= WIDEST_ABSORBED
        {
            encoder.blocks[config.layers - 1].absorb()?;
        }
        Ok(encoder)
    }

    /// Encodes packed sequences of token ids. `extra` is added to their embeddings.
    pub fn forward(
        &self,
        tape: &mut Tape,
        ids: &[u32],
        spans: &Spans,
        extra: Option<&Tensor>,
        keep: Keep,
    ) -> Result<Tensor> {
        let tokens = tape.mix(
            &self.tokens,
            SparseRows::pick(ids.iter().map(|&id| id as usize)),
        )?;
        let mut rest = tape.mix(
            &self.positions,
            SparseRows::pick(spans.iter().flat_map(|span| 0..span.len())),
        )?;
        if let Some(extra) = extra {
            rest = tape.add(&rest, extra)?;
        }
        let mut hidden = self.norm.add(tape, &tokens, &rest)?;
        let (last, earlier) = self
            .blocks
            .split_last()
            .expect("load refuses an empty encoder");
        for block in earlier {
            hidden = block.forward(tape, &hidden, spans, Keep::All)?;
        }
        last.forward(tape, &hidden, spans, keep)
    }
}
