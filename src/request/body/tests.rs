use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{Rng, SeedableRng};

use super::*;
use crate::request::Parsed;

type Headers<'a> = &'a [(&'a str, &'a str)];

const MULTIPART: (&str, &str) = ("Content-Type", "multipart/form-data; boundary=Bound");
const BINARY: (&str, &str) = ("Content-Type", "application/octet-stream");
const FORM: (&str, &str) = ("Content-Type", "application/x-www-form-urlencoded");
const JSON: (&str, &str) = ("Content-Type", "application/json");
const FILE: &str = r#"Content-Disposition: form-data; name="f"; filename="a.png""#;
const FIELD: &str = "Content-Disposition: form-data; name=t";
/// It has none of the signs or hints, so only reading finds it.
const TEXT: &str = "any attack (of a form unheard).";
const SIGNED: &str = "x' or 1=1--";

/// Gives its bytes a few at a time, as a network may.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
        let length = out.len().min(self.1);
        self.0.read(&mut out[..length])
    }
}

fn read_within(headers: Headers, body: &[u8], limits: &Limits) -> Parsed {
    let add = |request: Request, &(name, value): &(&str, &str)| request.with_header(name, value);
    let request = headers.iter().fold(Request::new("POST", "/"), add);
    let is_excluded = &|_, name: &str| name.rsplit('.').next() == Some("page");
    let body = Body::read(
        &request,
        &mut Trickle(body, 1000),
        limits,
        is_excluded,
        &|_| true,
    );
    request.parse_with(&body, limits, is_excluded)
}

fn read(headers: Headers, body: impl AsRef<[u8]>) -> Parsed {
    read_within(headers, body.as_ref(), &Limits::default())
}

/// The parameters of a request that was read to its end.
#[track_caller]
fn fields(headers: Headers, body: impl AsRef<[u8]>) -> Vec<String> {
    let parsed = read(headers, body);
    assert_eq!(parsed.unread, None, "{headers:?}");
    parsed
        .parameters
        .iter()
        .map(|p| format!("{}={}", p.name, p.value))
        .collect()
}

fn shows(parsed: &Parsed, text: &str) -> bool {
    parsed
        .parameters
        .iter()
        .any(|found| found.value.contains(text) || found.name.contains(text))
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    rand_pcg::Pcg64Mcg::seed_from_u64(length as u64).fill_bytes(&mut bytes);
    bytes
}

fn lines(count: usize) -> String {
    (0..count).fold(String::new(), |text, row| {
        text + &row.to_string() + "\tvalue\n"
    })
}

fn join(pieces: &[&dyn AsRef<[u8]>]) -> Vec<u8> {
    pieces
        .iter()
        .flat_map(std::convert::AsRef::as_ref)
        .copied()
        .collect()
}

fn parts(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let parts = parts
        .iter()
        .flat_map(|(head, content)| join(&[&"--Bound\r\n", head, &"\r\n\r\n", content, &"\r\n"]));
    parts.chain(*b"--Bound--\r\n").collect()
}

fn packed(coding: &str, plain: impl AsRef<[u8]>) -> Vec<u8> {
    let (mut packed, level) = (Vec::new(), flate2::Compression::default());
    let mut encoder: Box<dyn Write> = match coding {
        "gzip" => Box::new(flate2::write::GzEncoder::new(&mut packed, level)),
        "deflate" => Box::new(flate2::write::ZlibEncoder::new(&mut packed, level)),
        "raw" => Box::new(flate2::write::DeflateEncoder::new(&mut packed, level)),
        "br" => Box::new(brotli::CompressorWriter::new(&mut packed, 4096, 2, 22)),
        _ => Box::new(zstd::Encoder::new(&mut packed, 1).unwrap().auto_finish()),
    };
    encoder.write_all(plain.as_ref()).unwrap();
    drop(encoder);
    packed
}

#[test]
fn of_an_upload_all_is_read_but_the_file() {
    let body = join(&[
        &"before\r\n",
        &parts(&[(FILE, &noise(1 << 20)), (FIELD, b"text")]),
        &"after",
    ]);
    assert_eq!(
        fields(&[MULTIPART], &body),
        ["=before", "f=a.png", "t=text", "=after"]
    );
    let skipped = Skipped {
        name: "f".into(),
        bytes: 1 << 20,
    };
    assert_eq!(read(&[MULTIPART], &body).skipped, [skipped]);
}

#[test]
fn binary_content_is_skipped_whatever_it_is_declared_as_or_starts_with() {
    for length in [2000, 300_000] {
        for start in [
            "",
            "a=",
            "{",
            "[1,",
            "<",
            "\u{feff}",
            "a\0b\0",
            "\x1f\u{8b}",
            "x\u{1}",
            "%PDF-1.7\n<< /Type /Page >>",
        ] {
            for content_type in [
                "application/vnd.ms-excel",
                "application/protobuf",
                "text/plain",
                "image/png; charset=ISO-8859-1",
            ] {
                let parsed = read(
                    &[("Content-Type", content_type)],
                    join(&[&start, &noise(length)]),
                );
                assert_eq!(
                    (parsed.unread, &parsed.parameters[..]),
                    (None, &[][..]),
                    "{start} {content_type}"
                );
                assert!(parsed.skipped[0].bytes >= length);
            }
        }
    }
}

#[test]
fn text_is_read_wherever_it_is_put() {
    let utf16: Vec<u8> = TEXT.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let utf32: Vec<u8> = TEXT
        .chars()
        .flat_map(|c| u32::from(c).to_be_bytes())
        .collect();
    let message = join(&[&[0x08, 0x96, 0x01, 0x12, 33, 0x0a, 31], &TEXT]);
    let frame = |flag: u8, message: &[u8]| join(&[&[flag, 0, 0, 0, message.len() as u8], &message]);
    let mut contents = vec![
        TEXT.into(),
        join(&[&"\0", &TEXT]),
        join(&[&b"\x89PNG\r\n\x1a\n\0\0", &TEXT]),
        join(&[&b"GIF89a\x01\xff", &[0; 5000], &TEXT]),
        join(&[&vec![0; 300_000], &TEXT]),
        join(&[&noise(300_000), &TEXT]),
        join(&[&TEXT, &noise(300_000)]),
        join(&[&lines(30_000), &TEXT]),
        join(&[&lines(5000), &TEXT, &lines(30_000)]),
        format!(r#"{{"a": ["{TEXT}"]}}"#).into(),
        format!("<note id='{TEXT}'/>").into(),
        STANDARD.encode(lines(200) + TEXT).into(),
        frame(0, &message),
        frame(1, &packed("gzip", &message)),
        message,
        utf16,
        utf32,
    ];
    contents.extend(["gzip", "deflate", "zstd"].map(|coding| packed(coding, TEXT)));
    for (index, content) in contents.iter().enumerate() {
        let in_json = format!(
            r#"{{"f": "data:image/png;base64,{}"}}"#,
            STANDARD.encode(join(&[content]))
        );
        let in_base64 = format!("{FILE}\r\nContent-Transfer-Encoding: base64");
        let beside = parts(&[(FILE, lines(30_000).as_bytes()), (FILE, content)]);
        let mut ways = vec![
            read(&[BINARY], content),
            read(&[MULTIPART], parts(&[(FILE, content)])),
            read(
                &[MULTIPART],
                parts(&[(&in_base64, STANDARD.encode(content).as_bytes())]),
            ),
            read(
                &[("Content-Type", "application/grpc-web-text")],
                STANDARD.encode(content),
            ),
        ];
        ways.extend((content.len() > 1000).then(|| read(&[JSON], in_json)));
        ways.extend((index != 8).then(|| read(&[MULTIPART], beside)));
        for (way, parsed) in ways.iter().enumerate() {
            assert!(
                shows(parsed, TEXT) && parsed.unread.is_none(),
                "content {index}, way {way}: {:?}",
                parsed.unread
            );
        }
    }
    for coding in ["br", "raw"] {
        assert!(
            shows(&read(&[BINARY], packed(coding, lines(20) + TEXT)), TEXT),
            "{coding}"
        );
    }
}

#[test]
fn a_sign_of_attack_is_judged_in_what_is_otherwise_skipped() {
    for attack in [
        SIGNED,
        "<?php system($_GET['c']); ?>",
        "<script>alert(1)</script>",
        "${jndi:ldap://a/b}",
        "../../etc/passwd",
        ";cat /etc/passwd",
        "{{7*7}}",
    ] {
        let png = join(&[&b"\x89PNG\r\n\x1a\n", &noise(32_760)]);
        for around in [png, noise(200_000), lines(30_000).into()] {
            let parsed = read(
                &[MULTIPART],
                parts(&[(FILE, &join(&[&around, &attack, &around]))]),
            );
            assert!(shows(&parsed, attack.trim_prefix('x')), "{attack}");
        }
    }
    assert!(shows(
        &read(
            &[("Content-Type", "image/svg+xml")],
            "<svg><script>a()</script></svg>"
        ),
        "<script>a()"
    ));
    let decoys: Vec<u8> = (0..200)
        .flat_map(|n| join(&[&noise(n + 50), &format!("<script id={n}>")]))
        .collect();
    assert_eq!(read(&[BINARY], decoys).unread, Some(Unread::TooMuchText));
}

#[test]
fn of_a_long_text_file_the_rest_is_skipped() {
    let limit = Limits::default().max_text_bytes;
    let rows = |row: &str| {
        (0..20_000)
            .map(|id| row.replace('#', &id.to_string()))
            .collect::<String>()
    };
    let document = format!("[{}0]", rows(r#"{"id": #, "name": "n#"},"#));
    for (content_type, file) in [
        ("text/csv", lines(30_000)),
        ("text/plain", rows("key#=value\n")),
        ("application/x-ndjson", rows("{\"id\": #}\n")),
        (
            "image/svg+xml",
            format!("<svg>{}</svg>", rows(r#"<path d="M# 1"/>"#)),
        ),
        (
            "application/offset+octet-stream",
            document[..300_000].into(),
        ),
    ] {
        let whole = read(&[("Content-Type", content_type)], &file);
        for parsed in [
            whole,
            read(
                &[MULTIPART],
                parts(&[(FILE, file.as_bytes()), (FILE, document.as_bytes())]),
            ),
        ] {
            assert_eq!(parsed.unread, None, "{content_type}");
            assert!(
                parsed.size >= limit && parsed.skipped[0].bytes > file.len() - limit - 5000,
                "{content_type}"
            );
        }
    }
}

#[test]
fn of_a_text_file_the_model_gets_what_hints_at_an_attack_or_stands_out() {
    let uploaded =
        |file: &str| fields(&[MULTIPART], parts(&[(FILE, file.as_bytes())])).split_off(1);
    let markup = "# A *title*\n\n<b>Some</b> (words) & `code`; {more}\n".repeat(3);
    for ordinary in [&lines(2), &lines(30_000), &markup] {
        assert_eq!(uploaded(ordinary), [""; 0]);
    }
    assert_eq!(uploaded(&(lines(9) + "9,a|b\n")), ["f=9,a|b", "f=a|b"]);
    assert_eq!(
        uploaded(&format!("{markup}1%20union%20select%202\n{markup}")),
        ["f=1 union select 2"]
    );
    let fetch = "0014command=ls-refs\n0014agent=git/2.47.3\n0016object-format=sha1\n0009peel\n\
        001bref-prefix refs/heads/\n001aref-prefix refs/tags/\n0000";
    assert_eq!(
        fields(
            &[("Content-Type", "application/x-git-upload-pack-request")],
            fetch
        ),
        [""; 0]
    );
    // Posted as a message, the same text is one value.
    assert_eq!(
        fields(&[("Content-Type", "text/plain")], &markup),
        [format!("={markup}")]
    );
}

#[test]
fn a_padded_document_is_never_a_file() {
    let pad = "word ".repeat(60_000);
    let field = format!("{pad}{TEXT}{pad}");
    let twice = (
        "Content-Type",
        "multipart/form-data; boundary=C; boundary=Bound",
    );
    let file = String::from_utf8(parts(&[(FILE, field.as_bytes())])).unwrap();
    let within_field = |before: &str| format!("--Bound\r\n{FIELD}\r\n\r\nx{before}{file}");
    for (headers, body) in [
        (&[BINARY][..], format!(r#"{{"a": "{field}"}}"#)),
        (&[BINARY], format!(r#"{{"a": "{field}"}} and more"#)),
        (&[BINARY], format!("{}[1]", " ".repeat(300_000))),
        (
            &[("Content-Type", "text/csv")],
            format!("a={pad}&b={field}"),
        ),
        (&[FORM], format!("\n\0{field}")),
        (&[JSON], format!("/* {field} */ {{}}")),
        (&[("Content-Type", "text/xml")], format!("<a>{field}</a>")),
        (&[MULTIPART], within_field("")),
        (&[MULTIPART], within_field("\n")),
        (&[MULTIPART], file.replace("a.png", "")),
        (&[MULTIPART], file.replace("\"f\"", "\"f\\\"")),
        (
            &[MULTIPART],
            file.replace(FILE, &format!("{FILE}\r\n{FIELD}")),
        ),
        (&[MULTIPART, ("Content-Type", "text/plain")], file.clone()),
        (&[twice], file.clone()),
    ] {
        assert_eq!(
            read(headers, &body).unread,
            Some(Unread::TooMuchText),
            "{headers:?} {body:.150}"
        );
    }
}

#[test]
fn every_spelling_of_multipart_gives_the_same_fields() {
    let standard = (MULTIPART.1, "Bound", "\r\n", FILE);
    let of_type = |content_type, boundary| (content_type, boundary, "\r\n", FILE);
    let with_head = |head| (MULTIPART.1, "Bound", "\r\n", head);
    for (content_type, boundary, line_end, head) in [
        standard,
        (MULTIPART.1, "Bound", "\n", FILE),
        of_type("Multipart/Mixed;charset=utf-8;BOUNDARY=Bound", "Bound"),
        of_type(
            r#"multipart/related; type="application/json"; start="<a@b>"; boundary="a (b):'c', d=?""#,
            "a (b):'c', d=?",
        ),
        with_head("content-disposition:FORM-DATA;FILENAME=a.png;Name=f;"),
        with_head(
            "Content-Type: image/png\r\nContent-ID: <1@a.example>\r\nContent-Disposition: attachment; name=f;\r\n\tfilename=\"a.png\"; size=9",
        ),
        with_head(
            "Content-Disposition: form-data; name=f; filename*=UTF-8''a.png\r\nContent-Transfer-Encoding: binary",
        ),
    ] {
        let text = |text: &str| text.replace("Bound", boundary).replace('|', line_end);
        let body = join(&[
            &text(&format!("--Bound \t|{head}||")),
            &noise(300_000),
            &text(&format!("|--Bound|{FIELD}||text|--Bound--")),
        ]);
        assert_eq!(
            fields(&[("Content-Type", content_type)], body),
            ["f=a.png", "t=text"],
            "{content_type} {head}"
        );
    }
    let related = parts(&[
        ("Content-Type: application/json", br#"{"a": 1}"#),
        ("Content-Type: image/png", &noise(300_000)),
    ]);
    assert_eq!(
        fields(
            &[("Content-Type", "multipart/related; boundary=Bound")],
            related
        ),
        ["a=1"]
    );
    let inner = join(&[
        &"--In\r\nContent-Disposition: file; filename=b\r\n\r\n",
        &noise(300_000),
        &"\r\n--In--",
    ]);
    let nested = format!("{FIELD}\r\nContent-Type: multipart/mixed; boundary=In");
    let printable = format!("{FIELD}\r\nContent-Transfer-Encoding: quoted-printable");
    let body = parts(&[(&nested, &inner), (&printable, b"=3Cb=\r\n>"), (FIELD, b"")]);
    assert_eq!(fields(&[MULTIPART], body), ["t=b", "t=<b>", "t="]);
}

#[test]
fn a_file_in_base64_leaves_the_rest_of_its_document() {
    let file = STANDARD.encode(noise(300_001));
    let wrapped = |line_end: &str| {
        let lines = file
            .as_bytes()
            .chunks(76)
            .map(|line| str::from_utf8(line).unwrap());
        lines.collect::<Vec<_>>().join(line_end)
    };
    let in_json = |value: &str| format!(r#"{{"f": "{value}", "t": "text"}}"#);
    for (header, body) in [
        (JSON, in_json(&file)),
        (BINARY, in_json(&file.replace('+', "-").replace('/', "_"))),
        (
            JSON,
            in_json(&format!("data:image/png;base64,{}", wrapped("\\r\\n")).replace('/', "\\/")),
        ),
        (JSON, in_json(&file.replace('+', "\\u002B"))),
        (
            FORM,
            format!("f={}&t=text", file.replace('+', "%2B").replace('=', "%3D")),
        ),
        (
            ("Content-Type", "text/xml"),
            format!("<f>\n  {}\n</f><t>text</t>", wrapped("\n  ")),
        ),
        (
            MULTIPART,
            String::from_utf8(parts(&[
                (&FIELD.replace("=t", "=f"), file.as_bytes()),
                (FIELD, b"text"),
            ]))
            .unwrap(),
        ),
    ] {
        assert_eq!(fields(&[header], &body), ["f=", "t=text"], "{body:.60}");
        assert_eq!(read(&[header], &body).skipped[0].bytes, 300_001);
    }
    let behind = format!("{}{SIGNED}", &file[..4000]);
    assert!(shows(&read(&[JSON], in_json(&behind)), &SIGNED[1..]));
}

#[test]
fn words_in_a_form_are_no_base64() {
    let file = STANDARD.encode(noise(3000));
    let escaped = file.replace('+', "%2B");
    for body in [
        format!("id=1+or+true+--+{escaped}"),
        format!("id={escaped}+or+true+--+{escaped}"),
        format!("id={}1+or+true", "plain+words+1234+".repeat(100)),
    ] {
        assert!(shows(&read(&[FORM], body), " or true"));
    }
    let body = format!("photo=data:image/png;base64,{file}&t=text");
    assert_eq!(fields(&[FORM], body), ["photo=", "t=text"]);
}

#[test]
fn what_compresses_to_nothing_is_not_followed_far() {
    let file = STANDARD.encode(noise(3000));
    for (declared, body) in [
        (BINARY, join(&[&noise(30_000), &"\0<script>".repeat(9000)])),
        (BINARY, format!("[{}", "1,".repeat(1 << 20)).into()),
        (
            JSON,
            format!(r#"["{file}{}"]"#, r"\n".repeat(1 << 20)).into(),
        ),
    ] {
        let parsed = read(
            &[declared, ("Content-Encoding", "gzip")],
            packed("gzip", body),
        );
        assert_eq!(parsed.unread, Some(Unread::TooMuchText));
    }
}

#[test]
fn a_record_is_text_whatever_charset_it_was_sent_in() {
    let request = Request::new("POST", "/")
        .with_header("Content-Type", "application/json; charset=utf-16")
        .with_body(r#"{"t": "text"}"#);
    let parsed = request.parse();
    assert!(parsed.unread.is_none() && shows(&parsed, "text"));
}

#[test]
fn an_excluded_field_counts_toward_no_limit() {
    let page = "Some <b>words</b> here. ".repeat(50_000);
    let list = format!("{}1", "1,".repeat(100_000));
    let escaped = html_escape::encode_text(&page);
    for (header, body) in [
        (FORM, format!("pag%65={page}&t=text&page={page}")),
        (
            JSON,
            format!(r#"{{"page": "{page}\"", "t": "text", "page": [{list}]}}"#),
        ),
        (
            JSON,
            format!(
                r#"{{"rows": [{}{{"page": 1}}], "t": "text"}}"#,
                r#"{"page": "a"},"#.repeat(50_000)
            ),
        ),
        (
            ("Content-Type", "text/xml"),
            format!("<page>{escaped}<![CDATA[{page}]]></page><t>text</t>"),
        ),
        (
            MULTIPART,
            String::from_utf8(parts(&[
                (&FIELD.replace("=t", "=page"), page.as_bytes()),
                (&FILE.replace("\"f\"", "page"), b"<script>"),
                (FIELD, b"text"),
            ]))
            .unwrap(),
        ),
    ] {
        assert_eq!(fields(&[header], &body), ["t=text"], "{body:.60}");
    }
    let request = Request::new("GET", format!("/?page={page}&t=1"))
        .with_header("Cookie", format!("page={page}"));
    let parsed = request.parse_without(&Limits::default(), &|_, name| name == "page");
    assert_eq!((parsed.unread, parsed.parameters.len()), (None, 1));

    let broken = format!(r#"{{"page": "{page}" "t": "text"}}"#);
    assert_eq!(fields(&[JSON], &broken), ["t=text"]);
    assert_eq!(
        read(&[JSON], broken + "x").unread,
        Some(Unread::TooMuchText)
    );
}

#[test]
fn bodies_are_decompressed_and_decoded_or_else_reported() {
    let utf16: Vec<u8> = r#"{"a":"é'"}"#.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let coded = |coding| ("Content-Encoding", coding);
    let mut cases = Vec::from(
        ["gzip", "deflate", "br", "zstd"].map(|coding| (coded(coding), packed(coding, "a=é'"))),
    );
    cases.extend([
        (coded("deflate"), packed("raw", "a=é'")),
        (coded("gzip, BR"), packed("br", packed("gzip", "a=é'"))),
        (coded("gzip"), "a=é'".into()),
        (JSON, packed("gzip", packed("gzip", &utf16))),
        (
            ("Content-Type", "text/plain; charset=ISO-8859-1"),
            b"a=\xe9'".into(),
        ),
    ]);
    for (header, body) in cases {
        assert_eq!(fields(&[header], body), ["a=é'"], "{header:?}");
    }
    let plain = b"a=1 or 1=1 -- x".to_vec();
    let layered = (0..9).fold(plain.clone(), |inner, _| packed("gzip", inner));
    for (header, body, unread) in [
        (
            coded("gzip"),
            packed("gzip", vec![b'a'; 8 << 20]),
            Unread::TooCostly,
        ),
        (
            BINARY,
            packed("zstd", vec![b'a'; 8 << 20]),
            Unread::TooCostly,
        ),
        (coded("gzip"), layered, Unread::TooManyEncodings),
        (
            coded("gzip"),
            packed("gzip", &plain)[..15].into(),
            Unread::UnknownEncoding,
        ),
        (
            coded("deflate"),
            join(&[&packed("deflate", "a=1"), &plain]),
            Unread::UnknownEncoding,
        ),
        (coded("br"), plain.clone(), Unread::UnknownEncoding),
        (coded("compress"), plain.clone(), Unread::UnknownEncoding),
        (
            ("Content-Type", "text/plain; charset=ibm037"),
            plain.clone(),
            Unread::UnknownEncoding,
        ),
        (
            ("Content-Type", "application/json; charset=ibm037"),
            noise(100),
            Unread::UnknownEncoding,
        ),
        (
            ("Content-Type", "text/plain; charset=utf-16"),
            plain,
            Unread::UnknownEncoding,
        ),
    ] {
        assert_eq!(read(&[header], &body).unread, Some(unread), "{header:?}");
    }
}

#[test]
fn a_sample_parses_as_its_request_did_but_for_files() {
    let request = Request::new("POST", "/").with_header(MULTIPART.0, MULTIPART.1);
    let body = parts(&[(FILE, b"private"), (FIELD, b"text")]);
    let read = Body::read(
        &request,
        &mut &body[..],
        &Limits::default(),
        &|_, _| false,
        &|_| true,
    );
    assert_eq!(
        fields(&[MULTIPART], read.into_text(&request)),
        ["f=a.png", "t=text"]
    );
    let (request, limits) = (Request::new("PUT", "/"), Limits::default());
    let read = Body::read(
        &request,
        &mut &b"private"[..],
        &limits,
        &|_, _| false,
        &|_| true,
    );
    assert_eq!(read.into_text(&request), "");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_bytes_give_bounded_text(body: Vec<u8>, declared in 0..5usize, limit in 0..60usize) {
        let declared = [MULTIPART, JSON, FORM, ("Content-Type", "image/png; charset=sjis"), ("Content-Encoding", "deflate")][declared];
        let parsed = read_within(&[declared], &body, &Limits { max_text_bytes: limit, ..Limits::default() });
        prop_assert!(parsed.size <= 4 * limit + 4096);
    }

    /// The token makes the body go through the streaming reader, and shifts it across its buffers.
    #[test]
    fn streaming_json_loses_nothing_but_what_is_excluded(
        members in prop::collection::vec(("page|a|b", r#"x[a-z"\\,:\]}\n]{0,9}"#, any::<bool>()), 0..8),
        shift in 32_700..32_770usize,
    ) {
        let written = members.iter().map(|(key, value, is_listed)| {
            let value = if *is_listed { serde_json::json!([{"page": 1}, value]) } else { value.as_str().into() };
            format!(r#", "{key}": {value}"#)
        });
        let token = "0123456789abcdef".repeat(2);
        let body = format!(r#"{{"page": "{token}{}"{}}}"#, " ".repeat(shift), written.collect::<String>());
        let judged = members.iter().filter(|(key, ..)| key != "page").map(|(key, value, _)| format!("{key}={value}"));
        prop_assert_eq!(fields(&[JSON], body), judged.collect::<Vec<_>>());
    }

    #[test]
    fn a_delimiter_is_found_wherever_a_buffer_ends(length in 32_650..32_800usize, scale in 1..12usize) {
        let body = parts(&[(FILE, &noise(length + (scale - 1) * 32_768)), (FIELD, b"text")]);
        prop_assert_eq!(fields(&[MULTIPART], &body), ["f=a.png", "t=text"]);
    }
}
