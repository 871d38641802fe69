//! Checkpoints in the layouts of the paper's encoders. `benches/pytorch/checkpoint.py` made the fixture.

use std::fs;
use std::path::Path;

use super::tests::{for_epochs, sample, separation, try_train};
use super::*;
use crate::model::Pretrained;
use crate::nn::{Tensor, Tensors};

const LIKE_URLBERT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/pickled-bert");

/// The same weights as safetensors, with one token type.
fn write_like_secbert(folder: &Path) {
    let source = Path::new(LIKE_URLBERT);
    let tensors = candle_core::pickle::read_all(source.join("pytorch_model.bin")).unwrap();
    let with_one_type = |(name, tensor): (String, Tensor)| {
        let rows = if name.contains("token_type") {
            1
        } else {
            tensor.dim(0).unwrap()
        };
        (name, tensor.narrow(0, 0, rows).unwrap())
    };
    let tensors: std::collections::HashMap<_, _> = tensors.into_iter().map(with_one_type).collect();
    candle_core::safetensors::save(&tensors, folder.join("model.safetensors")).unwrap();
    for name in ["config.json", "vocab.txt"] {
        fs::copy(source.join(name), folder.join(name)).unwrap();
    }
}

#[test]
fn both_layouts_give_the_same_encoder_and_fine_tune() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _entered = runtime.enter();
    let folder = tempfile::tempdir().unwrap();
    write_like_secbert(folder.path());
    let like_secbert = folder.path().to_str().unwrap();
    let [pickled, safe] = [LIKE_URLBERT, like_secbert].map(|name| fetch_encoder(name).unwrap().0);
    assert_eq!(pickled.config, safe.config);
    assert!(pickled.weights.to_safetensors().unwrap() == safe.weights.to_safetensors().unwrap());

    let settings = ModelSettings {
        url_encoder: Some(LIKE_URLBERT.into()),
        payload_encoder: Some(like_secbert.into()),
        ..ModelSettings::default()
    };
    // The fixture's weights are random, so the gentle rate for pretrained ones would teach it little.
    let training = TrainingSettings {
        learning_rate: Some(0.003),
        ..for_epochs(5)
    };
    let bundle = try_train(&sample(200), &settings, &training).unwrap();
    assert_eq!(bundle.model.config.width(), 16);
    assert_eq!(bundle.lineage.inputs.len(), 2);
    let separation = separation(&bundle);
    assert!(separation > 0.65, "{separation}");
}

#[test]
fn a_checkpoint_without_weights_is_refused_by_name() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _entered = runtime.enter();
    let folder = tempfile::tempdir().unwrap();
    write_like_secbert(folder.path());
    fs::remove_file(folder.path().join("model.safetensors")).unwrap();
    let error = fetch_encoder(folder.path().to_str().unwrap())
        .err()
        .unwrap();
    assert!(format!("{error:#}").contains("no model.safetensors or pytorch_model.bin"));
}

fn stored_checkpoint() -> crate::store::Files {
    let folder = tempfile::tempdir().unwrap();
    write_like_secbert(folder.path());
    let names = ["config.json", "vocab.txt", "model.safetensors"];
    names
        .map(|name| {
            (
                name.into(),
                fs::read(folder.path().join(name)).unwrap().into(),
            )
        })
        .into()
}

#[test]
fn a_checkpoint_that_would_load_as_another_model_is_refused() {
    let whole = stored_checkpoint();
    let tensors = Tensors::from_safetensors(&whole["model.safetensors"]).unwrap();
    let any = tensors.0.values().next().unwrap().clone();
    for (name, expected) in [
        ("bert.encoder.layer.7.output.dense.bias", "has no layer."),
        (
            "bert.encoder.layer.0.attention.self.distance_embedding.weight",
            "distance_embedding",
        ),
    ] {
        let (mut files, mut tensors) = (whole.clone(), tensors.clone());
        tensors.0.insert(name.into(), any.clone());
        files.insert(
            "model.safetensors".into(),
            tensors.to_safetensors().unwrap().into(),
        );
        let error = Pretrained::from_files(&files).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_bert_may_have_its_vocabulary_in_tokenizer_json() {
    let mut files = stored_checkpoint();
    let from_lines = Pretrained::from_files(&files).unwrap().tokenizer;
    let lines = files.remove("vocab.txt").unwrap();
    let vocabulary: std::collections::BTreeMap<_, _> =
        str::from_utf8(&lines).unwrap().lines().zip(0..).collect();
    let json = serde_json::json!({"added_tokens": [], "model": {
        "type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100, "vocab": vocabulary,
    }});
    files.insert("tokenizer.json".into(), json.to_string().into());
    let from_json = Pretrained::from_files(&files).unwrap().tokenizer;
    let text = "id=1' or Name";
    assert_eq!(
        from_json.encode(text).unwrap(),
        from_lines.encode(text).unwrap()
    );
}
