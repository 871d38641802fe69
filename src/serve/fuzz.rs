//! Damaged requests, through every parser that a hostile client can reach.
//!
//! `PROPTEST_CASES=1000000 cargo test --lib fuzz` tries more of them.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::redact::{masked_name, masked_path, replace_secrets};
use crate::request::{Body, Request, bytes_as_text};
use crate::settings::Limits;

/// A target, a header and a body, with a tab between them.
const SEEDS: [&str; 7] = [
    "/edit/a%2e;sid=1?q=%27+é&token=YWI6Y2Q%3D&n=%7B%22pw%22%3A%221%22%7D\tCookie: sid=a; b=\"c\"\t",
    "http://u:p@[::1]:80/eyJwdyI6ImEifQ==\tAuthorization: Basic YW5uOnB3\tpw=%C3%B3&=&a[b]=&lt;％",
    "/\tAccept: text/html;q=0.8, */*\t{\"pw\": [1, {}, \"\\ud800\\\"\"], \"a\": \"{\\\"pin\\\":\\\"1\\\"}\"}",
    "/\tContent-Type: text/xml\t<!DOCTYPE a [<!ENTITY x 'y'>]><a pw='é'>&x;<pin><![CDATA[1]]>2</pin></a>",
    "/\tContent-Type: multipart/form-data; boundary=B\t--B\r\nContent-Disposition: form-data; name=pw\r\n\r\né\r\n\
     --B\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a\"\r\n\r\n\0\r\n--B--",
    "/\tContent-Type: text/plain; charset=utf-16\tp\0w\0=\0a\0",
    "/\tForwarded: for=\"[::1]:80\";proto=https\t\u{feff}<?xml version=\"1.0\"?><a><!--b--><token/></a>",
];

/// Where to cut, how many bytes, and what to put there: noise, or a piece of any seed.
fn edit() -> impl Strategy<Value = (Index, usize, Vec<u8>)> {
    let piece = (select(&SEEDS[..]), any::<Index>(), 1..24_usize).prop_map(|(seed, at, length)| {
        let rest = seed.bytes().skip(at.index(seed.len()));
        rest.take(length).collect()
    });
    let noise = prop::collection::vec(any::<u8>(), 0..3);
    (any::<Index>(), 0..4_usize, prop_oneof![piece, noise])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_request_panics_or_outgrows_the_limits(
        seed in select(&SEEDS[..]),
        edits in prop::collection::vec(edit(), 0..6),
        limit in 1..100_usize,
    ) {
        let mut bytes = seed.as_bytes().to_vec();
        for (at, cut, piece) in edits {
            let at = at.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + cut), piece);
        }
        let mut parts = bytes.splitn(3, |&byte| byte == b'\t');
        let [url, header, body] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let header = bytes_as_text(header);
        let (name, value) = header.split_once(": ").unwrap_or_default();
        let mut request = Request::new("POST", bytes_as_text(url)).with_header(name, value);
        let limits = Limits { max_text_bytes: 8 * limit, max_parameters: limit, ..Limits::default() };
        let is_excluded = &|_, name: &str| name == "q" || name == "a";
        let read = Body::read(&request, &mut &*body, &limits, is_excluded, &|_| true);
        let parsed = request.parse_with(&read, &limits, is_excluded);
        let values = parsed.parameters.iter().map(|found| masked_name(&found.name).len() + found.value.len());
        prop_assert!(values.sum::<usize>() <= 16 * limits.max_text_bytes);
        request.body = if limit % 2 == 0 { read.into_text(&request) } else { bytes_as_text(body) };

        let segments = |path: &str| path.split('/').count();
        prop_assert_eq!(segments(&masked_path(request.path())), segments(request.path()));
        replace_secrets(&mut request);
        let stored = serde_json::to_string(&request).unwrap();
        prop_assert_eq!(serde_json::from_str::<Request>(&stored).unwrap(), request);
    }
}
