//! The arguments that name a trained model.

use anyhow::{Context, Result};

use super::blocking;
use crate::detect::Detector;
use crate::model::{BUILTIN, Bundle, Threshold, read_bundle};
use crate::nn;

#[derive(clap::Args)]
pub struct Model {
    /// The folder or object-store URL of a bundle, or `builtin` for the general model.
    #[arg(id = "model", long = "model", value_name = "DIR", default_value = BUILTIN)]
    pub url: String,
    /// Refuse any bundle but the one with this digest.
    #[arg(id = "model_digest", long = "model-digest", value_name = "DIGEST")]
    pub digest: Option<String>,
    /// Fail if no GPU can be used.
    #[arg(long)]
    pub gpu: bool,
}

impl Model {
    /// `threshold` replaces the bundle's own.
    pub async fn load(&self, threshold: Option<f64>) -> Result<Detector> {
        let loading = async {
            let stored = read_bundle(&self.url, self.digest.as_deref()).await?;
            let require_gpu = self.gpu;
            blocking(move || {
                let mut bundle = Bundle::from_files(&stored.files, &nn::device(require_gpu)?)?;
                bundle.threshold = threshold.map_or(bundle.threshold, |threshold| {
                    Threshold::from_probability(threshold as f32)
                });
                Detector::new(bundle, &stored.digest)
            })
            .await
        };
        loading.await.context("loading the model")
    }
}
