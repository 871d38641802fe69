use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use serde_json::Value;

pub const ATTACK: &str = "/item?id=1%27+union+select+password+from+users--&ref=mail";
pub const HARMLESS: &str = "/item?id=17&ref=mail";

pub const ENFORCE: &str = "--mode=enforce";
pub const UPLOAD: &str = "Content-Type: multipart/form-data; boundary=B";

const PARAPET: &str = env!("CARGO_BIN_EXE_parapet");

/// The folder of a bundle, which is trained once for each build. The proxy tests use it too.
pub static MODEL: LazyLock<String> = LazyLock::new(|| {
    let folder = concat!(env!("CARGO_TARGET_TMPDIR"), "/sample-model");
    // Some test runners give each test a process of its own.
    let turn = File::create(format!("{folder}.lock")).unwrap();
    turn.lock().unwrap();
    let modified = |path: &str| fs::metadata(path).and_then(|file| file.modified()).ok();
    if modified(&format!("{folder}/manifest.json")) < modified(PARAPET) {
        // The sample has no upload, and a model of a labelled set suspects what it has never seen.
        let upload = "--cases=tests/fixtures/upload.jsonl";
        succeeds(
            &[
                "train",
                "builtin:sample",
                upload,
                "--epochs=3",
                "--out",
                folder,
            ],
            "",
        );
    }
    folder.into()
});

pub fn start(arguments: &[&str]) -> Child {
    let mut command = Command::new(PARAPET);
    command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command.spawn().unwrap()
}

fn run(arguments: &[&str], input: &str) -> Output {
    let mut child = start(arguments);
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    })
}

/// Standard output.
pub fn succeeds(arguments: &[&str], input: &str) -> String {
    output_of(run(arguments, input))
}

fn output_of(output: Output) -> String {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The last line of standard error.
pub fn fails(arguments: &[&str], input: &str) -> String {
    error_of(&run(arguments, input))
}

pub fn error_of(output: &Output) -> String {
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8_lossy(&output.stderr)
        .lines()
        .last()
        .unwrap()
        .into()
}

/// A folder of its own to run commands in.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn copy_of(source: &str) -> Self {
        let folder = Self::new();
        let mut copy = Command::new("cp");
        copy.args(["-R", &format!("{source}/.")]).arg(folder.path());
        assert!(copy.status().unwrap().success());
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The whole path of something in it.
    pub fn at(&self, name: &str) -> String {
        self.path().join(name).display().to_string()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let file = self.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
    }

    /// Every file below the folder, with its content.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut files, mut paths) = (BTreeMap::new(), vec![self.path().to_owned()]);
        while let Some(path) = paths.pop() {
            match fs::read_dir(&path) {
                Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
                // A server may rename a file meanwhile.
                Err(_) => files.extend(fs::read(&path).ok().map(|content| (path, content))),
            }
        }
        files
    }

    /// Runs a shell's line that follows the word `parapet`.
    pub fn run(&self, line: &str) -> Output {
        self.shell(&format!("exec \"$0\" {line}"))
    }

    /// Runs a script in which `$0` is the program.
    pub fn shell(&self, script: &str) -> Output {
        let mut shell = Command::new("sh");
        shell.args(["-c", script, PARAPET]).current_dir(self.path());
        shell.output().unwrap()
    }

    pub fn succeeds(&self, line: &str) -> String {
        output_of(self.run(line))
    }

    /// The error of a command, which must have left every file as it was.
    pub fn refuses(&self, line: &str) -> String {
        let before = self.files();
        let error = error_of(&self.run(line));
        assert!(self.files() == before, "{line}");
        error
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

pub fn upload(file_bytes: usize, comment: &str) -> Vec<u8> {
    let field = "--B\r\nContent-Disposition: form-data; name=";
    let before = format!("{field}\"file\"; filename=\"photo.png\"\r\n\r\n");
    let after = format!("\r\n{field}\"message\"\r\n\r\n{comment}\r\n--B--\r\n");
    [
        before.into_bytes(),
        vec![0xfe; file_bytes],
        after.into_bytes(),
    ]
    .concat()
}

/// Waits for what happens beside the requests.
pub fn eventually(mut has_happened: impl FnMut() -> bool) {
    let mut attempts = (0..3000).inspect(|_| std::thread::sleep(Duration::from_millis(20)));
    assert!(attempts.any(|_| has_happened()));
}

pub struct Server {
    process: Child,
    pub api: String,
    pub check: String,
}

impl Server {
    pub fn start(flags: &[&str]) -> Self {
        Self::of(&MODEL, flags)
    }

    pub fn of(model: &str, flags: &[&str]) -> Self {
        Self::greeting(start(
            &[&["serve", "--model", model, "--listen=127.0.0.1:0"], flags].concat(),
        ))
    }

    /// A process that has been started to serve or to review.
    pub fn greeting(mut process: Child) -> Self {
        let line = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next();
        let greeting: Value = line.unwrap().unwrap().parse().unwrap();
        let address =
            |name: &str| Some(greeting[name].as_str()?.strip_prefix("http://")?.to_owned());
        Self {
            process,
            api: address("api").or_else(|| address("page")).unwrap(),
            check: address("check").unwrap_or_default(),
        }
    }

    pub fn detect(&self, call: &Value) -> Value {
        let reply = Client::to(&self.api).send("POST /v1/detect", &[], call.to_string().as_bytes());
        serde_json::from_str(&reply.body).unwrap()
    }

    /// Asks as Envoy does.
    pub fn ask(&self, target: &str, headers: &[&str], body: &[u8]) -> Reply {
        Client::to(&self.check).send(&format!("POST /envoy{target}"), headers, body)
    }

    pub fn metrics(&self) -> String {
        Client::to(&self.api).send("GET /metrics", &[], b"").body
    }

    pub fn terminate(&self) {
        let mut kill = Command::new("sh");
        assert!(
            kill.args(["-c", &format!("kill {}", self.process.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    /// The log as it grows, for a server that would otherwise fill the pipe.
    pub fn drain_log(&mut self) -> Arc<Mutex<String>> {
        let (log, lines) = (
            Arc::<Mutex<String>>::default(),
            BufReader::new(self.process.stderr.take().unwrap()).lines(),
        );
        let written = log.clone();
        std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .for_each(|line| *written.lock().unwrap() += &line);
        });
        log
    }

    /// The log, once the server has ended well.
    pub fn log(mut self) -> String {
        let log = std::io::read_to_string(self.process.stderr.take().unwrap()).unwrap();
        assert!(self.process.wait().unwrap().success(), "{log}");
        log
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// One HTTP/1 connection that sends what it is given, valid or not.
pub struct Client(pub BufReader<TcpStream>);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Client {
    pub fn to(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_mins(1)))
            .unwrap();
        Self(BufReader::new(stream))
    }

    pub fn write(&mut self, line: &str, headers: &[&str], length: usize, body: &[u8]) {
        let (line, length) = (
            format!("{line} HTTP/1.1"),
            format!("Content-Length: {length}"),
        );
        let head = [&[&*line, &length], headers, &["", ""]]
            .concat()
            .join("\r\n");
        self.0
            .get_mut()
            .write_all(&[head.as_bytes(), body].concat())
            .unwrap();
    }

    pub fn read(&mut self) -> Reply {
        let mut head = String::new();
        while self.0.read_line(&mut head).unwrap() > "\r\n".len() {}
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: "));
        let body = (&mut self.0).take(length.unwrap().parse().unwrap());
        Reply {
            status: head[9..12].parse().unwrap(),
            body: std::io::read_to_string(body).unwrap(),
            head,
        }
    }

    pub fn send(&mut self, line: &str, headers: &[&str], body: &[u8]) -> Reply {
        self.write(line, headers, body.len(), body);
        self.read()
    }
}
