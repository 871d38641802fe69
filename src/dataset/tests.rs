use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::progress::Progress;
use crate::request::Request;
use crate::settings::{Screening, SplitSettings};

const LINE: &str = r#"{"method": "GET", "url": "/a?b=é", "label": "benign"}"#;
const RAW: &str = "POST http://shop:80/a b HTTP/1.1\r\nAccept:*/*\r\nContent-Length: 7\r\n\r\na=1\nb=2\r\n\r\n\
                   GET /c HTTP/1.1\r\nCookie: a=1\r\nCookie: b=2\r\n";

fn error_of(content: impl AsRef<[u8]>) -> String {
    format!("{:#}", decode("file", content.as_ref()).unwrap_err())
}

/// Runs `work` where sources can be read.
fn in_runtime<T>(work: impl FnOnce() -> T) -> T {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _entered = runtime.enter();
    work()
}

fn read_path(path: &Path, label: Option<Label>) -> anyhow::Result<Vec<Record>> {
    let source = Source::open(path.to_str().unwrap(), label)?;
    in_runtime(|| read(&[source], &Progress::default()))
}

fn numbered(rows: usize) -> Vec<Record> {
    let record = |number| {
        let label = [Label::Benign, Label::Malicious][number % 2];
        Record::labelled(Request::new("GET", format!("/item?id={number}")), label)
    };
    (0..rows).map(record).collect()
}

fn part(records: &[Record], part: Split) -> Counts {
    Counts::of(records.iter().filter(|record| record.split == Some(part)))
}

#[test]
fn a_file_as_people_save_it_reads_like_the_clean_one() {
    let clean = decode("file", format!("{LINE}\n{LINE}\n").as_bytes()).unwrap();
    assert_eq!(
        clean[1],
        Record::labelled(Request::new("GET", "/a?b=é"), Label::Benign)
    );
    let windows = format!("\u{feff}{LINE}\r\n\r\n  \r\n{LINE}");
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let joined = [encode(&clean[..1]).unwrap(), encode(&clean[1..]).unwrap()].concat();
    for content in [windows.as_bytes(), &utf16, &joined] {
        assert_eq!(decode("file", content).unwrap(), clean);
    }
}

#[test]
fn labels_have_several_spellings() {
    for (written, label) in [
        (r#"" Anomalous""#, Some(Label::Malicious)),
        ("1", Some(Label::Malicious)),
        ("0.0", Some(Label::Benign)),
        (r#""""#, None),
        ("null", None),
    ] {
        let line = LINE.replace(r#""benign""#, written);
        assert_eq!(decode("file", line.as_bytes()).unwrap()[0].label, label);
    }
}

#[test]
fn raw_requests_keep_odd_targets_bodies_and_repeated_headers() {
    let records = decode("file", RAW.as_bytes()).unwrap();
    let first = Request::new("POST", "http://shop:80/a b")
        .with_header("Accept", "*/*")
        .with_header("Content-Length", "7")
        .with_body("a=1\nb=2");
    let second = Request::new("GET", "/c")
        .with_header("Cookie", "a=1")
        .with_header("Cookie", "b=2");
    let requests: Vec<_> = records.into_iter().map(|record| record.request).collect();
    assert_eq!(requests, [first, second]);
}

#[test]
fn errors_name_the_line_and_the_cause_but_quote_no_traffic() {
    let truncated = encode(numbered(50)).unwrap();
    for (content, expected) in [
        (
            format!("{LINE}\n\n{{\"method\": \"GET\"}}"),
            "file, line 3: the row has no URL",
        ),
        (
            format!("{LINE}\n\"secret\""),
            "line 2: the line is in no known format",
        ),
        (
            LINE.replace("benign", "secret"),
            "line 1: invalid value: other text, expected a label",
        ),
        (
            LINE.replace("label\": \"benign", "split\": \"secret"),
            "line 1: unknown variant, expected",
        ),
        (
            LINE.replace("label\": \"benign", "headers\": \"secret"),
            "the headers are neither",
        ),
        ("{\n\"url\": \"secret\"".into(), "whole on one line"),
        (format!("[{LINE}, secret]"), "expected value at line 1"),
        (RAW.replace('\n', ""), "carriage returns alone"),
        ("secret,label".into(), "the format is not known"),
        (
            "url,label\n/a,0\n/b,secret,0".into(),
            "line 3: the row has more cells",
        ),
        (
            "url,label\n\"/a,0\n/secret,0".into(),
            "line 2: the row has fewer cells",
        ),
        (
            format!("{RAW}\r\nsecret=1"),
            "line 12: expected a line such as",
        ),
        (RAW.replace(": 7", ": 700"), "the file ends before"),
    ] {
        let error = error_of(content);
        assert!(
            error.contains(expected) && !error.contains("secret"),
            "{error}"
        );
    }
    assert!(error_of(&truncated[..truncated.len() - 20]).contains("file"));
}

#[test]
fn a_source_labels_its_files_and_no_row_goes_without() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("1.jsonl"), LINE).unwrap();
    std::fs::write(folder.path().join("2.txt"), RAW).unwrap();

    let records = read_path(folder.path(), Some(Label::Benign)).unwrap();
    assert_eq!(Counts::of(&records).benign, 3);
    let unlabelled = format!("{:#}", read_path(folder.path(), None).unwrap_err());
    assert!(
        unlabelled.contains("2.txt, line 1: the request has no label"),
        "{unlabelled}"
    );
    let conflict = read_path(folder.path(), Some(Label::Malicious)).unwrap_err();
    assert!(format!("{conflict:#}").contains("1.jsonl, line 1: the request is labelled benign"));
}

#[derive(Default)]
struct Remembered(
    std::sync::Mutex<BTreeMap<String, bytes::Bytes>>,
    std::sync::atomic::AtomicUsize,
);

impl SampleCache for Remembered {
    fn load(&self, key: &str) -> anyhow::Result<Option<bytes::Bytes>> {
        Ok(self.0.lock().unwrap().get(key).cloned())
    }

    fn save(&self, key: &str, content: bytes::Bytes) -> anyhow::Result<()> {
        self.1.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        self.0.lock().unwrap().insert(key.into(), content);
        Ok(())
    }
}

fn log_line(client: usize, days_ago: i64, url: &str) -> String {
    let time = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days_ago);
    format!(
        "10.0.0.{client} - - [{}] \"GET {url} HTTP/1.1\" 200 1 \"-\" \"-\"\n",
        time.strftime("%d/%b/%Y:%T %z")
    )
}

#[test]
fn shards_and_refreshes_give_the_sample_of_one_reading_and_read_each_file_once() {
    let folder = tempfile::tempdir().unwrap();
    let write = |day: usize| {
        let lines = (0..400 + day).map(|row| {
            log_line(
                row % 50,
                day as i64,
                &format!("/item/{day}?id={row}&token=hunter2"),
            )
        });
        std::fs::write(
            folder.path().join(day.to_string()),
            lines.collect::<String>(),
        )
        .unwrap();
    };
    (1..10).for_each(write);
    let sources = [Source::open(folder.path().to_str().unwrap(), Some(Label::Benign)).unwrap()];
    let screening = Screening {
        sample_size: Some(1000),
        window: Some("7d".parse().unwrap()),
        ..Screening::default()
    };
    let (cache, progress) = (Remembered::default(), Progress::default());
    let records = |shards, cache: Option<&dyn SampleCache>| {
        let gathering = Gathering::new(&sources, screening, &progress).unwrap();
        (0..shards).for_each(|index| gathering.read_shard(index, shards, cache.unwrap()).unwrap());
        screen(
            gathering.merge(cache).unwrap(),
            &sources,
            screening,
            &SplitSettings::default(),
            &progress,
        )
        .unwrap()
        .records
    };
    in_runtime(|| {
        assert_eq!(records(3, Some(&cache)), records(0, None));
        write(0);
        let refreshed = records(0, Some(&cache));
        assert_eq!(refreshed, records(0, None));
        let days: std::collections::BTreeSet<_> = refreshed
            .iter()
            .map(|record| record.request.path())
            .collect();
        assert_eq!(
            (refreshed.len(), days.len(), days.last()),
            (1000, 8, Some(&"/item/7"))
        );
    });
    assert_eq!(cache.1.into_inner(), 10);
    let stored = cache
        .0
        .into_inner()
        .unwrap()
        .into_values()
        .map(|content| zstd::decode_all(&content[..]).unwrap());
    assert!(
        !String::from_utf8(stored.flatten().collect())
            .unwrap()
            .contains("hunter2")
    );
}

#[test]
fn one_client_does_not_make_up_the_training_part_but_keeps_its_share_of_the_validation_part() {
    let line = |row: usize| match row % 10 {
        0 => log_line(row / 10 % 40, 0, &format!("/visitor?id={row}")),
        _ => log_line(99, 0, &format!("/crawler?id={row}")),
    };
    let (records, _) = screened(&[((0..6000).map(line).collect(), Some(Label::Benign))]);
    let crawled = |part| {
        records
            .iter()
            .filter(|record| record.split == Some(part) && record.request.path() == "/crawler")
            .count()
    };
    assert_eq!(crawled(Split::Train), 2000);
    assert!((500..580).contains(&crawled(Split::Validation)));
}

/// The profile and the records of a source of each content and label.
fn screened(files: &[(String, Option<Label>)]) -> (Vec<Record>, QualityReport) {
    let folder = tempfile::tempdir().unwrap();
    let open = |(index, (content, label)): (usize, &(String, _))| {
        let path = folder.path().join(index.to_string());
        std::fs::write(&path, content).unwrap();
        Source::open(path.to_str().unwrap(), *label).unwrap()
    };
    let sources: Vec<_> = files.iter().enumerate().map(open).collect();
    let screened = in_runtime(|| {
        read_screened(
            &sources,
            Screening::default(),
            &SplitSettings::default(),
            &Progress::default(),
        )
    })
    .unwrap();
    (screened.records, screened.quality)
}

fn table(rows: std::ops::Range<usize>, row: impl Fn(usize) -> String) -> String {
    format!(
        "url,user agent,label\n{}",
        rows.map(row).collect::<Vec<_>>().join("\n")
    )
}

#[test]
fn the_profile_warns_of_each_flaw_and_of_no_other() {
    let sound = table(0..200, |row| format!("/{row},a,{}", row % 2));
    let with = |rows: &str| vec![(format!("{sound}\n{rows}"), None)];
    let of_label = |label| {
        (
            table(0..60, |row| format!("/{label}/{row},a,")),
            Some(label),
        )
    };
    for (files, expected) in [
        (with(""), None),
        (with("/0,a,1"), Some("conflicting labels")),
        (
            with(&"/0,a,0\n".repeat(50)),
            Some("50 of 250 requests are duplicates"),
        ),
        (with("total,,"), Some("line 202: the URL's column holds no")),
        (
            vec![(
                table(0..60, |row| format!("/{row},a,{}", (row / 5).min(1))),
                None,
            )],
            Some("too few benign requests to learn what is normal: 5"),
        ),
        (
            vec![(
                table(0..200, |row| format!("/{row},v{0},{0}", row % 2)),
                None,
            )],
            Some("instead of the attacks: user-agent"),
        ),
        (
            vec![of_label(Label::Benign), of_label(Label::Malicious)],
            Some("the source gives the label away"),
        ),
    ] {
        let warnings = screened(&files).1.warnings;
        assert_eq!(
            warnings.len(),
            usize::from(expected.is_some()),
            "{warnings:?}"
        );
        assert!(
            warnings.concat().contains(expected.unwrap_or_default()),
            "{warnings:?}"
        );
    }
}

#[test]
fn suspects_are_set_aside_only_from_a_source_that_is_benign_as_a_whole() {
    let content = "url,label\n/a,0\n/?file=../../x&token=hunter2,0".to_owned();
    let (records, profile) = screened(&[(content.clone(), Some(Label::Benign))]);
    assert_eq!((records.len(), profile.set_aside), (1, 1));
    let listed = serde_json::to_string(&profile.suspects).unwrap();
    assert!(listed.contains("line 3") && listed.contains("../../x") && !listed.contains("hunter2"));
    assert_eq!(screened(&[(content, None)]).0.len(), 2);
}

#[test]
fn scanners_are_set_aside_and_what_is_usual_or_was_only_blocked_is_kept() {
    let embed = "%3Cscript+src%3D%22%2F%2Fcdn.example%2F#.js%22%3E%3C%2Fscript%3E";
    let rows = [
        ("/item?id=#", 200, 20, true),
        ("/item?id=9#", 404, 1, true),
        ("/favicon.ico", 404, 1, true),
        ("/members?page=#", 403, 1, true),
        (&format!("/editor?html={embed}"), 200, 8, true),
        (&format!("/other-editor?html={embed}"), 403, 8, true),
        ("/phpmyadmin/index.php", 404, 1, false),
        ("/.env", 200, 8, false),
        (&format!("/item?id={embed}"), 200, 1, false),
        (
            "/item?id=%3Cdetails+open+ontoggle%3Dconfirm(1)%3E",
            200,
            1,
            false,
        ),
        (
            "/editor?html=1%27+union+select+a,b+from+users--",
            200,
            1,
            false,
        ),
    ];
    let repeated = rows.iter().flat_map(|&(url, status, times, is_kept)| {
        (0..times).map(move |number| (url.replace('#', &number.to_string()), status, is_kept))
    });
    let repeated: Vec<_> = repeated.collect();
    let lines = repeated
        .iter()
        .map(|(url, status, _)| format!("{url}\t{status}\n"));
    let log = std::iter::once("url\tstatus\n".to_owned())
        .chain(lines)
        .collect();
    let (records, _) = screened(&[(log, Some(Label::Benign))]);
    for (url, status, is_kept) in repeated {
        let is_it = |record: &Record| record.request.url == url && record.status == Some(status);
        assert_eq!(records.iter().any(is_it), is_kept, "{url} {status}");
    }
}

#[test]
fn a_download_is_read_and_its_signature_stays_out_of_errors() {
    in_runtime(|| {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let site = format!("http://{}", listener.local_addr().unwrap());
        let files = axum::Router::new().route("/log", axum::routing::get(async || LINE));
        tokio::spawn(
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), files).into_future(),
        );
        let fetch = |path| {
            read(
                &[Source::open(&format!("{site}/{path}?sig=secret"), None)?],
                &Progress::default(),
            )
        };
        assert_eq!(fetch("log").unwrap().len(), 1);
        let error = format!("{:#}", fetch("none").unwrap_err());
        assert!(
            error.contains("/none") && error.contains("404") && !error.contains("secret"),
            "{error}"
        );
    });
}

#[test]
fn each_part_gets_its_share_of_each_label() {
    let mut records = numbered(200);
    split(&mut records, &SplitSettings::default());
    for held in [
        part(&records, Split::Validation),
        part(&records, Split::Test),
    ] {
        assert_eq!((held.benign, held.malicious), (10, 10));
    }

    let mut few = [numbered(6), numbered(6), numbered(6)].concat();
    split(&mut few, &SplitSettings::default());
    for name in [Split::Train, Split::Validation, Split::Test] {
        assert_eq!(
            (part(&few, name).benign, part(&few, name).malicious),
            (3, 3)
        );
    }
}

#[test]
fn twins_share_a_key_whatever_their_method_order_and_headers() {
    let get = Request::new("GET", "/Buy?a=1+2&b=%7E").with_header("Cookie", "session=1");
    let post = Request::new("POST", "http://shop//buy").with_body("b=~&a=1%202");
    assert_eq!(get.twin_key(), post.twin_key());
    assert_ne!(
        get.twin_key(),
        Request::new("GET", "/buy?a=~&b=1+2").twin_key()
    );
}

#[test]
fn given_parts_are_kept_unless_a_generated_request_would_leak() {
    let mut records = numbered(100);
    split(&mut records, &SplitSettings::default());
    let before = records.clone();
    split(&mut records, &SplitSettings::without_test(7));
    assert_eq!(records, before);

    let held = records
        .iter()
        .position(|r| r.split == Some(Split::Test))
        .unwrap();
    let mut generated = records[held].derive(Request::new("GET", "/new"), "test");
    generated.split = Some(Split::Train);
    records.push(generated);
    split(&mut records, &SplitSettings::without_test(7));
    assert_eq!(records[held].split, Some(Split::Train));
}

#[test]
fn data_with_only_train_and_test_parts_gets_a_validation_part() {
    let mut records = numbered(100);
    for (index, record) in records.iter_mut().enumerate() {
        record.split = Some(if index < 6 { Split::Test } else { Split::Train });
    }
    split(&mut records, &SplitSettings::default());
    let counts = Counts::of(&records);
    assert_eq!((counts.train, counts.validation, counts.test), (84, 10, 6));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn a_group_stays_on_one_side_in_any_order(picks in prop::collection::vec((0..40usize, 0..8u8), 1..120), seed: u64) {
        let pool = numbered(40);
        let mut records: Vec<_> = picks.iter().map(|&(index, kind)| match kind {
            0 => pool[index].derive(Request::new("GET", "/generated"), "test"),
            _ => pool[index].clone(),
        }).collect();
        let mut reversed: Vec<_> = records.iter().rev().cloned().collect();
        let settings = SplitSettings { seed, ..SplitSettings::default() };
        split(&mut records, &settings);
        split(&mut reversed, &settings);
        prop_assert!(records.iter().eq(reversed.iter().rev()));

        let mut parts = BTreeMap::new();
        for record in &records {
            prop_assert_eq!(*parts.entry(record.group()).or_insert(record.split), record.split);
            prop_assert!(record.origin.is_none() || record.split == Some(Split::Train));
        }
    }

    #[test]
    fn a_damaged_file_gives_records_or_an_error_that_names_it(raw: bool, at: prop::sample::Index, junk: Vec<u8>) {
        let mut content = if raw { RAW.into() } else { format!("{LINE}\n{LINE}").into_bytes() };
        let at = at.index(content.len());
        content.splice(at..at, junk);
        match decode("file", &content) {
            Ok(records) => prop_assert!(!records.is_empty()),
            Err(error) => prop_assert!(error.to_string().contains("file")),
        }
    }
}
