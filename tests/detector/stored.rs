//! What an earlier release stored. The fixtures are its own output, and are never made again.

use std::fs;

use serde_json::Value;

use crate::support::{json_lines, succeeds};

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
