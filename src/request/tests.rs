use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::settings::Limits;

fn get(url: &str) -> Request {
    Request::new("GET", url)
}

fn post(body: &str) -> Request {
    Request::new("POST", "/").with_body(body)
}

/// The parameters as `location name=value`.
fn read(request: &Request) -> Vec<String> {
    let parsed = request.parse();
    assert_eq!(parsed.unread, None);
    let describe = |p: &Parameter| format!("{} {}={}", p.location, p.name, p.value);
    parsed.parameters.iter().map(describe).collect()
}

#[test]
fn the_url_is_method_and_decoded_path_in_lower_case() {
    for (target, url) in [
        ("/Shop//Item%2FX?id=1", "get /shop/item/x"),
        ("/a/../%252e%252e/b+c", "get /a/../../b+c"),
        ("http://Example.com:8080/A?b", "get /a"),
        ("https://[::1]:8443", "get /"),
        ("http://localhost:8080.OLD", "get .old"),
    ] {
        assert_eq!(get(target).parse().url, url);
    }
}

#[test]
fn values_are_decoded_until_nothing_changes() {
    for (written, decoded) in [
        ("%25253Cb%253E+x%2By", "<b> x+y"),
        ("Jam%F3n+%C3%B3", "Jam%F3n ó"),
        ("a%00%2500%c0%ae", "a%00%00%c0%ae"),
        ("100%+%zz%4", "100% %zz%4"),
        ("%EF%BC%9Cb%EF%BC%9E%EF%BC%853C", "<b><"),
        ("%26lt;b%26%23x3e;+R%26D", "<b> R&D"),
    ] {
        let request = get(&format!("/?q={written}"));
        assert_eq!(read(&request), [format!("query q={decoded}")]);
    }
}

#[test]
fn a_link_is_taken_apart_unless_its_ampersands_may_be_an_attack() {
    let referred = |link: &str| read(&get("/").with_header("Referer", link));
    assert_eq!(
        referred("https://a.example/s?q=%3Cb%3E+x&next=%2Fb%3Fc%3D1%2527&e=#top"),
        [
            "<b> x",
            "1'",
            "/b?c=",
            "https://a.example/s?q=&next=&e=#top"
        ]
        .map(|value| format!("header referer={value}"))
    );
    for whole in ["http://a/?x=1&whoami", "/?x=1 && y=2", "/?x='/*&y=*/or'"] {
        assert_eq!(referred(whole), [format!("header referer={whole}")]);
    }
}

#[test]
fn lines_of_json_and_calendars_are_read_by_their_values() {
    let envelope = post("{\"a\":1}\n' or\n1=1\n{\"b\":{\"c\":\"\\u003c\"}}\n");
    for kind in ["application/json", "text/plain", "application/x-ndjson"] {
        let request = envelope.clone().with_header("Content-Type", kind);
        assert_eq!(
            read(&request),
            ["body a=1", "body =' or\n1=1\n", "body b.c=<"]
        );
    }
    let calendar = post("BEGIN:VCALENDAR\r\nSUMMARY;LANGUAGE=en:a\\, <scr\r\n ipt>\r\n");
    assert_eq!(
        read(&calendar),
        [
            "body BEGIN=VCALENDAR",
            "body SUMMARY;LANGUAGE=en=a, <script>"
        ]
    );
}

#[test]
fn deflated_saml_and_percent_u_escapes_are_opened() {
    let message =
        r#"<!DOCTYPE a [<!ENTITY e SYSTEM "file:///etc/passwd">]><samlp:AuthnRequest ID="&e;"/>"#;
    let mut deflated = Vec::new();
    let mut encoder =
        flate2::read::DeflateEncoder::new(message.as_bytes(), flate2::Compression::best());
    std::io::Read::read_to_end(&mut encoder, &mut deflated).unwrap();
    let request =
        get("/sso").with_field(Location::Query, "SAMLRequest", &STANDARD.encode(deflated));
    assert_eq!(read(&request)[0], format!("query SAMLRequest={message}"));
    assert_eq!(
        read(&get("/?q=%u003cb%u003E%u0000%uzz")),
        ["query q=<b>%u0000%uzz"]
    );
}

#[test]
fn trace_and_cdn_headers_are_left_out_only_in_their_usual_form() {
    for (name, usual) in [
        ("tracestate", "dd=s:1;t.dm:-0,congo=t61rcWkgMzE"),
        (
            "baggage",
            "sentry-environment=production,sentry-release=shop%401.2.0",
        ),
        ("cf-visitor", r#"{"scheme":"https"}"#),
        ("cf-ipcity", "São Paulo"),
        ("cdn-loop", "cloudflare; loops=1"),
        (
            "x-amz-cf-id",
            "k7Qp2LmZx9RtV4bN-Jd0sWc8YhE3uA6gPfT1oXi5MnBzKqLr_vGyHw==",
        ),
        ("cloudfront-viewer-country", "DE"),
        ("x-datadog-trace-id", "7277407061855694839"),
        ("x-datadog-tags", "_dd.p.dm=-0,_dd.p.tid=6512bd43d9caa6e0"),
        ("x-envoy-original-path", "/shop/item?id=1"),
        ("x-envoy-original-host", "shop.example"),
        (
            "x-envoy-decorator-operation",
            "shop.default.svc.cluster.local:80/*",
        ),
        (
            "x-azure-ref",
            "20260105T101500Z-17d8c9f4b6hx2k7pqr3v0000000001a0",
        ),
        ("x-forwarded-prefix", "/app"),
        ("x-original-url", "https://shop.example/a/b"),
    ] {
        assert_eq!(read(&get("/").with_header(name, usual)), [""; 0], "{name}");
        for attack in [
            "' or 1=1--",
            ";cat /etc/passwd",
            "/../../etc/passwd",
            "${jndi:ldap://a/b}",
            "|id",
        ] {
            assert!(
                !read(&get("/").with_header(name, format!("{usual}{attack}"))).is_empty(),
                "{name} {attack}"
            );
        }
    }
}

#[test]
fn repeated_and_nameless_fields_are_all_read() {
    let request = get("/?a=1&a=2&&token&%3Cb%3E=").with_header("Cookie", "s=1; t=%27;u");
    let expected = [
        "query a=1",
        "query a=2",
        "query =token",
        "query <b>=",
        "cookie s=1",
        "cookie t='",
        "cookie =u",
    ];
    assert_eq!(read(&request), expected);
}

#[test]
fn json_is_read_leaf_by_leaf_whatever_its_declared_type() {
    let body = r#"{"a": {"b": [1, {"c": "\u003c\ud800"}, true], "e": {}}, "a": "again \"%27\""}"#;
    let request = post(body).with_header("Content-Type", "application/x-www-form-urlencoded");
    let expected = [
        "body a.b=1",
        "body a.b.c=<\u{FFFD}\u{FFFD}\u{FFFD}",
        "body a.b=true",
        "body a.e=",
        "body a=again \"'\"",
    ];
    assert_eq!(read(&request), expected);
}

#[test]
fn a_body_that_does_not_parse_is_read_as_text() {
    assert_eq!(
        read(&post(r#"{"a": "' or 1=1"#)),
        [r#"body ={"a": "' or 1=1"#]
    );
    assert_eq!(read(&post("a=1+2&b=3")), ["body a=1 2", "body b=3"]);
}

#[test]
fn wrapped_values_are_unwrapped() {
    let wrapped = STANDARD.encode(r#"{"id":"1' or '1'='1"}"#);
    let request = get("/").with_header("Cookie", format!("state={wrapped}"));
    let expected = [
        "cookie state.id=1' or '1'='1".to_owned(),
        format!("cookie state={wrapped}"),
    ];
    assert_eq!(read(&request), expected);

    let token = get("/?t=66A44E0CD82358144465E92CC6E4CDCC&city=San+Sebastian");
    assert_eq!(read(&token).len(), 2);
}

#[test]
fn no_wrapping_hides_a_value() {
    let attack = "<script>alert('x')</script>";
    let entities = html_escape::encode_quoted_attribute(attack).into_owned();
    let escaped = format!("\"{}\"", attack.replace('<', "\\u003c"));
    let wrappings = [
        STANDARD.encode(attack),
        STANDARD.encode(STANDARD.encode(&entities)),
        format!("Basic {}", STANDARD.encode(attack)),
        format!(r#"{{"a":[{escaped}]}}"#),
        escaped,
        entities,
    ];
    let host = Request::new("POST", "/p?q=1")
        .with_header("Cookie", "c=1")
        .with_header("X-A", "1");
    for body in ["f=1", r#"{"j":"1"}"#, "<?xml version='1.0'?><a>1</a>"] {
        let host = host.clone().with_body(body);
        for slot in host.slots() {
            let count = if slot.location == Location::Path {
                2
            } else {
                wrappings.len()
            };
            for wrapped in &wrappings[..count] {
                let parameters = host.with_value(&slot, wrapped).parse().parameters;
                assert!(
                    parameters.iter().any(|p| p.value == attack),
                    "{slot:?} {wrapped}"
                );
            }
        }
    }
}

#[test]
fn xml_is_read_value_by_value_and_its_entities_stay_unexpanded() {
    let body = r#"<?xml version="1.0"?><!DOCTYPE a [<!ENTITY x SYSTEM "file:///x">]>
        <a id="&lt;1"> <b>un<!--c-->ion <![CDATA[<i>]]>&amp;&x;</b><e/></a>"#;
    let expected = [
        r#"body =<!DOCTYPE a [<!ENTITY x SYSTEM "file:///x">]>"#,
        "body a.@id=<1",
        "body =<!--c-->",
        "body a.b=union <i>&&x;",
        "body a.e=",
    ];
    assert_eq!(read(&post(body)), expected);
    let broken = post("<a><b>x</a>").with_header("Content-Type", "text/xml");
    assert_eq!(read(&broken), ["body =<a><b>x</a>"]);
}

const MULTIPART: (&str, &str) = ("Content-Type", "multipart/form-data; boundary=B");
const FIELD_HEAD: &str = "--B\r\nContent-Disposition: form-data; name=t\r\n\r\n";

#[test]
fn routine_headers_are_left_out_only_in_their_expected_form() {
    for (name, value) in [
        (
            "Accept",
            "text/html,application/xhtml+xml,*/*;q=0.8,application/signed-exchange;v=b3",
        ),
        ("Accept-Language", "de-CH, en;q=0.5"),
        ("Cache-Control", "max-age=0"),
        ("Content-Type", "multipart/form-data; boundary=----x1"),
        ("Host", "shop.example:8443"),
        ("Origin", "https://shop.example"),
        (
            "Sec-CH-UA",
            r#""Not)A;Brand";v="99", "Google Chrome";v="127""#,
        ),
        ("Sec-Fetch-User", "?1"),
        ("If-None-Match", r#"W/"5e-1a2b""#),
        ("If-Modified-Since", "Mon, 21 Nov 2022 18:15:21 GMT"),
        ("Range", "bytes=0-"),
        ("Via", "1.1 edge.example (squid/5.7)"),
        ("Forwarded", r#"for="[2001:db8::1]:443";proto=https"#),
        ("X-Forwarded-For", "203.0.113.7, 2001:db8::1"),
        ("X-Cloud-Trace-Context", "105445aa7843bc8b/1;o=1"),
        (
            "X-Forwarded-Client-Cert",
            r#"Hash=5e1a;Subject="";URI=spiffe://cluster.local/ns/a/sa/b"#,
        ),
        ("X-Request-Id", "6a20410a-7cdc-4ebe-9c98-545bca1de72d"),
    ] {
        assert_eq!(read(&get("/").with_header(name, value)), [""; 0], "{name}");
        for attack in [
            "' or 1=1--",
            "${jndi:ldap://x/a}",
            "/../../etc/passwd",
            ";cat x",
            "<b>",
        ] {
            for value in [attack.to_owned(), format!("{value}{attack}")] {
                let expected = format!("header {}={value}", name.to_lowercase());
                assert_eq!(read(&get("/").with_header(name, value)), [expected]);
            }
        }
    }
}

#[test]
fn each_limit_is_reported() {
    let limits = Limits::default();
    let nested = |depth| format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
    let long_names = format!(r#"{{"{}":[{}1]}}"#, "k".repeat(60_000), "1,".repeat(1000));
    for (body, unread) in [
        (
            format!("q={}", "x ".repeat(limits.max_text_bytes)),
            Some(Unread::TooMuchText),
        ),
        (long_names, Some(Unread::TooMuchText)),
        ("a=1&".repeat(limits.max_parameters), None),
        (
            "a=1&".repeat(limits.max_parameters + 1),
            Some(Unread::TooManyParameters),
        ),
        (nested(limits.max_depth), None),
        (nested(limits.max_depth + 1), Some(Unread::TooDeep)),
        (
            format!("a=%{}27", "25".repeat(50)),
            Some(Unread::TooManyEncodings),
        ),
    ] {
        assert_eq!(post(&body).parse().unread, unread, "{body:.20}");
    }
}

#[test]
fn repeated_headers_survive_json() {
    let line = r#"{"method":"GET","url":"/","headers":{"A":"1","A":["2","3"],"B":4},"body":null}"#;
    let request: Request = serde_json::from_str(line).unwrap();
    let written = serde_json::to_string(&request).unwrap();
    assert_eq!(
        written,
        r#"{"method":"GET","url":"/","headers":{"A":["1","2","3"],"B":"4"}}"#
    );
    assert_eq!(serde_json::from_str::<Request>(&written).unwrap(), request);
}

#[test]
fn a_new_value_leaves_all_other_bytes_alone() {
    let request = post("n=Jam%F3n+Ib%E9rico&x=%7e").with_header("Content-Length", "25");
    let slot = &request.slots()[0];
    assert_eq!(slot.value, "Jam%F3n Ib%E9rico");
    let changed = request.with_value(slot, "Jam%F3n & 5%");
    assert_eq!(changed.body, "n=Jam%F3n+%26+5%25&x=%7e");
    assert_eq!(changed.header("content-length"), Some("24"));
}

#[test]
fn a_length_that_is_no_number_is_a_value_like_any_other() {
    let request = post("a=1").with_header("Content-Length", "token=abcdefgh");
    let changed = request.with_value(&request.slots()[1], "longer");
    assert_eq!(changed.header("content-length"), Some("token=abcdefgh"));
}

/// Text dense in the characters that the parsers act on.
const TRICKY: &str =
    r#"(%[0-9a-fA-F]{0,2}|%25|%C3%B3|&lt;|&#|\\u00|[\[\]{}":,=&;+/?<>\\ ]|[a-z1]|ó|％|\PC){0,40}"#;

/// The same for markup and multipart bodies.
const MARKUP: &str = r#"(<a>|</a>|<b c='d'/>|<!\[CDATA\[|\]\]>|<!--|-->|<\?|\?>|&x;|--B|\r\n|\r\n\r\n|Content-Disposition: form-data; name=é(; filename=f)?|[<>&"\n]|\PC){0,16}"#;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_parses_within_any_limits(url in TRICKY, header in TRICKY, body in TRICKY, limit in 0..60usize) {
        let request = Request::new("POST", url).with_header("Cookie", &header)
            .with_header("Accept", header).with_body(body);
        let limits = Limits { max_text_bytes: 4 * limit, max_parameters: limit, ..Limits::default() };
        prop_assert!(request.parse_within(&limits).parameters.len() <= limit);
        prop_assert_eq!(request.parse().unread, None);
        for slot in request.slots() {
            prop_assert_eq!(&request.with_value(&slot, &slot.value), &request);
        }
    }

    #[test]
    fn any_markup_parses_and_offers_sound_slots(markup in MARKUP, is_xml: bool) {
        let request = if is_xml {
            post(&format!("<r>{markup}</r>")).with_header("Content-Type", "text/xml")
        } else {
            post(&format!("{FIELD_HEAD}{markup}")).with_header(MULTIPART.0, MULTIPART.1)
        };
        prop_assert_eq!(request.parse().unread, None);
        for slot in request.slots() {
            prop_assert!(request.with_value(&slot, "new").body.contains("new"));
        }
    }

    #[test]
    fn a_value_put_in_a_slot_is_found_there(value in TRICKY, json in any::<bool>()) {
        let value = format!("x{value}x");
        let body = if json { r#"{"a": ["b", 1], "c": "d"}"# } else { "a=b&c=d" };
        let request = Request::new("POST", "/p/q?r=s&t=u").with_header("Cookie", "v=w; y=z")
            .with_header("User-Agent", "curl").with_body(body);
        let values = |request: &Request| request.slots().into_iter().map(|slot| slot.value).collect::<Vec<_>>();
        for (index, slot) in request.slots().iter().enumerate() {
            let mut expected = values(&request);
            expected[index].clone_from(&value);
            prop_assert_eq!(values(&request.with_value(slot, &value)), expected);
        }
    }

    #[test]
    fn no_json_string_is_lost(key in "[a-z]{1,5}", values in prop::collection::vec("x[a-z'\"\\\\ ,:\\]}\n]{0,10}", 1..5)) {
        let body = serde_json::json!({ &key: { "list": &values } }).to_string();
        let expected: Vec<_> = values.iter().map(|value| format!("body {key}.list={value}")).collect();
        prop_assert_eq!(read(&post(&body)), expected);
    }
}
