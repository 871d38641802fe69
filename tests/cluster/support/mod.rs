//! What the tests share. Changes go through `kubectl` and `helm`, as a user's would.

pub mod cluster;
pub mod envoy;
pub mod load;
pub mod relay;
pub mod resources;
mod space;

use std::{
    io::Write,
    process::{Command, Stdio},
    sync::LazyLock,
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::runtime::Runtime;

pub use self::space::Space;

/// Only a broken test waits this long, however busy the machine is.
const PATIENCE: Duration = Duration::from_mins(5);

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    rustls::crypto::aws_lc_rs::default_provider()
        .install_default()
        .unwrap();
    Runtime::new().unwrap()
});

pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; use scripts/cluster-tests"))
}

/// Asks until there is an answer.
#[track_caller]
pub fn eventually<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(300));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// A program's standard output if it succeeds, and otherwise all that it printed.
pub fn attempt<'a>(
    program: &str,
    arguments: impl IntoIterator<Item = &'a str>,
    input: &str,
) -> Result<String, String> {
    let mut child = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("cannot start {program}: {error}"));
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    let [out, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    if output.status.success() {
        Ok(out.into())
    } else {
        Err(format!("{out}{errors}"))
    }
}

/// Runs a command line that has no quoted spaces. `parapet` is the binary under test.
pub fn try_run(line: &str, input: &str) -> Result<String, String> {
    let mut words = line.split_whitespace();
    let program = match words.next().unwrap() {
        "parapet" => env!("CARGO_BIN_EXE_parapet"),
        other => other,
    };
    attempt(program, words, input)
}

#[track_caller]
pub fn run(line: &str) -> String {
    match try_run(line, "") {
        Ok(output) => output,
        Err(error) => panic!("{line}: {error}"),
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

#[track_caller]
pub fn assert_contains(whole: &str, part: &str) {
    assert!(whole.contains(part), "{part:?} is not in: {whole}");
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions
        .find(|it| it["type"] == kind)
        .unwrap_or(&Value::Null)
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// The digest of a batch resource's artifact.
#[track_caller]
pub fn digest(resource: &Value) -> String {
    text(&resource["status"]["artifact"]["digest"]).to_owned()
}
