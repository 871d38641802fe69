//! A model of any architecture, as training and scoring see it.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use super::wadbert::WadbertChannel;
use super::{
    Channel, Classifier, Config, LanguageModel, Pieces, Reader, Sequences, Tokenizer, Tokenizers,
};
use crate::nn::{Device, Spans, SparseRows, Tape, Tensor, Tensors, Weights};
use crate::profile::SyntaxFields;
use crate::request::Parsed;
use crate::settings::{OodScore, Pooling};

pub struct Model {
    pub config: Config,
    pub tokenizers: Tokenizers,
    pub weights: Tensors,
    pub reader: Reader,
    pub(super) networks: Vec<(Channel, Network)>,
}

/// What reads one channel.
pub(super) enum Network {
    /// Gives each piece features, which are then pooled as in the paper.
    Pooled(Box<WadbertChannel>),
    /// Gives each piece a logit, as do the rest.
    Wadbert(Box<WadbertChannel>),
    Classifier(Box<Classifier>, Tokenizer),
    Likelihood(Box<LanguageModel>, Tokenizer),
}

/// The logits of a batch, one channel after another.
pub struct Logits {
    pub logits: Tensor,
    channels: Vec<Spans>,
}

impl Logits {
    /// A request's rows in each channel: one for each piece, or a single one under mean pooling.
    pub fn rows(&self, request: usize) -> impl Iterator<Item = Range<usize>> {
        self.channels.iter().scan(0, move |offset, spans| {
            let (start, rows) = (*offset, spans.get(request));
            *offset += spans.rows();
            Some(start + rows.start..start + rows.end)
        })
    }
}

/// One channel of a batch: its distinct texts, and which of them each request holds.
pub(super) struct Batch<'a> {
    pub texts: Vec<&'a str>,
    pub members: Vec<usize>,
    pub sets: Spans,
}

impl<'a> Batch<'a> {
    pub fn new(readings: &[&'a Pieces], channel: Channel) -> Self {
        let sets = Spans::new(readings.iter().map(|reading| reading.pieces(channel).len()));
        let mut texts = Vec::with_capacity(sets.rows());
        let mut numbers =
            HashMap::with_capacity_and_hasher(sets.rows(), foldhash::fast::RandomState::default());
        let members = readings
            .iter()
            .flat_map(|reading| reading.pieces(channel))
            .map(|piece| {
                *numbers.entry(piece.text.as_str()).or_insert_with(|| {
                    texts.push(piece.text.as_str());
                    texts.len() - 1
                })
            });
        Self {
            members: members.collect(),
            texts,
            sets,
        }
    }
}

impl Model {
    pub fn load(config: Config, tokenizers: Tokenizers, mut weights: Weights) -> Result<Self> {
        let tokenizer = |channel| {
            tokenizers
                .get(&channel)
                .cloned()
                .context("a tokenizer is missing")
        };
        let mut root = weights.root();
        let networks = match &config {
            Config::Wadbert {
                channels,
                flat_payload,
                pooling,
            } => {
                let pooled = *pooling == Pooling::Mean;
                let load = |(&channel, config): (&Channel, _)| {
                    let fused = pooled && channel == Channel::Payload && !flat_payload;
                    let network = WadbertChannel::load(
                        root.at(channel.name()),
                        config,
                        tokenizer(channel)?,
                        fused,
                    )?;
                    Ok((
                        channel,
                        if pooled {
                            Network::Pooled(network.into())
                        } else {
                            Network::Wadbert(network.into())
                        },
                    ))
                };
                channels.iter().map(load).collect::<Result<_>>()?
            }
            Config::Roberta { encoder }
            | Config::Ood {
                encoder,
                score: OodScore::MaxSoftmax,
                ..
            } => {
                let tokenizer = tokenizer(Channel::Payload)?;
                let classifier = Classifier::load(root, encoder, tokenizer.size())?;
                vec![(
                    Channel::Payload,
                    Network::Classifier(classifier.into(), tokenizer),
                )]
            }
            Config::Ood {
                encoder,
                score: OodScore::Likelihood,
                ..
            } => {
                let tokenizer = tokenizer(Channel::Payload)?;
                let model = LanguageModel::load(root, encoder, tokenizer.size())?;
                vec![(
                    Channel::Payload,
                    Network::Likelihood(model.into(), tokenizer),
                )]
            }
        };
        Ok(Self {
            reader: Reader {
                layout: config.layout(),
                syntax_fields: SyntaxFields::default(),
                prefilter: None,
            },
            config,
            tokenizers,
            weights: weights.finish(),
            networks,
        })
    }

    pub fn with_reader(self, reader: Reader) -> Self {
        Self { reader, ..self }
    }

    /// Refuses a model that some request would make fail.
    pub(super) fn check(&self) -> Result<()> {
        for channel in self.channels() {
            let tokenizer = &self.tokenizers[&channel];
            let (positions, needed) = (
                self.config.encoder(channel).positions,
                tokenizer.most_tokens(),
            );
            ensure!(
                positions >= needed,
                "the {} encoder has {positions} positions, and a piece of a request may need {needed}",
                channel.name()
            );
            ensure!(
                tokenizer.is_consistent(),
                "the {} tokenizer has ids beyond its vocabulary",
                channel.name()
            );
        }
        for (name, weight) in &self.weights.0 {
            let sum = weight.abs()?.sum_all()?.to_scalar::<f32>()?;
            ensure!(sum.is_finite(), "the weight {name} is not a number");
        }
        Ok(())
    }

    pub(super) fn device(&self) -> &Device {
        self.weights.device()
    }

    /// The channels that the model reads, in the order of their logits.
    pub fn channels(&self) -> impl Iterator<Item = Channel> {
        self.networks.iter().map(|&(channel, _)| channel)
    }

    pub fn read(&self, request: &Parsed) -> Pieces {
        self.reader.read(request)
    }

    /// The whole forward pass, for training.
    pub fn forward(&self, tape: &mut Tape, readings: &[&Pieces]) -> Result<Logits> {
        let mut sets = Vec::new();
        for (channel, network) in &self.networks {
            let batch = Batch::new(readings, *channel);
            let features = network.encode(tape, &batch.texts, self.device())?;
            sets.push((
                tape.mix(&features, SparseRows::pick(batch.members))?,
                batch.sets,
            ));
        }
        self.classify(tape, &sets)
    }

    /// From each channel's features, a row for each piece, to logits.
    pub(super) fn classify(&self, tape: &mut Tape, sets: &[(Tensor, Spans)]) -> Result<Logits> {
        let pooling = self.config.pooling();
        let (mut stacked, mut channels) = (None, Vec::new());
        for ((_, network), (features, sets)) in self.networks.iter().zip(sets) {
            let logits = match network {
                Network::Pooled(channel) => {
                    let pooled = channel.pool(tape, features, sets)?;
                    channel.classify(tape, &pooled)?
                }
                _ => features.clone(),
            };
            stacked = Some(match stacked {
                Some(above) => tape.stack(&above, &logits)?,
                None => logits,
            });
            channels.push(match pooling {
                Pooling::Max => sets.clone(),
                Pooling::Mean => Spans::new(sets.iter().map(|_| 1)),
            });
        }
        Ok(Logits {
            logits: stacked.context("the model has no channel")?,
            channels,
        })
    }
}

impl Network {
    /// A row of features for each text, which depends on nothing else.
    pub fn encode(&self, tape: &mut Tape, texts: &[&str], device: &Device) -> Result<Tensor> {
        /// The surprise, in nats, that counts as even odds, and how many nats make one logit.
        const SURPRISE: (f32, f32) = (8.0, 2.0);
        let ids = |tokenizer: &Tokenizer| {
            texts
                .iter()
                .map(|text| tokenizer.ids(text))
                .collect::<Result<Vec<_>>>()
        };
        match self {
            Self::Pooled(channel) => channel.encode(tape, texts),
            Self::Wadbert(channel) => {
                let features = channel.encode(tape, texts)?;
                channel.classify(tape, &features)
            }
            Self::Classifier(classifier, tokenizer) => {
                classifier.forward(tape, &Sequences::new(&ids(tokenizer)?))
            }
            Self::Likelihood(model, tokenizer) => {
                let surprises = model.surprise(&ids(tokenizer)?, tokenizer.special)?;
                let logits = surprises
                    .iter()
                    .map(|surprise| (surprise - SURPRISE.0) / SURPRISE.1)
                    .collect();
                Ok(Tensor::from_vec(logits, (texts.len(), 1), device)?)
            }
        }
    }
}
