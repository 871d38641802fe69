//! A detector over HTTP, side by side with nginx, `ModSecurity` and the Core Rule Set.
//!
//! `cargo bench --bench serving -- MODEL DATA...`, on Linux, with Debian's `nginx`,
//! `libnginx-mod-http-modsecurity` and `modsecurity-crs`. Every measurement starts a new server,
//! so the cache is cold. Latency is measured on the first file. `prose:FILE` stands for posts of
//! 50 KB in JSON, made of short runs of that text's words, so that no window comes twice.

mod client;
mod server;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use parapet::dataset::{self, Label, Record, Source};
use parapet::model::Metrics;
use parapet::progress::Progress;
use parapet::request::Request;
use rand::prelude::*;

use self::client::{Client, on_the_wire};
use self::server::Server;

/// As in a proxy's pool, a request seldom finds its connection still busy with a large one.
const CONNECTIONS: usize = 32;
/// A file is sent in under a second, in which one stall of the machine would set the 99th percentile.
const ROUNDS: usize = 11;

fn main() -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let _for_reading = runtime.enter();
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    ensure!(
        arguments.len() >= 2,
        "usage: cargo bench --bench serving -- MODEL DATA..."
    );
    let (model, files) = (&arguments[0], &arguments[1..]);
    let read = |file: &str| match file.strip_prefix("prose:") {
        Some(text) => Ok(posts(&std::fs::read_to_string(text)?)),
        None => dataset::read(&[Source::open(file, None)?], &Progress::default()),
    };
    for file in files {
        println!("{file}");
        let records = read(file)?;
        let (theirs, ours) = (
            replay(&Server::modsecurity()?, &records)?,
            replay(&Server::parapet(model)?, &records)?,
        );
        println!("  {:.1}x", ours / theirs);
    }

    latency(model, &read(&files[0])?)?;
    fill_cache(&Server::parapet(model)?)
}

fn posts(text: &str) -> Vec<Record> {
    const POSTS: usize = 100;
    const BYTES: usize = 50_000;
    let (words, mut random) = (
        Vec::from_iter(text.split_whitespace()),
        parapet::nn::random(0, 0),
    );
    let post = |_| {
        let mut text = String::new();
        while text.len() < BYTES {
            let run = words[random.random_range(0..words.len())..]
                .iter()
                .take(random.random_range(3..12));
            text.extend(run.flat_map(|word| [word, " "]));
        }
        let request =
            Request::new("POST", "/posts").with_header("Content-Type", "application/json");
        Record::labelled(
            request.with_body(serde_json::json!({"text": text}).to_string()),
            Label::Benign,
        )
    };
    (0..POSTS).map(post).collect()
}

/// Sends each request once. Returns the requests for each second of the server's CPU time.
fn replay(server: &Server, records: &[Record]) -> Result<f64> {
    let (mut client, before) = (Client::new(server.port), server.cpu_seconds()?);
    let verdicts = records.iter().map(|record| {
        let status = client.send(&on_the_wire(&record.request, server.prefix))?;
        ensure!(status < 500, "{} answered {status}", server.name);
        Ok((record.is_malicious(), status >= 300))
    });
    let Metrics {
        f1,
        false_positive_rate,
        ..
    } = Metrics::from_verdicts(verdicts.collect::<Result<Vec<_>>>()?);
    let rate = records.len() as f64 / (server.cpu_seconds()? - before);
    println!(
        "  {:<12}{rate:7.0} requests a CPU second, F1 {f1:.4}, false positives {false_positive_rate:.4}",
        server.name
    );
    Ok(rate)
}

/// Finds the median round's peak rate, then the latency at half of that over all rounds.
fn latency(model: &str, records: &[Record]) -> Result<()> {
    let rounds = |rate| {
        let round = |_| load(&Server::parapet(model)?, records, rate);
        (0..ROUNDS).map(round).collect::<Result<Vec<_>>>()
    };
    let times = rounds(None)?.into_iter().map(|(time, _)| time).collect();
    let peak = records.len() as f64 / percentile(times, 50).as_secs_f64();
    let rounds = rounds(Some(peak / 2.0))?.into_iter();
    let rounds: Vec<_> = rounds.map(|(_, latencies)| latencies).collect();
    let [median, high] = [50, 99].map(|percent| percentile(rounds.concat(), percent));
    let highs: Vec<_> = rounds
        .into_iter()
        .map(|round| percentile(round, 99))
        .collect();
    let [best, worst] = [0, 99].map(|percent| percentile(highs.clone(), percent));
    println!(
        "peak {peak:.0} requests a second; at half of that, p50 {median:.2?} and p99 {high:.2?} ({best:.2?} to {worst:.2?} in one round)"
    );
    Ok(())
}

fn percentile(mut times: Vec<Duration>, percent: usize) -> Duration {
    let rank = times.len() * percent / 100;
    *times.select_nth_unstable(rank).1
}

/// Sends each request once, at a rate or else as fast as the answers come. Returns the time that
/// took, and the latencies. These count from when a request was due, so a stall is not hidden.
fn load(
    server: &Server,
    records: &[Record],
    rate: Option<f64>,
) -> Result<(Duration, Vec<Duration>)> {
    let requests: Vec<Vec<u8>> = records
        .iter()
        .map(|record| on_the_wire(&record.request, server.prefix))
        .collect();
    let (start, requests, port) = (Instant::now(), &requests, server.port);
    let connection = move |first: usize| {
        let mut client = Client::new(port);
        let send = |index: usize| {
            let due = rate.map_or_else(Instant::now, |rate| {
                start + Duration::from_secs_f64(index as f64 / rate)
            });
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            client.send(&requests[index]).map(|_| due.elapsed())
        };
        (first..requests.len())
            .step_by(CONNECTIONS)
            .map(send)
            .collect::<Result<Vec<_>>>()
    };
    let latencies: Result<Vec<_>> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..CONNECTIONS)
            .map(|first| scope.spawn(move || connection(first)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("a client does not panic"))
            .collect()
    });
    Ok((start.elapsed(), latencies?.concat()))
}

/// Sends values that never repeat, several times as many as the cache holds.
fn fill_cache(server: &Server) -> Result<()> {
    const FIELDS: usize = 20;
    const HALF: usize = 12_500;
    println!("ready after {:.0?}", server.start_up);
    let mut client = Client::new(server.port);
    for half in 0..2 {
        for number in half * HALF..(half + 1) * HALF {
            let query: Vec<String> = (0..FIELDS)
                .map(|field| format!("f{field}={number}"))
                .collect();
            client.send(&on_the_wire(
                &Request::new("GET", format!("/{number}?{}", query.join("&"))),
                server.prefix,
            ))?;
        }
        println!(
            "{:.0} MB after {} new values",
            server.peak_megabytes()?,
            (half + 1) * HALF * FIELDS
        );
    }
    Ok(())
}
