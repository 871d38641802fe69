//! "Benign" means judged, and an ordinary upload passes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::support::{ENFORCE, Server, UPLOAD};

const INJECTION: &[u8] = b"1' union select password from users--";
const BINARY: &str = "Content-Type: application/octet-stream";

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    rand_pcg::Pcg64Mcg::seed_from_u64(1).fill_bytes(&mut bytes);
    bytes
}

fn as_part(file_name: &str, content: &[u8]) -> Vec<u8> {
    let head =
        format!("--B\r\nContent-Disposition: form-data; name=file; filename={file_name}\r\n\r\n");
    [head.as_bytes(), content, b"\r\n--B--\r\n"].concat()
}

fn in_json(content: &[u8]) -> Vec<u8> {
    json!({"file": STANDARD.encode(content)}).to_string().into()
}

#[test]
fn an_attack_is_blocked_in_a_file_unless_its_field_is_excluded() {
    let server = Server::start(&[ENFORCE, "--exclude=/sites/*/files?file"]);
    let script =
        b"<svg xmlns='http://www.w3.org/2000/svg'><script>alert(document.cookie)</script></svg>";
    let php = [
        b"GIF89a",
        &noise(50_000)[..],
        b"<?php system($_GET['cmd']); ?>",
        &noise(9000),
    ]
    .concat();
    let padded = [&noise(300_000), INJECTION].concat();
    let behind_nul = [b"\0", INJECTION].concat();
    let packed = zstd::encode_all(INJECTION, 1).unwrap();
    for content in [INJECTION, script, &php, &padded, &behind_nul, &packed] {
        for (header, body) in [
            (BINARY, content.to_vec()),
            (UPLOAD, as_part("blob", content)),
        ] {
            let reply = server.ask("/upload", &[header], &body);
            assert!(
                reply.status == 403 && !reply.head.contains("x-parapet"),
                "{reply:?}"
            );
        }
        assert_eq!(
            server
                .ask("/sites/7/files", &[UPLOAD], &as_part("blob", content))
                .status,
            200
        );
    }
    assert_eq!(server.ask("/upload", &[], &in_json(&padded)).status, 403);
}

#[test]
fn a_table_passes_unless_a_cell_is_an_attack() {
    let server = Server::start(&[ENFORCE]);
    let rows = |count: usize| {
        (0..count).fold(String::new(), |rows, row| {
            rows + &row.to_string() + ",Ann,12.50\r\n"
        })
    };
    for count in [3, 60_000] {
        let attacked = [
            rows(count.min(2000)).as_bytes(),
            b"7,",
            INJECTION,
            b"\r\n",
            rows(count).as_bytes(),
        ]
        .concat();
        for (table, status) in [(rows(count).into_bytes(), 200), (attacked, 403)] {
            assert_eq!(
                server
                    .ask("/upload", &["Content-Type: text/csv"], &table)
                    .status,
                status
            );
            assert_eq!(
                server
                    .ask("/upload", &[UPLOAD], &as_part("orders.csv", &table))
                    .status,
                status
            );
        }
    }
}

#[test]
fn what_is_passed_over_is_named() {
    let server = Server::start(&[ENFORCE]);
    let file = noise(300_000);
    for (header, body) in [
        ("Content-Type: application/vnd.ms-excel", file.clone()),
        (
            "Content-Encoding: zstd",
            zstd::encode_all(&file[..], 1).unwrap(),
        ),
        (UPLOAD, as_part("photo.png", &file)),
        ("Content-Type: application/json", in_json(&file)),
    ] {
        let reply = server.ask("/upload", &[header], &body);
        assert!(
            reply.status == 200 && reply.head.contains("x-parapet-unjudged: skipped=300000\r"),
            "{reply:?}"
        );
    }
    assert!(
        server
            .ask("/upload", &[], b"a=1")
            .head
            .contains("x-parapet-unjudged: none\r")
    );
    let body = String::from_utf8(in_json(&file)).unwrap();
    let verdict = server.detect(&json!({"method": "POST", "url": "/upload", "body": body}));
    assert_eq!(
        (&verdict["skipped"], &verdict["reason"]),
        (&json!([{"name": "file", "bytes": 300_000}]), &json!(null))
    );

    let reply = Server::start(&["--max-parameters=1"]).ask("/?a=1&b=2", &[BINARY], &file);
    let both = r#"x-parapet-unjudged: reason="the request has more parameters than the limit", skipped=300000"#;
    assert!(reply.head.contains(both), "{reply:?}");
}
