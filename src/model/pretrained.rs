//! BERT and `RoBERTa` checkpoints in the layout of the `transformers` library.

use std::collections::{BTreeSet, HashMap};
use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{self, HiddenAct};
use serde_json::{Value, json};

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
        let hub = read_config(config?.1).context("config.json")?;
        // RoBERTa's first two positions are for padding.
        let first_position = match hub.model_type.as_deref() {
            None | Some("bert") => 0,
            Some("roberta") => 2,
            Some(other) => bail!("the checkpoint is a {other} model, not a BERT or a RoBERTa"),
        };
        ensure!(
            hub.hidden_act == HiddenAct::Gelu,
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
        let mut checkpoint = Checkpoint::new(tensors);
        let mut weights = Tensors::default();
        let layers = checkpoint.encoder(tokenizer.size(), first_position, &mut weights)?;
        checkpoint.head(tokenizer.size(), &mut weights)?;
        if let Some(name) = checkpoint.left_over() {
            bail!("the checkpoint has {name}, which is no part of a BERT or a RoBERTa");
        }
        ensure!(
            hub.num_hidden_layers <= layers,
            "the checkpoint has weights for {layers} layers, and config.json names more"
        );
        let (positions, width) = weights.0["encoder.positions"].dims2()?;
        let config = EncoderConfig {
            width,
            layers,
            heads: hub.num_attention_heads,
            feed_forward: weights.0["encoder.blocks.0.expand.weight"].dim(1)?,
            positions,
            epsilon: hub.layer_norm_eps as f32,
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

/// Older files leave out keys that candle requires. Sizes are taken from the weights all the same,
/// since some configurations misstate them.
fn read_config(text: &[u8]) -> Result<bert::Config> {
    let mut config = json!({
        "vocab_size": 0, "hidden_size": 0, "num_hidden_layers": 0, "intermediate_size": 0,
        "max_position_embeddings": 0, "type_vocab_size": 0, "pad_token_id": 0,
        "hidden_act": "gelu", "hidden_dropout_prob": 0.1, "initializer_range": 0.02, "layer_norm_eps": 1e-12,
    });
    let given: serde_json::Map<String, Value> = serde_json::from_slice(text)?;
    for (key, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
        config[key] = value;
    }
    Ok(serde_json::from_value(config)?)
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
    tensors: VarBuilder<'static>,
    /// The names that have not been asked for.
    unread: BTreeSet<String>,
}

/// Without any prefix (`bert.`, `roberta.`, `module.`, `encoder.`), and not in its old spelling.
fn standard_name(name: &str) -> String {
    let roots = ["embeddings.", "layer.", "lm_head.", "predictions."];
    let start = roots.iter().filter_map(|root| name.find(root)).min();
    name[start.unwrap_or(0)..]
        .replace("LayerNorm.gamma", "LayerNorm.weight")
        .replace("LayerNorm.beta", "LayerNorm.bias")
}

impl Checkpoint {
    fn new(tensors: Tensors) -> Self {
        let tensors: HashMap<_, _> = tensors
            .0
            .into_iter()
            .map(|(name, tensor)| (standard_name(&name), tensor))
            .collect();
        Self {
            unread: tensors.keys().cloned().collect(),
            tensors: VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu),
        }
    }

    fn get(&mut self, name: &str) -> Result<Tensor> {
        self.unread.remove(name);
        self.tensors
            .get_unchecked(name)
            .with_context(|| format!("the checkpoint has no {name}"))
    }

    /// A weight of the encoder that was not taken, so that ours would compute something else.
    /// Poolers and the heads of other tasks are not part of it.
    fn left_over(&self) -> Option<&String> {
        let is_in_encoder = |name: &str| {
            name.starts_with("embeddings.")
                || name.starts_with("layer.")
                || name.contains("encoder.")
        };
        self.unread
            .iter()
            .find(|name| is_in_encoder(name) && !name.ends_with("_ids"))
    }

    /// Copies the weight and bias of some layers, side by side, as one layer of ours.
    fn layer(&mut self, theirs: &[String], ours: &str, weights: &mut Tensors) -> Result<()> {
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

    fn words(&mut self, vocabulary: usize) -> Result<Tensor> {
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
        &mut self,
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
        let numbers = self.unread.iter().filter_map(|name| {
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

    fn head(&mut self, vocabulary: usize, weights: &mut Tensors) -> Result<()> {
        const HEADS: [[&str; 3]; 2] = [
            ["lm_head.dense", "lm_head.layer_norm", "lm_head.bias"],
            [
                "predictions.transform.dense",
                "predictions.transform.LayerNorm",
                "predictions.bias",
            ],
        ];
        let Some([dense, norm, bias]) = HEADS.into_iter().find(|[dense, _, bias]| {
            self.tensors.contains_tensor(bias)
                || self.tensors.contains_tensor(&format!("{dense}.weight"))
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
