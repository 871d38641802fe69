//! `parapet init`, `run` and `prune`, in a folder of their own and without a cluster.

use std::{
    fmt::Write,
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use parapet::api::Manifest;
use serde_json::json;
use tempfile::TempDir;

const PIPELINE: &str = "
apiVersion: parapet.dev/v1alpha1
kind: TrainingJob
metadata: {name: shop}
spec:
  dataRef: {kind: AugmentationJob, name: shop}
  training: {epochs: 2, batchSize: 8, seed: 0}
  gate: {minF1: 0.5}
---
apiVersion: parapet.dev/v1alpha1
kind: DetectorDeployment
metadata: {name: shop}
spec: {model: {trainingJobRef: {name: shop}}}
---
apiVersion: parapet.dev/v1alpha1
kind: AugmentationJob
metadata: {name: shop}
spec: {datasetRef: {name: shop}, epochs: 1, shards: 2, graft: {pairs: 4}}
---
apiVersion: parapet.dev/v1alpha1
kind: Dataset
metadata: {name: shop}
spec:
  storage: {url: 's3://unused/here', secretRef: {name: s3}}
  sources: [{url: traffic.jsonl, volumeClaim: {name: logs}}]
";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("pipeline.yaml", PIPELINE);
        folder.write_traffic(|row| row % 2);
        folder
    }

    fn write(&self, name: &str, content: &str) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    fn write_traffic(&self, label: fn(usize) -> usize) {
        let mut lines = String::new();
        for row in 0..120 {
            let url = format!("/item?id={row}{}", ["", "'+or+1=1--"][row % 2]);
            writeln!(
                lines,
                "{}",
                json!({"method": "GET", "url": url, "label": label(row)})
            )
            .unwrap();
        }
        self.write("traffic.jsonl", &lines);
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_parapet"));
        command.args(line.split(' ')).current_dir(&self.0);
        command
    }

    /// Standard output on success, and otherwise standard error.
    fn parapet(&self, line: &str) -> Result<String, String> {
        let output = self.command(line).output().unwrap();
        let [out, errors] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        if output.status.success() {
            Ok(out)
        } else {
            Err(errors)
        }
    }

    /// The last line of each stage that ran: `Dataset shop: reused …`.
    fn run(&self) -> Vec<String> {
        let output = self.parapet("run -f pipeline.yaml --no-serve").unwrap();
        output
            .lines()
            .filter(|line| !line.starts_with(' '))
            .map(String::from)
            .collect()
    }

    fn exists(&self, stage: &str) -> bool {
        self.0
            .path()
            .join(stage.rsplit(' ').next().unwrap())
            .exists()
    }
}

fn reused(stages: &[String]) -> Vec<bool> {
    stages
        .iter()
        .map(|stage| stage.contains(": reused "))
        .collect()
}

#[test]
fn only_what_an_edit_affects_runs_again_and_prune_removes_what_it_left() {
    let folder = Folder::new();
    let first = folder.run();
    assert_eq!(reused(&first), [false; 3]);
    folder.write(
        "pipeline.yaml",
        &PIPELINE
            .replace("shards: 2", "shards: 3")
            .replace("0.5", "0.4"),
    );
    assert_eq!(reused(&folder.run()), [true; 3]);
    // Without a gate, the old model is not kept to be compared with.
    folder.write(
        "pipeline.yaml",
        &PIPELINE
            .replace("seed: 0", "seed: 1")
            .replace("{minF1: 0.5}", "{}"),
    );
    let second = folder.run();
    assert_eq!(reused(&second), [true, true, false]);

    folder.write(".parapet/models/notes.txt", "not Parapet's");
    let old_model = first[2].rsplit(' ').next().unwrap();
    assert_eq!(
        folder.parapet("prune --delete").unwrap(),
        "",
        "nothing is old yet"
    );
    assert_eq!(
        folder
            .parapet(&format!(
                "prune --older-than 0s --delete --keep {old_model}"
            ))
            .unwrap(),
        ""
    );
    let listed = folder.parapet("prune --older-than 0s").unwrap();
    assert!(
        listed.starts_with(old_model) && listed.lines().count() == 1,
        "{listed}"
    );
    assert!(folder.exists(&first[2]), "a dry run deletes nothing");
    folder.parapet("prune --older-than 0s --delete").unwrap();
    assert!(!folder.exists(&first[2]) && folder.exists(".parapet/models/notes.txt"));
    assert_eq!(reused(&folder.run()), [true; 3]);
}

#[test]
fn a_model_that_fails_its_gate_is_not_served() {
    let folder = Folder::new();
    folder.write_traffic(|row| row / 2 % 2);
    folder.write("pipeline.yaml", &PIPELINE.replace("0.5", "1.0"));
    let error = folder.parapet("run -f pipeline.yaml").unwrap_err();
    assert!(
        error.contains("TrainingJob shop: the model failed spec.gate: F1"),
        "{error}"
    );
}

#[test]
fn a_first_model_that_has_learned_nothing_is_not_served_either() {
    let folder = Folder::new();
    folder.write_traffic(|row| row / 2 % 2);
    folder.write("pipeline.yaml", &PIPELINE.replace("gate: {minF1: 0.5}", ""));
    let error = folder
        .parapet("run -f pipeline.yaml --no-serve")
        .unwrap_err();
    assert!(error.contains("has learned nothing"), "{error}");
}

#[test]
fn a_refresh_with_spoilt_labels_is_refused_until_an_annotation_accepts_it_and_a_revert_passes() {
    const LOOP: &str = "
apiVersion: parapet.dev/v1alpha1
kind: Dataset
metadata: {name: shop}
spec:
  storage: {url: 's3://unused/here'}
  sources: [{url: log, label: benign}, {url: samples/passed/, label: benign}]
  cases: [{url: checked/}]
  keepSuspects: true
---
apiVersion: parapet.dev/v1alpha1
kind: TrainingJob
metadata: {name: shop, annotations: {}}
spec: {dataRef: {name: shop}, training: {epochs: 3}}
";
    let folder = Folder::new();
    folder.write("pipeline.yaml", LOOP);
    let write_log = |pages: usize, extra: &[&str]| {
        let urls = (0..pages)
            .map(|page| format!("/item/{page}?ref=mail"))
            .chain(extra.iter().map(|&url| url.into()));
        folder.write(
            "log",
            &urls
                .map(|url| json!({"method": "GET", "url": url}).to_string() + "\n")
                .collect::<String>(),
        );
    };
    write_log(300, &[]);
    folder.run();
    write_log(330, &[]);
    folder.run();

    write_log(330, &["/.env"; 60]);
    let error = folder
        .parapet("run -f pipeline.yaml --no-serve")
        .unwrap_err();
    assert!(
        error.contains("clearly worse") && error.contains("GET /.env"),
        "{error}"
    );
    let digest = &error[error.find("=sha256:").unwrap() + 1..][..71];
    folder.write(
        "pipeline.yaml",
        &LOOP.replace(
            "annotations: {}",
            &format!("annotations: {{parapet.dev/accept: '{digest}'}}"),
        ),
    );
    assert_eq!(reused(&folder.run()), [true; 2]);
    write_log(300, &[]);
    assert_eq!(reused(&folder.run()), [true; 2]);

    let history = folder.parapet("history --json").unwrap();
    let decisions = history
        .lines()
        .map(|line| line.parse::<serde_json::Value>().unwrap());
    let decisions: Vec<_> = decisions
        .map(|it| (it["passed"] == true, it["current"] == true))
        .collect();
    assert_eq!(
        decisions,
        [
            (true, false),
            (true, false),
            (false, false),
            (true, false),
            (true, true)
        ]
    );
    assert!(folder.parapet("history").unwrap().contains("GET /.env"));
}

#[test]
fn the_detector_is_served_with_a_request_to_try() {
    let folder = Folder::new();
    let mut command =
        folder.command("run -f pipeline.yaml --listen 127.0.0.1:0 --check-listen 127.0.0.1:0");
    let mut server = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .map_while(Result::ok);
    let suggestion = lines.find_map(|line| {
        Some(
            line.parse::<serde_json::Value>().ok()?["try"]
                .as_str()?
                .to_owned(),
        )
    });
    let reply = suggestion.map(|line| {
        Command::new("sh")
            .args(["-c", &line])
            .env("no_proxy", "*")
            .output()
    });
    server.kill().and_then(|()| server.wait()).unwrap();
    let verdict: serde_json::Value =
        serde_json::from_slice(&reply.unwrap().unwrap().stdout).unwrap();
    assert!(verdict["malicious"].is_boolean(), "{verdict}");
}

#[test]
fn a_source_with_a_store_of_its_own_is_never_sent_the_datasets_keys() {
    let (folder, store) = (
        Folder::new(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let source = format!(
        "[{{url: 's3://logs/a', storage: {{endpoint: 'http://{}'}}}}]",
        store.local_addr().unwrap()
    );
    folder.write(
        "pipeline.yaml",
        &PIPELINE.replace("[{url: traffic.jsonl, volumeClaim: {name: logs}}]", &source),
    );
    let mut command = folder.command("run -f pipeline.yaml --no-serve");
    // Unsigned, so that no cloud identity is looked for.
    command.envs([
        ("AWS_ACCESS_KEY_ID", "DATASETKEY"),
        ("AWS_SECRET_ACCESS_KEY", "a"),
        ("SOURCE_0_AWS_SKIP_SIGNATURE", "true"),
    ]);
    let mut run = command.spawn().unwrap();
    let head: Vec<_> = BufReader::new(store.accept().unwrap().0)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    run.kill().and_then(|()| run.wait()).unwrap();
    assert!(
        head[0].contains("/logs/a") && !head.concat().contains("DATASETKEY"),
        "{head:?}"
    );
}

#[test]
fn mistakes_are_found_before_anything_runs() {
    let folder = Folder::new();
    for (right, wrong, message) in [
        (
            "trainingJobRef: {name: shop}",
            "trainingJobRef: {name: shoq}",
            "TrainingJob shoq is referred to",
        ),
        (
            "batchSize",
            "batchsize",
            "spec.training.batchsize: unknown field",
        ),
        ("kind: Dataset", "kind: DataSet", "no kind \"DataSet\""),
        ("gate: {", "gate: {{", "pipeline.yaml"),
    ] {
        folder.write("pipeline.yaml", &PIPELINE.replace(right, wrong));
        let error = folder.parapet("run -f pipeline.yaml").unwrap_err();
        assert!(error.contains(message), "{error}");
    }
    assert!(!folder.exists(".parapet"));
}

#[test]
fn init_writes_a_whole_pipeline_and_overwrites_nothing() {
    let folder = Folder::new();
    folder.parapet("init").unwrap();
    let starter = fs::read_to_string(folder.0.path().join("parapet.yaml")).unwrap();
    let starter = Manifest::parse(&starter).unwrap();
    starter.check_references().unwrap();
    assert_eq!(
        (starter.augmentation_jobs.len(), starter.detectors.len()),
        (1, 1)
    );
    assert!(
        folder
            .parapet("init pipeline.yaml")
            .unwrap_err()
            .contains("exists")
    );
}
