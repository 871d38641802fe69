//! Logs in the layouts of common proxies, clouds and shippers. The samples are model-written.

use serde_json::{Map, Value};

use crate::support::{Folder, json_lines};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/logs");

#[test]
fn each_layout_is_read_rightly_without_flags_or_warnings() {
    let folder = Folder::copy_of(SAMPLES);
    let expected: Map<_, _> =
        serde_json::from_str(include_str!("../fixtures/logs/expected.json")).unwrap();
    let essence = |record: &Value| {
        let url = record["url"]
            .as_str()
            .unwrap()
            .trim_start_matches("https://example.com");
        format!("{} {url} {}", record["method"], record["body"])
    };
    for (name, requests) in &expected {
        let output = folder.run(&format!("convert {name}"));
        let [text, log] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(log.is_empty() || name == "mixed", "{name}: {log}");
        let found: Vec<_> = json_lines(&text).iter().map(essence).collect();
        assert_eq!(
            found,
            requests
                .as_array()
                .unwrap()
                .iter()
                .map(essence)
                .collect::<Vec<_>>(),
            "{name}"
        );
        let has_agents = !["haproxy", "json-", "payload"]
            .iter()
            .any(|start| name.starts_with(start));
        assert!(
            !has_agents || text.contains("Mozilla/5.0 (X11; Linux x86_64; rv:146.0)"),
            "{name}"
        );
        assert!(
            !text.contains("FAKEsession")
                && !text.contains("FAKEtoken")
                && !text.contains("REDACTED"),
            "{name}"
        );
    }
    assert!(
        folder
            .succeeds("convert aws-waf.jsonl --keep-secrets")
            .contains(r#""Cookie":"session=FAKEsession"#)
    );
}

#[test]
fn a_folder_names_what_it_skips_fails_on_traffic_that_it_cannot_read_and_takes_patterns() {
    let folder = Folder::copy_of(&format!("{SAMPLES}/mixed"));
    folder.write("notes/README", "Logs of the shop.\n");
    folder.write("lost+found/#12", "GET half a line");
    let log = String::from_utf8(folder.run("convert .").stderr).unwrap();
    assert!(
        ["error.log", "ELBAccessLogTestFile", "README"]
            .iter()
            .all(|name| log.contains(&format!("{name} was skipped"))),
        "{log}"
    );
    assert!(
        folder
            .refuses("convert error.log")
            .contains("holds no requests")
    );

    folder.write("old/odd.log", "GET | /a | 200\n");
    assert!(folder.refuses("convert .").contains("old/odd.log"));
    assert_eq!(folder.succeeds("convert 'access*'").lines().count(), 5);
    assert_eq!(
        folder
            .succeeds("convert '**/o*.log' --log-format '$request_method | $uri | $status'")
            .lines()
            .count(),
        1
    );
    assert!(
        folder
            .refuses("convert 'nothing*'")
            .contains("nothing* does not exist")
    );
}
