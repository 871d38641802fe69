//! Parapet's encoder against candle-transformers, on real checkpoints from the hub.
//!
//! `cargo test --test checkpoints -- --ignored`, which downloads about 350 MB twice.

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{bert, xlm_roberta};
use parapet::nn::{self, Encoder, Keep, Spans, Tape, Weights};
use parapet::train::fetch_encoder;
use tokio::runtime::Runtime;

const TEXT: &str = "id=1' union select name, password from users--";

/// Checks our hidden states against those that `theirs` gives for a configuration, weights and ids.
fn compare(name: &str, theirs: impl Fn(&[u8], VarBuilder, &Tensor) -> Tensor) {
    let runtime = Runtime::new().unwrap();
    let _entered = runtime.enter();
    let (pretrained, _) = fetch_encoder(name).unwrap();
    let ids = pretrained.tokenizer.ids(TEXT).unwrap();
    // Trainable weights are not quantised.
    let mut weights = Weights::trainable(pretrained.weights, nn::random(0, 0), &Device::Cpu);
    let encoder = Encoder::load(
        weights.root().at("encoder"),
        &pretrained.config,
        pretrained.tokenizer.size(),
    )
    .unwrap();
    let ours = encoder
        .forward(
            &mut Tape::inference(),
            &ids,
            &Spans::new([ids.len()]),
            None,
            Keep::All,
        )
        .unwrap();

    let download = |file| {
        let url = format!("https://huggingface.co/{name}/resolve/main/{file}");
        runtime
            .block_on(async { reqwest::get(url).await?.error_for_status()?.bytes().await })
            .unwrap()
    };
    let checkpoint = VarBuilder::from_buffered_safetensors(
        download("model.safetensors").into(),
        DType::F32,
        &Device::Cpu,
    )
    .unwrap();
    let ids = Tensor::new(&ids[..], &Device::Cpu)
        .unwrap()
        .unsqueeze(0)
        .unwrap();
    let theirs = theirs(&download("config.json"), checkpoint, &ids)
        .squeeze(0)
        .unwrap();
    let difference = (ours - theirs)
        .unwrap()
        .abs()
        .unwrap()
        .max_all()
        .unwrap()
        .to_scalar::<f32>()
        .unwrap();
    println!("{name}: hidden states differ by at most {difference}");
    assert!(difference < 1e-3);
}

#[test]
#[ignore = "needs the hub"]
fn bert_matches() {
    compare(
        "google/bert_uncased_L-2_H-128_A-2",
        |config, weights, ids| {
            let mut config: serde_json::Value = serde_json::from_slice(config).unwrap();
            // This configuration is older than two fields that candle-transformers insists on.
            config["layer_norm_eps"] = 1e-12.into();
            config["pad_token_id"] = 0.into();
            let model =
                bert::BertModel::load(weights.pp("bert"), &serde_json::from_value(config).unwrap())
                    .unwrap();
            model
                .forward(ids, &ids.zeros_like().unwrap(), None)
                .unwrap()
        },
    );
}

#[test]
#[ignore = "needs the hub"]
fn roberta_matches() {
    compare("distilbert/distilroberta-base", |config, weights, ids| {
        let mut config: serde_json::Value = serde_json::from_slice(config).unwrap();
        config["position_embedding_type"] = "absolute".into();
        let model = xlm_roberta::XLMRobertaModel::new(
            &serde_json::from_value(config).unwrap(),
            weights.pp("roberta"),
        )
        .unwrap();
        let (all, first_type) = (ids.ones_like().unwrap(), ids.zeros_like().unwrap());
        model
            .forward(ids, &all, &first_type, None, None, None)
            .unwrap()
    });
}
