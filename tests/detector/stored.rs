//! What an earlier release stored. The fixtures are its own output, and are never made again.

use std::fs;
use std::path::Path;

use bytes::Bytes;
use parapet::dataset::{self, Record};
use parapet::model::{Bundle, Model};
use parapet::nn::{Device, Weights};
use parapet::progress::Progress;
use parapet::store::{self, Files, StorePath, artifact};
use parapet::train::{Checkpoint, Checkpoints, train};
use serde_json::{Value, json};

use crate::support::{Folder, json_lines, succeeds};

const PIPELINE: &str = "tests/fixtures/format-1/pipeline";
const DATASET: &str = "store/datasets/2fec30e7f227b2afac0c84e5de992597";
const AUGMENTED: &str = "store/augmented/e5ddb9e2e1de9d53285f3056a4e06b34";
const MODEL: &str = "store/models/b2a92b233cb99c9cc2ec87fad31291c2";
const CHECKPOINT: &str = "store/work/b2a92b233cb99c9cc2ec87fad31291c2/checkpoint";

fn files(name: &str) -> Files {
    let location = StorePath::open(&format!("{PIPELINE}/{name}")).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(artifact::read(&location)).unwrap().files
}

fn records(name: &str) -> Vec<Record> {
    dataset::decode(name, &files(name)["requests.jsonl.gz"]).unwrap()
}

#[test]
fn stored_requests_of_format_1_open_with_every_field() {
    for (name, rows) in [(DATASET, 81), (AUGMENTED, 165)] {
        let stored = &files(name)["requests.jsonl.gz"];
        let lines = std::io::read_to_string(flate2::read::GzDecoder::new(&stored[..])).unwrap();
        let opened: Vec<_> = records(name).iter().map(|record| json!(record)).collect();
        assert_eq!((opened.len(), opened), (rows, json_lines(&lines)));
    }
}

#[test]
fn a_checkpoint_of_format_1_opens_whole_and_spoils_no_other_run() {
    struct Stored;
    impl Checkpoints for Stored {
        fn load(&self) -> anyhow::Result<Option<Bytes>> {
            let mut framed = Bytes::from(fs::read(format!("{PIPELINE}/{CHECKPOINT}"))?);
            let digest = framed.split_to(store::digest(&[]).len());
            assert_eq!(digest, store::digest(&framed));
            Ok(Some(framed))
        }

        fn save(&self, _: Bytes) -> anyhow::Result<()> {
            Ok(())
        }
    }
    let cpu = &Device::Cpu;
    let Bundle {
        model,
        lineage: then,
        ..
    } = Bundle::from_files(&files(MODEL), cpu).unwrap();
    let Checkpoint { position, tensors } =
        Checkpoint::from_bytes(&Stored.load().unwrap().unwrap()).unwrap();
    assert_eq!(position.epochs[0], then.epochs[0]);
    for part in ["weights", "means", "variances", "best"] {
        let weights = Weights::frozen(tensors.under(part), cpu);
        Model::load(model.config.clone(), model.tokenizers.clone(), weights).unwrap();
    }

    let (records, progress) = (records(AUGMENTED), Progress::default());
    let [resumed, fresh] = [Some(&Stored as &dyn Checkpoints), None].map(|checkpoints| {
        let trained = train(
            &records,
            &then.model,
            &then.training,
            cpu,
            &progress,
            checkpoints,
        );
        trained.unwrap().bundle.to_files().unwrap()
    });
    assert_eq!(resumed, fresh);
}

#[test]
fn a_pipeline_goes_on_in_a_store_of_format_1() {
    let folder = Folder::copy_of(PIPELINE);
    let unused = folder.succeeds("prune --store store --older-than 0s");
    assert_eq!(unused, "", "the resources' files name all that is there");

    let stages = folder.succeeds("run -f pipeline.yaml --store store --no-serve");
    assert!(stages.contains(&format!("reused {DATASET}")), "{stages}");
    let history = |root: &Path| -> Value {
        let note = fs::read(root.join("store/resources/default/shop/train.json"));
        serde_json::from_slice(&note.unwrap()).unwrap()
    };
    let passed = history(folder.path())["passed"].take();
    let first = &history(Path::new(PIPELINE))["lastGood"]["digest"];
    assert!(passed.as_array().unwrap().contains(first), "{passed}");

    folder.succeeds("augment traffic.jsonl --epochs=1 --out augmented.jsonl");
}

#[test]
fn a_bundle_of_format_1_scores_as_it_did_when_it_was_released() {
    let file = |name| format!("tests/fixtures/format-1/{name}");
    let then = json_lines(&fs::read_to_string(file("verdicts.jsonl")).unwrap());
    let (model, requests) = (file("model"), file("requests.jsonl"));
    let now = json_lines(&succeeds(
        &["scan", "--json", "--model", &model, &requests],
        "",
    ));
    assert_eq!(now.len(), then.len());
    for (now, then) in now.iter().zip(&then) {
        let score = |verdict: &Value| verdict["score"].as_f64().unwrap();
        let blamed = |verdict: &Value| verdict["parameters"][0]["name"].clone();
        assert!((score(now) - score(then)).abs() < 1e-5, "{now}\n{then}");
        assert_eq!(
            (&now["malicious"], blamed(now)),
            (&then["malicious"], blamed(then))
        );
    }
}
