use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::dataset::Label;
use crate::request::Request;

const COMBINED: &str = r#"192.0.2.1 - ann [17/May/2025:10:05:03 +0000] "POST /a?b=\x22c\" HTTP/1.1" 200 5 "-" "curl/8""#;
const TABLE: &str =
    "Method,URL,User-Agent,response_body\nPOST,\"/a?b=\"\"c\"\"\",curl/8,no input\n";

/// One request in every text format.
const SAME_REQUEST: [&str; 23] = [
    r#"<134>1 2025-05-17T10:05:03Z web nginx 7 - - {"method": "POST", "path": "/a", "qs": "b=\"c\"", "ua": "curl/8"}"#,
    r#"[pod/web-1/envoy] 2025-05-17T10:05:03.1Z [2025-05-17T10:05:03.310Z] "POST /a?b="c" HTTP/2" 204 - 154 0 226 100 "10.0.35.28" "curl/8" "cc21" "shop" "10.0.2.1:80""#,
    "2025-05-17T10:05:03.1Z stdout P {\"verb\": \"POST\", \"uri\": \"/a?b=\n2025-05-17T10:05:03.1Z stderr F oh no\n2025-05-17T10:05:03.1Z stdout F \\\"c\\\"\", \"agent\": \"curl/8\"}",
    r#"{"logEvents": [{"message": "{\"log\": \"at=info method=POST path=/a?b=\\\"c\\\" agent=curl/8\"}"}, {"level": "info", "msg": "ready"}]}"#,
    r#"{"hits": {"hits": [{"_source": {"nginx": {"access": {"method": "POST", "url": "/a?b=\"c\"", "agent": "curl/8"}}}}]}}"#,
    r#"{"RequestMethod": "POST", "RequestPath": "/a?b=\"c\"", "request_User-Agent": "curl/8", "level": "info", "msg": ""}"#,
    r#"{"method": "POST", "url": "/a?b=\"c\"", "headers": [["User-Agent", "curl/8"], ["Cookie", "REDACTED"]]}"#,
    "host:\tmethod:POST\turi:/a?b=\"c\"\tua:curl/8",
    "#separator \\x09\n#fields\tts\tmethod\turi\tuser_agent\n1747476303.1\tPOST\t/a?b=\"c\"\tcurl/8\n#close",
    r#"owner bucket [17/May/2025:10:05:03 +0000] 192.0.2.1 - 3E57 REST.POST.OBJECT a "POST /a?b=\"c\" HTTP/1.1" 200 - 113 - 7 - "-" "curl/8" -"#,
    r#"{"streams": [{"stream": {}, "values": [["1", "192.0.2.1 - - [17/May/2025:10:05:03 +0000] \"POST /a?b=\\x22c\\x22 HTTP/1.1\" 200 5 \"-\" \"curl/8\""]]}]}"#,
    COMBINED,
    TABLE,
    r#"shop:443 192.0.2.1 - - [17/May/2025:10:05:03 +0000] "POST /a?b=\"c\" HTTP/2.0" 200 5 "-" "curl/8" "-" 0.1"#,
    r#"[2025-05-17T10:05:03.310Z] "POST /a?b="c" HTTP/2" 204 - 154 0 226 100 "10.0.35.28" "curl/8" "cc21" "shop" "10.0.2.1:80""#,
    r#"[2025-05-17T10:05:03.310Z] "POST /a?b="c" HTTP/1.1" 200 - via_upstream - "-" 0 135 4 4 "-" "curl/8" "8496" "shop" "10.4.1.2:80" inbound|80|| - default"#,
    r#"h2 2025-05-17T10:05:03.1Z app/lb/50 192.0.2.1:28 10.0.0.1:80 0.0 0.1 0.0 200 200 34 366 "POST /a?b=\"c\" HTTP/2.0" "curl/8" - - arn "Root=1""#,
    r#"{"request": "POST /a?b=\"c\" HTTP/1.1", "uri": "/a", "status": 200, "http_user_agent": "curl/8", "http_referer": ""}"#,
    r#"{"request_method": "POST", "uri": "/a", "args": "b=\"c\"", "body_bytes_sent": 5, "user_agent": "curl/8"}"#,
    r#"{"request": {"method": "POST", "uri": "/a?b=\"c\"", "headers": {"User-Agent": ["curl/8"]}}, "resp_headers": {"A": ["b"]}}"#,
    r#"[{"method": "POST", "url": "/a?b=\"c\"", "headers": {"User-Agent": "curl/8"}}]"#,
    r##"{"log": {"pages": [], "entries": [{"request": {"method": "GET", "url": "data:,"}}, {"response": {}, "request": {"method": "POST",
        "url": "/a?b=\"c\"#top", "headers": [{"name": ":path", "value": "/a"}, {"name": "User-Agent", "value": "curl/8"}]}}]}}"##,
    "Export of May;;\r\n\r\nverb;Path;headers\r\n;;\r\nPOST;/a?b=\"c\" HTTP/1.1;User-Agent: curl/8\r\nverb;Path;headers\r\n",
];

fn read_all(content: &[u8], mapping: &[&str]) -> Result<(Vec<Record>, Option<String>)> {
    let columns = mapping.iter().map(|text| text.parse().unwrap()).collect();
    read_with(
        content,
        &Options {
            columns,
            log_format: None,
        },
    )
}

fn read_with(content: &[u8], options: &Options) -> Result<(Vec<Record>, Option<String>)> {
    let mut records = Vec::new();
    let warning = read("file", content, options, &mut |record, _| {
        records.push(record);
        Ok(())
    })?;
    Ok((records, warning))
}

fn labels(content: &str) -> Vec<(Option<Label>, Option<String>)> {
    let (records, _) = read_all(content.as_bytes(), &[]).unwrap();
    records
        .into_iter()
        .map(|record| (record.label, record.attack))
        .collect()
}

#[test]
fn every_format_gives_the_same_request_plain_or_compressed() {
    let expected = Request::new("POST", r#"/a?b="c""#).with_header("User-Agent", "curl/8");
    for content in SAME_REQUEST {
        for bytes in [
            content.into(),
            zstd::encode_all(content.as_bytes(), 1).unwrap(),
        ] {
            let (mut records, warning) = read_all(&bytes, &[]).unwrap();
            let logged = [200, 204].into_iter().find(|status| {
                [" ", ","]
                    .iter()
                    .any(|end| content.contains(&format!(" {status}{end}")))
            });
            assert_eq!(records[0].status.take(), logged, "{content}");
            assert_eq!(
                (records, warning),
                (vec![expected.clone().into()], None),
                "{content}"
            );
        }
    }
}

/// The file is pyarrow's: `write_table` of these two rows, with the headers as a map.
#[test]
fn parquet_is_read() {
    let (records, _) = read_all(include_bytes!("requests.parquet"), &[]).unwrap();
    let first = Request::new("GET", "/a?b=é").with_header("Cookie", "c=d");
    let second = Request::new("POST", "/e").with_body("f=1'--");
    assert_eq!(
        records,
        [
            Record::labelled(first, Label::Benign),
            Record::labelled(second, Label::Malicious)
        ]
    );
}

#[test]
fn unusual_columns_can_be_mapped() {
    let content = b"Seite\tBrowser\tUrteil\turl\n/a\tcurl\tTRUE\t/not/this";
    let (records, _) = read_all(
        content,
        &["url=Seite", "header:User-Agent=Browser", "label=Urteil"],
    )
    .unwrap();
    let request = Request::new("GET", "/a").with_header("User-Agent", "curl");
    assert_eq!(records, [Record::labelled(request, Label::Malicious)]);
    let error = read_all(content, &["label=Verdict"]).unwrap_err();
    assert_eq!(error.to_string(), "file has no column named Verdict");
}

#[test]
fn the_papers_ways_of_labelling_are_understood() {
    let expected = [
        (Some(Label::Benign), None),
        (Some(Label::Malicious), Some("SQL Injection".into())),
    ];
    assert_eq!(
        labels("request_http_request,000 - NORMAL,66 - SQL Injection\n/a,1,0\n/b,0,1"),
        expected
    );
    let bare = r#"{"request": {"method": "GET", "url": "/a"}, "response": {}}"#;
    let tagged = bare.replace(r#""url""#, r#""Attack_Tag": "SQL Injection", "url""#);
    assert_eq!(labels(&format!("[{bare}, {tagged}]")), expected);
    assert_eq!(labels(&format!("[{bare}]")), [(None, None)]);
}

#[test]
fn a_few_lines_without_a_request_are_reported_and_many_are_an_error() {
    let log = |good| {
        format!(
            "{}{}",
            format!("{COMBINED}\n").repeat(good),
            COMBINED.replace("POST ", "")
        )
    };
    let (records, warning) = read_all(log(30).as_bytes(), &[]).unwrap();
    let expected =
        "file, line 31: the client sent no valid request line (1 of 31 rows hold no request)";
    assert_eq!((records.len(), warning.as_deref()), (30, Some(expected)));
    assert!(
        read_all(log(3).as_bytes(), &[])
            .unwrap_err()
            .to_string()
            .starts_with("file, line 4")
    );
}

#[test]
fn a_part_of_the_request_under_an_unknown_name_is_an_error_whose_advice_works() {
    let good = r#"{"method": "GET", "url": "/"}"#.to_owned() + "\n";
    for (content, advice, expected) in [
        ("Aktion,url\nPUT,/a".to_owned(), "method=Aktion", "PUT /a "),
        (
            good.repeat(99) + r#"{"method": "GET", "url": "/a", "search_terms": "b=1"}"#,
            "query=search_terms",
            "GET /a?b=1 ",
        ),
        (
            r#"{"method": "PUT", "path": "/a", "form_values": {"b": 1}}"#.into(),
            "body=form_values",
            r#"PUT /a {"b":1}"#,
        ),
    ] {
        let error = format!("{:#}", read_all(content.as_bytes(), &[]).unwrap_err());
        assert!(error.contains(&format!("--column {advice}")), "{error}");
        let Request {
            method, url, body, ..
        } = read_all(content.as_bytes(), &[advice])
            .unwrap()
            .0
            .pop()
            .unwrap()
            .request;
        assert_eq!(format!("{method} {url} {body}"), expected);
        assert!(
            read_all(
                content.as_bytes(),
                &[&format!("ignore={}", advice.split_once('=').unwrap().1)]
            )
            .is_ok()
        );
    }
    let shipped = br#"{"path": "/var/log/a.log", "message": "GET; /a; 200"}"#;
    assert!(
        read_all(shipped, &[])
            .unwrap_err()
            .to_string()
            .contains("--log-format")
    );
    assert!(
        read_all(shipped, &["url=message"])
            .unwrap_err()
            .to_string()
            .contains("no request target")
    );
}

#[test]
fn a_users_own_format_is_read_with_or_without_its_directive_and_inside_envelopes() {
    let expected = Request::new("POST", "/a?b=1").with_header("x-tenant", "a \"b\"");
    for (format, line) in [
        (
            r#"$time_local|$request_method|$uri$is_args$args|"$http_x_tenant"|$status"#,
            r#"17/May/2025:10:05:03 +0000|POST|/a?b=1|"a \x22b\x22"|200"#,
        ),
        (
            "log_format mine escape=default '$status $request '\n  '\"$http_x_tenant\"';",
            r#"200 POST /a?b=1 HTTP/1.1 "a \x22b\x22""#,
        ),
        (
            r#"LogFormat "%t %m %U%q %>s 100%% \"%{x-tenant}i\"" mine"#,
            r#"[17/May/2025:10:05:03 +0000] POST /a?b=1 200 100% "a \"b\"""#,
        ),
    ] {
        let options = Options {
            log_format: Some(format.into()),
            ..Options::default()
        };
        for content in [
            line.into(),
            serde_json::json!({"log": line}).to_string(),
            format!("2025-05-17T10:05:03Z stdout F {line}"),
        ] {
            let (records, _) = read_with(content.as_bytes(), &options).unwrap();
            assert_eq!(
                (&records[0].request, records[0].status),
                (&expected, Some(200)),
                "{content}"
            );
        }
    }
}

#[test]
fn envelopes_past_the_limit_are_refused() {
    let nested =
        |depth| "2025-05-17T10:05:03Z stdout F ".repeat(depth) + r#"{"method": "GET", "url": "/"}"#;
    assert!(read_all(nested(10).as_bytes(), &[]).is_ok());
    assert!(
        format!(
            "{:#}",
            read_all(nested(100_000).as_bytes(), &[]).unwrap_err()
        )
        .contains("more than 10 envelopes")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_quick_way_through_a_combined_line_agrees_with_the_pattern(at: prop::sample::Index, junk in r#"[\[\]"a /-]{0,3}"#) {
        let line = r#"192.0.2.1 - ann [17/May/2025:10:05:03 +0000] "GET /a?b=c HTTP/1.1" 200 5 "http://d/" "curl/8" 0.1"#;
        let (before, after) = line.split_at(at.index(line.len()));
        let line = [before, &junk, after].concat();
        if let (Some(quick), Some(Ok(Some(slow)))) = (combined::read(line.as_bytes()), access_log::read_known(format!("shop:80 {line}").as_bytes())) {
            prop_assert_eq!(quick, slow);
        }
    }

    #[test]
    fn damage_gives_requests_or_an_error_that_names_the_file(
        content in prop::sample::select(&SAME_REQUEST[..]),
        at: prop::sample::Index,
        junk in r#"[\[\]{}",;:\\\n ]{0,3}\PC{0,2}"#,
    ) {
        let (before, after) = content.split_at(at.index(content.len()));
        match read_all([before, &junk, after].concat().as_bytes(), &[]) {
            Ok((records, _)) => prop_assert!(records.iter().all(|record| !record.request.url.is_empty())),
            Err(error) => prop_assert!(error.to_string().contains("file")),
        }
    }
}
