//! All that an interrupted run needs to go on.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::model::Epoch;
use crate::nn::{Device, Tensor, Tensors};

const FORMAT_VERSION: u32 = 1;
/// The tensor that holds the position, as JSON.
const POSITION: &str = "position";

/// Where one run keeps its latest checkpoint.
pub trait Checkpoints {
    fn load(&self) -> Result<Option<Bytes>>;
    fn save(&self, checkpoint: Bytes) -> Result<()>;
}

/// How far a run has come. Its randomness follows from this and the seed.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Position {
    pub phase: u64,
    pub step: usize,
    pub epochs: Vec<Epoch>,
    /// The best Matthews correlation that any of them had in validation, once one is more than luck.
    pub highest_mcc: Option<f32>,
    /// The latest epoch for which the objective drew rows, and those rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drawn: Option<(usize, Vec<usize>)>,
}

pub struct Checkpoint {
    pub position: Position,
    pub tensors: Tensors,
}

impl Checkpoint {
    /// Whether a run with tensors like these, and epochs of this length, could have made it.
    pub(super) fn fits(&self, tensors: &Tensors, steps_in_epoch: usize) -> bool {
        let has = |(name, tensor): (&String, &Tensor)| {
            self.tensors
                .0
                .get(name)
                .is_some_and(|saved| saved.dims() == tensor.dims())
        };
        self.position.step / steps_in_epoch == self.position.epochs.len()
            && tensors.0.iter().all(has)
    }

    pub fn into_bytes(mut self) -> Result<Bytes> {
        let position = serde_json::to_vec(&(FORMAT_VERSION, self.position))?;
        self.tensors
            .0
            .insert(POSITION.into(), Tensor::new(position, &Device::Cpu)?);
        Ok(self.tensors.to_safetensors()?.into())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut tensors = Tensors::from_safetensors(bytes)?;
        let position = tensors
            .0
            .remove(POSITION)
            .context("it has no position")?
            .to_vec1::<u8>()?;
        let (version, position): (u32, _) = serde_json::from_slice(&position)?;
        ensure!(
            version == FORMAT_VERSION,
            "it has format {version}, and this release reads {FORMAT_VERSION}"
        );
        Ok(Self { position, tensors })
    }
}
