use std::fs;

use super::*;
use crate::model::Pieces;
use crate::nn::{Device, Tensor};
use crate::request::Unread;
use crate::store::Files;

const BUNDLE: &str = "tests/fixtures/format-1/model/e1bfa0eae9922d9a";

fn files() -> Files {
    let files = fs::read_dir(BUNDLE).unwrap().map(Result::unwrap);
    files
        .map(|file| {
            (
                file.file_name().into_string().unwrap(),
                fs::read(file.path()).unwrap().into(),
            )
        })
        .collect()
}

fn detector() -> Detector {
    Detector::new(
        Bundle::from_files(&files(), &Device::Cpu).unwrap(),
        "digest",
    )
    .unwrap()
}

fn prepared(detector: &Detector, body: &str) -> Arc<Prepared> {
    Arc::new(detector.prepare(Request::new("POST", "/").with_body(body).parse()))
}

fn listed(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(",")
}

#[test]
fn work_stays_in_proportion_to_size_and_far_costlier_requests_are_unread() {
    use base64::Engine;
    let detector = detector();
    let numbers = listed(4000, |n| (1000 + n).to_string());
    let words = listed(2000, |n| format!("w{n}"));
    let layered = (0..12).fold(words[..3000].to_owned(), |text, _| {
        base64::engine::general_purpose::STANDARD.encode(text)
    });
    for (body, unread) in [
        (
            format!(r#"{{"{}": [{numbers}]}}"#, "k".repeat(120)),
            Some(Unread::TooCostly),
        ),
        (
            format!(r#"{{"sensor": {{"temperatures": [{numbers}]}}}}"#),
            None,
        ),
        (
            format!(
                r#"{{"{}": {{{}}}}}"#,
                "k".repeat(60),
                listed(4000, |n| format!(r#""a{n}":1"#))
            ),
            None,
        ),
        (format!("{}={words}", "name".repeat(10)), None),
        (format!("a={layered}"), None),
        (
            format!(
                r#"{{"keywords": [{}]}}"#,
                listed(900, |n| format!(r#""{n:x}k""#))
            ),
            None,
        ),
    ] {
        let request = prepared(&detector, &body);
        assert_eq!(request.parsed.unread, unread, "{body:.70}");
        assert!(
            request.work <= 1024 + body.len() * 15 / 4 + 100,
            "{body:.70}: {}",
            request.work
        );
    }
}

#[test]
fn shortened_names_hide_no_key_and_no_value() {
    let detector = detector();
    let (attack, numbers) = ("' or 1=1--", listed(3000, |n| (1000 + n).to_string()));
    for body in [
        format!(r#"{{"measurements": {{"values": [{numbers}, "{attack}"]}}}}"#),
        format!(r#"{{"measurements": {{"values": [{numbers}], "{attack}": {{"a": 1}}}}}}"#),
    ] {
        let request = prepared(&detector, &body);
        assert_ne!(
            request.reading,
            detector.bundle().model.read(&request.parsed)
        );
        assert!(
            request
                .reading
                .all_pieces()
                .any(|piece| piece.text.contains(attack))
        );
    }
}

#[tokio::test]
async fn a_panic_fails_its_own_request_and_no_other() {
    let detector = detector();
    let heavy = || {
        prepared(
            &detector,
            &format!("a={}", listed(2000, |n| format!("w{n}"))),
        )
    };
    // No request gives a piece with more tokens than there are positions.
    let mut poisoned = Arc::into_inner(heavy()).unwrap();
    poisoned.reading = Pieces::map(&poisoned.reading, |_| "!".repeat(1000));
    let [first, poisoned, last] =
        [heavy(), Arc::new(poisoned), heavy()].map(|request| detector.detect(vec![request]));
    let (first, poisoned, last) = tokio::join!(first, poisoned, last);
    assert!(first.is_ok() && poisoned.is_err() && last.is_ok());
    assert!(detector.is_healthy() && detector.detect(vec![heavy()]).await.is_ok());
}

#[test]
fn a_model_that_can_no_longer_score_is_unhealthy() {
    let detector = detector();
    let bias = &detector.bundle().model.weights.0["payload.classifier.bias"];
    bias.slice_set(&Tensor::new(&[[f32::NAN]], &Device::Cpu).unwrap(), 0, 0)
        .unwrap();
    assert!(
        detector
            .judge(vec![Request::new("GET", "/?new=1").parse()])
            .is_err()
    );
    assert!(!detector.is_healthy());
}

#[test]
fn a_bundle_that_cannot_serve_is_refused() {
    use crate::nn::Tensors;
    type Spoil = fn(&mut serde_json::Value, &mut Tensors);
    let spoilt: [(Spoil, &str); 4] = [
        (
            |description, weights| {
                description["config"]["channels"]["payload"]["encoder"]["positions"] = 32.into();
                let positions = weights.0.get_mut("payload.encoder.positions").unwrap();
                *positions = positions.narrow(0, 0, 32).unwrap();
            },
            "has 32 positions",
        ),
        (
            |description, _| description["threshold"] = 50.into(),
            "threshold 50",
        ),
        (
            |description, _| {
                drop(
                    description["config"]["channels"]
                        .as_object_mut()
                        .unwrap()
                        .remove("payload"),
                );
            },
            "no use for the weight payload.",
        ),
        (
            |_, weights| {
                let tokens = weights.0.get_mut("url.encoder.tokens").unwrap();
                *tokens = tokens.log().unwrap();
            },
            "url.encoder.tokens is not a number",
        ),
    ];
    for (spoil, expected) in spoilt {
        let mut files = files();
        let mut description = serde_json::from_slice(&files["bundle.json"]).unwrap();
        let mut weights = Tensors::from_safetensors(&files["model.safetensors"]).unwrap();
        spoil(&mut description, &mut weights);
        files.insert("bundle.json".into(), description.to_string().into());
        files.insert(
            "model.safetensors".into(),
            weights.to_safetensors().unwrap().into(),
        );
        let error = Bundle::from_files(&files, &Device::Cpu)
            .err()
            .unwrap()
            .to_string();
        assert!(error.contains(expected), "{error}");
    }
}
