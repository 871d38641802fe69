//! No command loses a file.

use std::fs;

use serde_json::json;

use crate::support::{Folder, error_of};

const TRAIN: &str = "train good.jsonl --epochs 4 --batch-size 8";

fn with_data() -> Folder {
    let folder = Folder::new();
    let rows = |label: fn(usize) -> usize| -> String {
        let row = |row| {
            let url = format!("/item?id={row}{}", ["", "'+or+1=1--"][row % 2]);
            json!({"method": "GET", "url": url, "label": label(row)}).to_string() + "\n"
        };
        (0..300).map(row).collect()
    };
    folder.write("good.jsonl", rows(|row| row % 2));
    folder.write(
        "meaningless.jsonl",
        rows(|row| parapet::store::digest(&row.to_le_bytes()).as_bytes()[9] as usize % 2),
    );
    folder
}

#[test]
fn augment_replaces_only_its_own_output() {
    let folder = with_data();
    let augment = |arguments: &str| format!("augment --epochs 1 --graft-pairs 2 {arguments}");
    folder.write("notes.txt", "mine");
    for out in ["out/a.jsonl", "b.jsonl.gz"] {
        for seed in [1, 2] {
            folder.succeeds(&augment(&format!("good.jsonl --seed {seed} --out {out}")));
        }
    }
    let own = fs::read_to_string(folder.path().join("out/a.jsonl")).unwrap();
    folder.write(
        "edited.jsonl",
        format!(
            "{own}{}\n",
            json!({"method": "GET", "url": "/", "label": 0})
        ),
    );
    for (arguments, expected) in [
        (
            "good.jsonl --out good.jsonl",
            "good.jsonl is among the inputs",
        ),
        ("out/a.jsonl --out ./out/../out/a.jsonl", "among the inputs"),
        ("out --out out/a.jsonl", "among the inputs"),
        ("- --out out/a.jsonl <out/a.jsonl", "among the inputs"),
        (
            "good.jsonl --graft out/a.jsonl --out out/a.jsonl",
            "among the inputs",
        ),
        ("good.jsonl --out notes.txt", "notes.txt exists"),
        (
            "good.jsonl --out meaningless.jsonl",
            "meaningless.jsonl exists",
        ),
        ("good.jsonl --out edited.jsonl", "edited.jsonl exists"),
        ("good.jsonl --out out", "out is not a file"),
    ] {
        let error = folder.refuses(&augment(arguments));
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn train_replaces_only_its_own_output_and_only_with_a_model_that_has_learned() {
    let folder = with_data();
    folder.write("model/notes.txt", "mine");
    for seed in [1, 2] {
        folder.succeeds(&format!("{TRAIN} --seed {seed} --out model"));
    }
    assert_eq!(
        fs::read_dir(folder.path().join("model")).unwrap().count(),
        4
    );
    folder.write("app/manifest.json", r#"{"name": "mine"}"#);
    folder.write("site/report.html", "<title>Mine</title>");
    folder.write(
        "newer/manifest.json",
        r#"{"formatVersion": 2, "files": []}"#,
    );
    folder.write(
        "other/manifest.json",
        r#"{"formatVersion": 1, "files": {"requests.jsonl.gz": ""}}"#,
    );
    for (line, expected) in [
        (format!("{TRAIN} --out app"), "manifest.json does not parse"),
        (format!("{TRAIN} --out site"), "site/report.html exists"),
        (format!("{TRAIN} --out newer"), "format version 2"),
        (format!("{TRAIN} --out other"), "another kind of artifact"),
        (
            format!("{TRAIN} --teacher model --out model/"),
            "is among the inputs",
        ),
        (
            format!("{TRAIN} --out s3:/bucket/model"),
            "write s3://BUCKET/PATH",
        ),
        (
            "train meaningless.jsonl --epochs 2 --out model".into(),
            "has learned nothing",
        ),
    ] {
        let error = folder.refuses(&line);
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_command_that_fails_leaves_the_folders_as_they_were() {
    let folder = with_data();
    fs::create_dir_all(folder.path().join("a/b")).unwrap();
    folder.write("x.probe", "mine");
    folder.write("crds/datasets.parapet.dev.yaml", "kind: Dataset");
    for (line, expected) in [
        ("train none.jsonl --out a/b", "none.jsonl does not exist"),
        ("augment none.jsonl --out x", "none.jsonl does not exist"),
        ("prune --store nonesuch", "nonesuch holds no artifacts"),
        ("prune --store a", "a holds no artifacts"),
        ("crds --out crds", "datasets.parapet.dev.yaml exists"),
    ] {
        let error = folder.refuses(line);
        assert!(error.contains(expected), "{error}");
    }
    assert!(folder.path().join("a/b").is_dir());
}

#[test]
fn prune_deletes_nothing_when_a_model_to_keep_is_mistyped() {
    let folder = Folder::copy_of("tests/fixtures/format-1/pipeline");
    fs::remove_dir_all(folder.path().join("store/resources")).unwrap();
    let error =
        folder.refuses("prune --store store --older-than 0s --delete --keep store/models/b2a9");
    assert!(error.contains("check --keep"), "{error}");
}

#[test]
fn a_temporary_file_that_cannot_be_written_names_its_folder() {
    let folder = with_data();
    fs::create_dir(folder.path().join("scratch")).unwrap();
    folder.write("table", [&b"PAR1"[..], &[0; 9000]].concat());
    let script =
        r#"trap '' XFSZ; ulimit -f 1; cat table | TMPDIR=scratch "$0" train - --out model"#;
    let error = error_of(&folder.shell(script));
    assert!(error.contains("a temporary file in scratch"), "{error}");
}

#[test]
fn a_changed_teacher_gives_another_model() {
    let folder = with_data();
    let resource = |kind, spec| json!({"apiVersion": "parapet.dev/v1alpha1", "kind": kind, "metadata": {"name": "a"}, "spec": spec});
    let dataset = resource(
        "Dataset",
        json!({"storage": {"url": "s3://unused"}, "sources": [{"url": "good.jsonl"}]}),
    );
    let training = json!({"epochs": 4, "batchSize": 8, "teacher": "teacher"});
    let job = resource(
        "TrainingJob",
        json!({"dataRef": {"kind": "Dataset", "name": "a"}, "training": training}),
    );
    folder.write("a.yaml", format!("{dataset}\n---\n{job}"));
    let is_reused = [1, 1, 2].map(|seed| {
        folder.succeeds(&format!("{TRAIN} --seed {seed} --out teacher"));
        folder
            .succeeds("run -f a.yaml")
            .contains("TrainingJob a: reused")
    });
    assert_eq!(is_reused, [false, true, false]);
}
