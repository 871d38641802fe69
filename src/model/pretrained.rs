//! BERT and `RoBERTa` checkpoints in the layout of the `transformers` library.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use candle_core::DType;
use serde::Deserialize;

use super::Tokenizer;
use crate::nn::{EncoderConfig, Tensor, Tensors};
use crate::store::Files;
use crate::temporary::naming_folder;

/// A checkpoint under our names: `encoder.*`, and `head.*` if it has a language-model head.
pub struct Pretrained {
    pub config: EncoderConfig,
    pub tokenizer: Tokenizer,
    pub weights: Tensors,
}

/// Sizes are taken from the weights instead, since some configurations misstate them.
#[derive(Deserialize)]
struct HubConfig {
    model_type: Option<String>,
    num_attention_heads: usize,
    num_hidden_layers: Option<usize>,
    layer_norm_eps: Option<f32>,
    hidden_act: Option<String>,
}

impl Pretrained {
    /// The files that a checkpoint may have, as alternatives in order of preference.
    pub const FILES: [&[&str]; 3] = [
        &["config.json"],
        &["vocab.txt", "tokenizer.json"],
        &["model.safetensors", "pytorch_model.bin"],
    ];

    /// Says so if a language model that starts from this checkpoint has its head still to learn.
    pub fn warn_if_headless(&self) {
        if !self.weights.0.contains_key("head.decoder.bias") {
            tracing::warn!(
                "the checkpoint has no language-model head, so that starts from random weights"
            );
        }
    }

    pub fn from_files(files: &Files) -> Result<Self> {
        let [config, vocabulary, weights] = Self::FILES.map(|names| {
            let found = names
                .iter()
                .find_map(|&name| Some((name, files.get(name)?)));
            found.with_context(|| format!("the checkpoint has no {}", names.join(" or ")))
        });
        let hub: HubConfig = serde_json::from_slice(config?.1).context("config.json")?;
        // RoBERTa's first two positions are for padding.
        let first_position = match hub.model_type.as_deref() {
            None | Some("bert") => 0,
            Some("roberta") => 2,
            Some(other) => bail!("the checkpoint is a {other} model, not a BERT or a RoBERTa"),
        };
        ensure!(
            hub.hidden_act.as_deref().is_none_or(|name| name == "gelu"),
            "the checkpoint's activation is not gelu"
        );
        let tokenizer = match vocabulary? {
            ("vocab.txt", lines) => {
                Tokenizer::from_vocabulary(std::str::from_utf8(lines).context("vocab.txt")?)?
            }
            (_, json) => Tokenizer::from_json(json).context("tokenizer.json")?,
        };
        let tensors = match weights? {
            ("model.safetensors", bytes) => {
                Tensors::from_safetensors(bytes).context("model.safetensors")?
            }
            (name, bytes) => read_pickle(bytes).context(name)?,
        };
        let checkpoint = Checkpoint {
            tensors,
            taken: RefCell::default(),
        };

        let mut weights = Tensors::default();
        let layers = checkpoint.encoder(tokenizer.size(), first_position, &mut weights)?;
        checkpoint.head(tokenizer.size(), &mut weights)?;
        if let Some(name) = checkpoint.left_over() {
            bail!("the checkpoint has {name}, which is no part of a BERT or a RoBERTa");
        }
        ensure!(
            hub.num_hidden_layers
                .is_none_or(|declared| declared <= layers),
            "the checkpoint has weights for {layers} layers, and config.json names more"
        );
        let (positions, width) = weights.0["encoder.positions"].dims2()?;
        let config = EncoderConfig {
            width,
            layers,
            heads: hub.num_attention_heads,
            feed_forward: weights.0["encoder.blocks.0.expand.weight"].dim(1)?,
            positions,
            epsilon: hub.layer_norm_eps.unwrap_or(1e-12),
        };
        ensure!(
            positions >= tokenizer.most_tokens(),
            "the checkpoint has {positions} positions, and a piece of a request may need {}",
            tokenizer.most_tokens()
        );
        Ok(Self {
            config,
            tokenizer,
            weights,
        })
    }
}

/// Candle reads the tensors of a pickle without running any of it, but only from a file.
fn read_pickle(bytes: &[u8]) -> Result<Tensors> {
    let mut file = naming_folder(tempfile::NamedTempFile::new())?;
    naming_folder(file.write_all(bytes))?;
    Ok(Tensors(
        candle_core::pickle::read_all(file.path())?
            .into_iter()
            .collect(),
    ))
}

struct Checkpoint {
    tensors: Tensors,
    taken: RefCell<BTreeSet<String>>,
}

impl Checkpoint {
    /// Finds a tensor whatever its prefix (`bert.`, `roberta.`, `module.`), and under its old name.
    fn get(&self, suffix: &str) -> Result<Tensor> {
        let old = suffix
            .replace("LayerNorm.weight", "LayerNorm.gamma")
            .replace("LayerNorm.bias", "LayerNorm.beta");
        let mut tensors = self.tensors.0.iter();
        let found = tensors.find(|(name, _)| name.ends_with(suffix) || name.ends_with(&old));
        let (name, tensor) = found.with_context(|| format!("the checkpoint has no {suffix}"))?;
        self.taken.borrow_mut().insert(name.clone());
        Ok(tensor.to_dtype(DType::F32)?)
    }

    /// A weight of the encoder that was not taken, so that ours would compute something else.
    /// Poolers and the heads of other tasks are not part of it.
    fn left_over(&self) -> Option<&String> {
        let is_in_encoder = |name: &str| name.contains("embeddings.") || name.contains("encoder.");
        let mut names = self.tensors.0.keys();
        names.find(|name| {
            is_in_encoder(name) && !name.ends_with("_ids") && !self.taken.borrow().contains(*name)
        })
    }

    /// Copies the weight and bias of some layers, side by side, as one layer of ours.
    fn layer(&self, theirs: &[String], ours: &str, weights: &mut Tensors) -> Result<()> {
        for part in ["weight", "bias"] {
            let tensors = theirs.iter().map(|name| {
                let tensor = self.get(&format!("{name}.{part}"))?;
                Ok(if tensor.rank() == 1 {
                    tensor.unsqueeze(0)?
                } else {
                    tensor.t()?
                })
            });
            let joined = Tensor::cat(&tensors.collect::<Result<Vec<_>>>()?, 1)?.contiguous()?;
            weights.0.insert(format!("{ours}.{part}"), joined);
        }
        Ok(())
    }

    fn words(&self, vocabulary: usize) -> Result<Tensor> {
        let words = self.get("embeddings.word_embeddings.weight")?;
        ensure!(
            words.dim(0)? >= vocabulary,
            "the vocabulary has {vocabulary} entries, but the weights only {}",
            words.dim(0)?
        );
        Ok(words.narrow(0, 0, vocabulary)?.contiguous()?)
    }

    /// Returns the number of layers.
    fn encoder(
        &self,
        vocabulary: usize,
        first_position: usize,
        weights: &mut Tensors,
    ) -> Result<usize> {
        const BLOCK: [(&[&str], &str); 7] = [
            (&["attention.self.query"], "query"),
            (&["attention.self.key", "attention.self.value"], "key_value"),
            (&["attention.output.dense"], "attended"),
            (&["attention.output.LayerNorm"], "attention_norm"),
            (&["intermediate.dense"], "expand"),
            (&["output.dense"], "contract"),
            (&["output.LayerNorm"], "output_norm"),
        ];
        // Every token is in the first segment, so that embedding can join the positions'.
        let segment = self
            .get("embeddings.token_type_embeddings.weight")?
            .narrow(0, 0, 1)?;
        let positions = self.get("embeddings.position_embeddings.weight")?;
        let positions = positions.narrow(0, first_position, positions.dim(0)? - first_position)?;
        weights.0.insert(
            "encoder.positions".into(),
            positions.broadcast_add(&segment)?,
        );
        weights
            .0
            .insert("encoder.tokens".into(), self.words(vocabulary)?);
        self.layer(&["embeddings.LayerNorm".into()], "encoder.norm", weights)?;

        // Up to the last one, so that a gap is an error and not the end.
        let numbers = self.tensors.0.keys().filter_map(|name| {
            name.split_once("layer.")?
                .1
                .split('.')
                .next()?
                .parse::<usize>()
                .ok()
        });
        let layers = numbers.max().map_or(1, |last| last + 1);
        for layer in 0..layers {
            for (theirs, ours) in BLOCK {
                let theirs: Vec<String> = theirs
                    .iter()
                    .map(|name| format!("layer.{layer}.{name}"))
                    .collect();
                self.layer(&theirs, &format!("encoder.blocks.{layer}.{ours}"), weights)?;
            }
        }
        Ok(layers)
    }

    fn head(&self, vocabulary: usize, weights: &mut Tensors) -> Result<()> {
        const HEADS: [[&str; 3]; 2] = [
            ["lm_head.dense", "lm_head.layer_norm", "lm_head.bias"],
            [
                "predictions.transform.dense",
                "predictions.transform.LayerNorm",
                "predictions.bias",
            ],
        ];
        let Some([dense, norm, bias]) = HEADS.into_iter().find(|[dense, _, bias]| {
            self.get(bias)
                .or(self.get(&format!("{dense}.weight")))
                .is_ok()
        }) else {
            return Ok(());
        };
        self.layer(&[dense.into()], "head.dense", weights)?;
        self.layer(&[norm.into()], "head.norm", weights)?;
        // Both families decode with their word embeddings.
        weights.0.insert(
            "head.decoder.weight".into(),
            self.words(vocabulary)?.t()?.contiguous()?,
        );
        weights.0.insert(
            "head.decoder.bias".into(),
            self.get(bias)?.narrow(0, 0, vocabulary)?.unsqueeze(0)?,
        );
        Ok(())
    }
}
