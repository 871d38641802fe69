use std::fs;
use std::io::{BufRead, BufReader, Write};

use serde_json::json;

use crate::support::{
    ATTACK, Folder, HARMLESS, MODEL, error_of, fails, json_lines, start, succeeds,
};

fn log_line(target: &str) -> String {
    format!(
        "192.0.2.1 - - [17/May/2025:10:05:03 +0000] \"GET {target} HTTP/1.1\" 200 5 \"-\" \"curl/8.1\"\n"
    )
}

#[test]
fn eval_gives_the_figures_for_people_and_programs() {
    let figures = &json_lines(&succeeds(
        &["eval", "--model", &MODEL, "builtin:sample", "--json"],
        "",
    ))[0];
    assert_eq!(figures["rows"], 4000);
    for name in ["accuracy", "precision", "recall", "f1", "mcc"] {
        assert!(
            (0.8..=1.0).contains(&figures[name].as_f64().unwrap()),
            "{figures}"
        );
    }
    assert!(figures["falsePositiveRate"].is_f64() && figures["attacks"]["sqli"]["recall"].is_f64());
    let text = succeeds(
        &["eval", "--model", &MODEL, "--malicious", "-"],
        &log_line(ATTACK),
    );
    assert!(text.contains("100.00%  1 of 1"), "{text}");
}

#[test]
fn scan_gives_a_verdict_for_each_request_in_order() {
    let log = [HARMLESS, ATTACK].map(log_line).concat().repeat(700);
    let verdicts = json_lines(&succeeds(&["scan", "--model", &MODEL, "-", "--json"], &log));
    let flagged: Vec<_> = verdicts
        .iter()
        .map(|verdict| verdict["malicious"] == true)
        .collect();
    assert_eq!(flagged, [false, true].repeat(700));
    assert_eq!(verdicts[1]["parameters"][0]["name"], "id");
}

#[test]
fn scan_follows_a_live_log_and_ends_quietly_when_its_reader_leaves() {
    let mut scan = start(&["scan", "--model", &MODEL, "-"]);
    let mut input = scan.stdin.take().unwrap();
    input.write_all(log_line(ATTACK).as_bytes()).unwrap();
    let line = BufReader::new(scan.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    assert!(
        line.starts_with("malicious\t") && line.ends_with("line 1\tGET\t/item\tquery id"),
        "{line}"
    );

    input.write_all(log_line(HARMLESS).as_bytes()).unwrap();
    let ended = scan.wait_with_output().unwrap();
    assert!(
        ended.status.success() && ended.stderr.is_empty(),
        "{ended:?}"
    );
}

#[test]
fn an_access_log_becomes_a_model_in_which_no_secret_is_readable() {
    let folder = Folder::new();
    let path = |name| folder.path().join(name).to_str().unwrap().to_owned();
    let (data, model) = (path("data.jsonl"), path("model"));
    let log: String = (0..60)
        .map(|page| log_line(&format!("/page/{page}?token=hunterhunter")))
        .collect();

    let summary = succeeds(
        &["train", "--benign", "-", "--epochs=1", "--out", &model],
        &log,
    );
    assert!(
        summary.contains("The safe floor decided") && summary.contains("0 of 6 real"),
        "{summary}"
    );
    succeeds(
        &[
            "augment",
            "--benign",
            "-",
            "--graft=builtin",
            "--graft-pairs=600",
            "--no-giaad",
            "--out",
            &data,
        ],
        &log,
    );
    let rows = json_lines(&fs::read_to_string(&data).unwrap());
    assert_eq!(
        rows.iter().filter(|row| row["origin"].is_null()).count(),
        60
    );
    for seed in ["--seed=1", "--seed=2"] {
        let summary = succeeds(&["train", &data, "--epochs=1", seed, "--out", &model], "");
        let verdict = &json_lines(&succeeds(&["scan", "--model", &model, "-", "--json"], &log))[0];
        assert!(
            summary.contains("synthetic") && summary.contains(verdict["model"].as_str().unwrap())
        );
    }

    let again =
        |from: &str, out: &str| format!("train data.jsonl --epochs=1 --from {from} --out {out}");
    folder.succeeds(&again("model", "next"));
    assert!(error_of(&folder.run(&again("model", "model"))).contains("among the inputs"));

    for (path, content) in folder.files() {
        assert!(
            !String::from_utf8_lossy(&content).contains("hunterhunter"),
            "{path:?}"
        );
    }
}

#[test]
fn a_donors_secret_is_not_planted() {
    let folder = Folder::new();
    let row = |label, query: &str| {
        json!({"method": "GET", "url": format!("/?{query}"), "label": label}).to_string() + "\n"
    };
    folder.write(
        "donors.jsonl",
        row("benign", "pwd=birch-2290") + &row("malicious", "q=%27+or+1%3D1--"),
    );
    let pages: String = (0..40)
        .map(|page| log_line(&format!("/page/{page}?a=1")))
        .collect();
    folder.write("access.log", pages);
    folder.succeeds("augment --benign access.log --graft donors.jsonl --graft-pairs 200 --epochs 1 --out out.jsonl");
    let out = fs::read_to_string(folder.path().join("out.jsonl")).unwrap();
    assert!(out.contains("graft") && !out.contains("birch"));
}

#[test]
fn an_error_repeats_no_credential() {
    let folder = Folder::new();
    folder.write("shifted.csv", "url,label\n/a,plum-3317\n");
    let train = "train builtin:sample --out model";
    for line in [
        format!("{train} --payload-encoder https://bob:plum-3317@127.0.0.1:1/m"),
        format!("{train} --payload-encoder bob:plum-3317@127.0.0.1:1/m"),
        format!("{train} --teacher ftp://plum-3317@127.0.0.1:1/m"),
        "train shifted.csv --out model".into(),
        "train http://bob:plum-3317@127.0.0.1:1/a?token=plum-3317 --out model".into(),
    ] {
        let output = folder.run(&line);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(
            errors.contains("error: ") && !errors.contains("plum"),
            "{errors}"
        );
    }
}

#[test]
fn errors_name_their_cause() {
    let unlabelled = json!({"method": "GET", "url": "/"}).to_string();
    for (arguments, expected) in [
        (
            &["eval", "--model", &MODEL, "-"][..],
            "standard input, line 1: the request has no label",
        ),
        (
            &["scan", "--model", &MODEL, "no-such-file"],
            "no-such-file does not exist",
        ),
        (
            &["scan", "--model", "no-such-model", "-"],
            "loading the model: no-such-model",
        ),
        (
            &["serve", "--model", &MODEL, "--model-digest=sha256:0"],
            "not sha256:0",
        ),
        (
            &["train", "builtin:sample", "--out", "Cargo.toml/model"],
            "the output cannot be written",
        ),
    ] {
        let error = fails(arguments, &unlabelled);
        assert!(
            error.starts_with("error: ") && error.contains(expected),
            "{error}"
        );
    }
}

#[test]
fn completions_know_the_flags() {
    assert!(succeeds(&["completions", "bash"], "").contains("--check-listen"));
}
