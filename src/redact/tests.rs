use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rand::SeedableRng;

use super::*;

fn replaced(mut request: Request) -> Request {
    replace_secrets(&mut request);
    request
}

fn with_password(password: &str) -> String {
    let request = Request::new("POST", "/login").with_body("user=ann&password=x");
    replaced(request.with_value(&request.slots()[2], password))
        .slots()
        .remove(2)
        .value
}

#[test]
fn no_secret_is_readable_wherever_it_stood() {
    let get = |url| Request::new("GET", url);
    let post = |body| Request::new("POST", "/").with_body(body);
    let part = "--B\r\nContent-Disposition: form-data; name=pw\r\n\r\nhunter2\r\n--B--";
    for request in [
        get("/?access_token=hunter2"),
        get("/?code=hunter2hunter2hunter2"),
        get("/?next=%2Freset%3Ftoken%3Dhunter2"),
        get("/?t=eyJa.eyJb.hunter2"),
        get("/").with_header("X-State", STANDARD.encode(r#"{"token":"hunter2"}"#)),
        get("/a;jsessionid=hunter2"),
        get("/?pAsSwOrD=hunter2&%2574oken=hunter2&tokens=hunter2"),
        get("/?key=hunter2hunter2hunter2"),
        get("/?a=pw%3Dhunter2"),
        post("a=1&token%3Dhunter2=1"),
        get("/").with_header("Cookie", "id=ahunter2-7cdc-4ebe-9c98-545bca1de72d"),
        get("https://ann:hunter2@shop.example/"),
        get("/").with_header("Referer", "https://shop.example/?a=1&api_key=hunter2"),
        get("/").with_header("Authorization", "Bearer hunter2"),
        get("/").with_header(
            "Authorization",
            format!("Basic {}", STANDARD.encode("ann:hunter2")),
        ),
        get("/").with_header("X-Api-Key", "hunter2"),
        get("/").with_header(
            "Cookie",
            "theme=dark; PHPSESSID=hunter2; x=hunter2hunter2hunter2",
        ),
        post("user[pass]=hunter2"),
        post(r#"{"user": {"newPassword": "hunter2", "pin": 123456789}}"#),
        post("data=%7B%22password%22%3A%22hunter2%22%7D"),
        post(r#"<?xml version="1.0"?><a token="hunter2"><Password>hunter2</Password></a>"#),
        post(part).with_header("Content-Type", "multipart/form-data; boundary=B"),
    ] {
        let after = replaced(request.clone());
        let shown = format!("{after:?} {:?}", after.parse());
        assert!(
            !shown.contains("hunter2") && !shown.contains("123456789"),
            "{shown}"
        );
        assert_eq!(
            after.parse().parameters.len(),
            request.parse().parameters.len()
        );
    }
}

#[test]
fn a_stand_in_depends_on_the_shape_alone() {
    assert_eq!(with_password("Secret-42!"), with_password("Hunter-07!"));
    assert!(pattern("^[A-Z][a-z]{5}-[0-9]{2}!$").is_match(&with_password("Secret-42!")));
    assert_ne!(with_password("select"), "select");
}

#[test]
fn an_attack_in_a_secret_field_stays_one() {
    let attack = with_password("hunter' OR 'ab'='ab' union select%00--");
    let found = pattern("^[a-z]{6}' OR '(..)'='(..)' union select%00--$")
        .captures(&attack)
        .unwrap();
    assert!(found[1] == found[2] && !attack.contains("hunter"));
}

#[test]
fn other_values_stay_as_they_are() {
    let request = Request::new(
        "GET",
        "http://a.example/@a?author=ann&passenger=bo&code=ES&auth=true&state=/a1b2c3d4e5f6a7b8c9d0",
    )
    .with_header("Cookie", "theme=dark");
    assert_eq!(replaced(request.clone()), request);
    assert_eq!(
        masked_path("/reset/a1b2c3d4e5f6a7b8c9/x;jsessionid=1/it's"),
        "/reset/*/*/it's"
    );
}

/// The value in each place and under each layer that the parser opens.
fn everywhere(value: &str) -> Vec<Request> {
    let host = Request::new("POST", "/p?q=1")
        .with_header("Cookie", "c=1")
        .with_header("X-Note", "1");
    let bodies = [
        ("text/plain", "f=1"),
        ("application/json", r#"{"j": ["1"]}"#),
        ("text/xml", "<a>1</a>"),
        (
            "multipart/form-data; boundary=Zq",
            "--Zq\r\nContent-Disposition: form-data; name=t\r\n\r\n1\r\n--Zq--",
        ),
    ];
    let escaped = percent_encoding::utf8_percent_encode(value, percent_encoding::NON_ALPHANUMERIC);
    let wrapped = [
        value.to_owned(),
        escaped.to_string(),
        STANDARD.encode(value),
        html_escape::encode_quoted_attribute(value).into(),
        serde_json::json!({"inner": STANDARD.encode(STANDARD.encode(value))}).to_string(),
    ];
    let file = format!(
        "--Zq\r\nContent-Disposition: form-data; name=f; filename=a\r\n\r\n{value}\r\n--Zq--"
    );
    let mut requests = vec![
        Request::new("POST", "/").with_body(value),
        Request::new("POST", "/")
            .with_header("Content-Type", "application/x-www-form-urlencoded")
            .with_body(value),
        Request::new("POST", "/")
            .with_header("Content-Type", bodies[3].0)
            .with_body(file),
    ];
    for (content_type, body) in bodies {
        let host = host
            .clone()
            .with_header("Content-Type", content_type)
            .with_body(body);
        for slot in &host.slots()[1..] {
            requests.extend(wrapped.iter().map(|value| host.with_value(slot, value)));
        }
    }
    requests
}

#[test]
fn a_secret_is_found_by_its_name_its_pair_or_its_form_in_any_syntax() {
    let mut missed = Vec::new();
    for value in [
        r#"{"adminPass": "tulip9931"}"#,
        r#"{"DB_PASS": "tulip9931", "userPIN": "tulip9931", "x-api-key": "tulip9931", "contraseña": "tulip9931"}"#,
        r#"{"Recovery Code": "tulip9931", "credentials": {"first": ["tulip9931"]}}"#,
        r#"[{"name": "pwd", "value": "tulip9931"}]"#,
        r#"[{"name": "city", "value": "Oslo"}, {"value": "tulip9931", "type": "text", "key": "Authorization"}]"#,
        r#"[{"key": "db.password", "value": {"stringValue": "tulip9931"}}]"#,
        r#"[["user", "ann"], ["password", "tulip9931"]]"#,
        "f[0][name]=pwd&f[0][value]=tulip9931",
        r#"{"query": "{ signIn(secret: \"tulip9931\") }"}"#,
        r#"mutation { login(input: {user: "ann", password: "a b tulip9931"}) { id } }"#,
        r"[{name: 'token', value: 'tulip9931'}]",
        "user: ann\nsecret: my tulip9931\n",
        "env:\n  - name: API_TOKEN\n    value: tulip9931\n",
        "private_key: |\n  first\n  tulip9931\nnext: 1",
        "passwords:\n- first\n- tulip9931\nnext: 1",
        "password = 'tulip9931'",
        r#"password = "a\" tulip9931""#,
        r#"password = """a " tulip9931""""#,
        "{\"a\": 1}\n[{\"credentials\": {\"a\": {\"b\": 1}, \"c\": \"tulip9931\"}}]\n",
        "curl --password tulip9931 a.example",
        "Server=db;Uid=ann;Pwd=tulip9931;",
        "<login><Password type='plain'>tulip9931</Password></login>",
        r#"<?xml version="1.0"?><a><param name="pwd">tulip9931</param><!-- token=tulip9931 --></a>"#,
        r#"<input value="tulip9931" name="password">"#,
        r#"sent <param name="pwd">tulip9931</param> and <b>more"#,
        "<?xml version='1.0'?><member><name>password</name><value><string>tulip9931</string></value></member>",
        r#"{"pwd":"tulip9931","q":"a=' or 1=1--"#,
        r#"{"pwd":"a&b=tulip9931","q":"#,
        r#"{"pass\u0077ord": "tulip9931"}"#,
        "https://a.example/#eyJhbGciOiJub25lIn0.eyJhIjoxfQ.tulip9931",
        r#"{"eyJhbGciOiJub25lIn0.eyJhIjoxfQ.tulip9931": 1}"#,
        "postgres://ann:tulip9931@db/shop",
        "https://a.example/a?next=%2Fb%3Ftoken%3Dtulip9931",
        "https://a.example/verify/Zk3_p9Qw-tulip9931-Lm27xTa_Vb81-HsYe4_Rn0c",
        "try Bearer tulip9931",
        "ghp_tulip9931tulip9931tulip9931",
        "-----BEGIN RSA PRIVATE KEY-----\ntulip9931\n-----END RSA PRIVATE KEY-----",
        "paid with 4111 1111 1111 1111",
    ] {
        for request in everywhere(value) {
            let after = replaced(request);
            let shown = format!("{after:?} {:?}", after.parse());
            if shown.contains("tulip9931") || shown.contains("4111 1111") {
                missed.push(format!("{value}\n    {after:?}"));
                break;
            }
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

#[test]
fn random_tokens_are_replaced_in_paths_and_under_any_name() {
    use rand::distr::{Alphanumeric, SampleString};
    let random = &mut Random::seed_from_u64(0);
    let tokens = (0..1000).map(|index| Alphanumeric.sample_string(random, 24 + index % 20));
    let kept = tokens.filter(|token| {
        let request = replaced(Request::new("GET", format!("/a/{token}?x={token}")));
        request.url.contains(token) || masked_path(&format!("/a/{token}")) != "/a/*"
    });
    assert_eq!(kept.collect::<Vec<_>>(), [""; 0]);
    for path in [
        "/reset/6a20410a-7cdc-4ebe-9c98-545bca1de72d",
        "/api_key/tulip9931",
        "/d/9f86d081884c7d659a2feaa0c55ad015",
    ] {
        assert_ne!(replaced(Request::new("GET", path)).url, path);
        assert!(masked_path(path).ends_with("/*"), "{path}");
    }
}

#[test]
fn ordinary_values_and_attacks_stay_as_they_are() {
    for value in [
        "/blog/how-to-run-k8s-on-arm64-in-2024",
        "https://shop.example/orders/6a20410a-7cdc-4ebe-9c98-545bca1de72d?page=2",
        "/password/reset",
        "getUserAccountDetailsById",
        "XMLHttpRequestProgressEvent",
        "IMG_20240101_123456_HDR.jpg",
        "static/js/main.9f86d081884c7d659a2f.chunk.js",
        "Donaudampfschifffahrtsgesellschaft",
        "Mozilla/5.0 (Linux; Android 14; SM-S918B Build/UP1A.231005.007) AppleWebKit/537.36",
        "I forgot my password, and my secretary has no token.",
        r#"{"max_tokens": 256, "token_type": "opaque", "password_required": true, "compass": "north", "assessment": "B"}"#,
        r#"{"fields": ["password", "email", "city"], "pairs": [{"name": "city", "value": "Oslo"}]}"#,
        "1' union select password from users--",
        "<script>alert(document.cookie)</script>",
        "../../../../etc/passwd",
        "${jndi:ldap://a.example/Exploit}",
    ] {
        // A cookie with any long identifier in it is taken for a session.
        for request in everywhere(value).into_iter().filter(|request| {
            request
                .header("cookie")
                .is_none_or(|cookie| cookie == "c=1")
        }) {
            assert_eq!(replaced(request.clone()), request);
        }
    }
}

#[test]
fn a_multipart_body_keeps_its_boundary() {
    let boundary = "----WebKitFormBoundary7MA4YWxkTrZu0gW";
    let body = format!(
        "--{boundary}\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n1\r\n--{boundary}--\r\n"
    );
    let request = Request::new("POST", "/")
        .with_header(
            "Content-Type",
            format!("multipart/form-data; boundary={boundary}"),
        )
        .with_body(body);
    assert_eq!(replaced(request.clone()), request);
}

#[test]
fn messages_hold_no_secret() {
    for name in [
        r#"{"pwd":"tulip9931","q":"a"#,
        "pwd: tulip9931",
        "{'p': 'tulip9931",
        r#"<user password="tulip9931" q"#,
        "eyJhbGciOiJub25lIn0.eyJhIjoxfQ.tulip9931",
    ] {
        assert!(!masked_name(name).contains("tulip"), "{name}");
    }
    assert_eq!(masked_name("[[\"pwd\", \"tulip9931\"]]"), "*");
    for name in [
        "user[password]",
        "order.deliveryInstructions.@lang",
        "first name",
        r#"<img src=x onerror="alert(1)">"#,
    ] {
        assert_eq!(masked_name(name), name);
    }
    assert_eq!(
        masked_address("https://ann:tulip@a.example/m?sig=tulip"),
        "https://a.example/m"
    );
    assert_eq!(masked_address("ann:tulip@a.example/m"), "a.example/m");
    let error = serde_json::from_str::<u8>(r#""tulip, expected""#).unwrap_err();
    assert_eq!(
        without_quoted_input(&error),
        "invalid type: string, expected u8 at line 1 column 17"
    );
}

#[test]
fn a_one_time_code_is_replaced() {
    assert!(
        !replaced(Request::new("GET", "/?code=493817"))
            .url
            .contains("493817")
    );
}

#[test]
fn what_lies_under_too_many_layers_is_replaced_whole() {
    let secret = "password=tulip9931".to_owned();
    let deep = (0..=MAX_LAYERS).fold(secret, |text, _| STANDARD.encode(text));
    let request = Request::new("POST", "/").with_header("X-Note", &deep);
    assert_ne!(replaced(request.clone()), request);
}

#[test]
fn stand_ins_differ_between_requests_but_not_with_their_headers() {
    let stand_in = |user, agent| {
        let request = Request::new("POST", "/login")
            .with_header("User-Agent", agent)
            .with_body(format!("user={user}&password=tuliptulip"));
        replaced(request).body.split_off("user=ann".len())
    };
    assert_eq!(stand_in("ann", "a"), stand_in("ann", "b"));
    assert_ne!(stand_in("ann", "a"), stand_in("bob", "a"));
}

#[test]
fn a_token_is_found_within_a_link_or_base64() {
    for (value, secret) in [
        ("see https://a.example/api_key/tulip9931", "tulip9931"),
        ("see files/Zk3p9QwtU7ip9931Lm27xTaVb81Hs/preview", "Lm27xTa"),
        (
            "see Zk3p9QwtU7ip9931Lm27xTaVb81Hs/documents/quarterly/reports/preview/thumbnails/original/download/pictures/summer/holiday",
            "Lm27xTa",
        ),
        // `pw=tulip`, which is too short to pass for a token.
        ("cHc9dHVsaXA=", "dHVsaXA"),
        ("Zk3p9Q/wtU7ip9931L/m27xTaVb81/HsYe4Rn0c", "wtU7ip9931L"),
    ] {
        let after = replaced(Request::new("GET", "/").with_header("X-Note", value));
        assert!(!format!("{after:?}").contains(secret), "{after:?}");
    }
}

#[test]
fn a_cookie_of_plain_text_in_base64_is_no_session() {
    let cookie = format!(
        "cart={}",
        STANDARD.encode("1' union select 1,2 from users--")
    );
    let request = Request::new("GET", "/").with_header("Cookie", cookie);
    assert_eq!(replaced(request.clone()), request);
}

#[test]
fn basic_credentials_keep_their_scheme() {
    let basic = format!("Basic {}", STANDARD.encode("ann:tulip9931"));
    let after = replaced(Request::new("GET", "/").with_header("X-Note", &basic));
    let after = after.header("x-note").unwrap();
    assert!(after.starts_with("Basic ") && after != basic, "{after}");
}
