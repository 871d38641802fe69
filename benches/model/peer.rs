//! Hands the same weights and the same tokens to `benches/pytorch/peer.py`.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use parapet::model::{Model, Pieces};
use parapet::train::Example;
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Peer(TempDir);

impl Peer {
    pub fn new(work: &str, model: &Model, examples: &[Example]) -> Result<Self> {
        let readings: Vec<&Pieces> = examples.iter().map(|example| &example.reading).collect();
        let scores: Vec<f32> = model
            .score(&readings, None)?
            .iter()
            .map(|score| score.probability)
            .collect();
        let job = json!({
            "work": work,
            "config": model.config,
            "device": if model.weights.device().is_cpu() { "cpu" } else { "cuda" },
            "threads": rayon::current_num_threads(),
            "rounds": super::ROUNDS,
            "rate": super::RATE,
            "dropout": super::DROPOUT,
            "requests": examples.iter().map(|example| tokenised(model, example)).collect::<Result<Vec<_>>>()?,
            // The peer must give these too, or it is not the same model. Wide models are quantised.
            "scores": scores,
            "tolerance": if model.config.width() > 128 { 0.05 } else { 1e-4 },
        });
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("job.json"), job.to_string())?;
        fs::write(
            folder.path().join("model.safetensors"),
            model.weights.to_safetensors()?,
        )?;
        Ok(Self(folder))
    }

    /// The seconds that each of the peer's variants takes for all the requests.
    pub fn time(&self, batch: usize) -> Result<BTreeMap<String, f64>> {
        let mut command = Command::new(env::var("PYTHON").unwrap_or_else(|_| "python3".into()));
        command
            .args(["-B", "-W", "ignore", "benches/pytorch/peer.py"])
            .arg(self.0.path())
            .arg(batch.to_string());
        let output = command
            .stderr(Stdio::inherit())
            .output()
            .context("starting Python")?;
        ensure!(output.status.success(), "the peer failed");
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

fn tokenised(model: &Model, example: &Example) -> Result<Value> {
    let mut request = json!({ "malicious": example.record.is_malicious() });
    for (&channel, tokenizer) in &model.tokenizers {
        let pieces = example.reading.pieces(channel).iter().map(|piece| {
            let tokens = tokenizer
                .encode(&piece.text)?
                .into_iter()
                .map(|token| (token.id, token.characters.start, token.characters.end));
            Ok(json!({ "text": piece.text, "tokens": tokens.collect::<Vec<_>>() }))
        });
        request[channel.name()] = pieces.collect::<Result<_>>()?;
    }
    Ok(request)
}
