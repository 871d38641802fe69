//! Long downloads, which go on where they were cut and never wait for ever.

use std::io::{self, Read};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use reqwest::header::{ETAG, IF_RANGE, LAST_MODIFIED, RANGE};
use reqwest::{Response, StatusCode};
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::io::{StreamReader, SyncIoBridge};
use url::Url;

/// How long a server may stay silent.
const PATIENCE: Duration = Duration::from_mins(1);
/// For tries in a row that bring no byte.
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_times(4);

pub type Chunks = BoxStream<'static, io::Result<Bytes>>;

/// Reads `pieces` on a blocking thread. After a failure, `resume` gives the rest from an offset.
pub fn resuming<F>(
    chunks: Chunks,
    resume: impl Fn(u64) -> F + Send + Sync + 'static,
) -> Box<dyn Read + Send>
where
    F: Future<Output = io::Result<Chunks>> + Send,
{
    let all = futures::stream::try_unfold(
        (Some(chunks), 0, resume),
        |(chunks, offset, resume)| async move {
            let chunks = Mutex::new(chunks);
            let next = || async {
                let open = chunks.lock().await.take();
                let next = async {
                    let mut rest = match open {
                        Some(rest) => rest,
                        None => resume(offset).await?,
                    };
                    Ok(rest.try_next().await?.map(|chunk| (chunk, rest)))
                };
                timeout(PATIENCE, next).await?
            };
            let may_pass = |error: &io::Error| error.kind() != io::ErrorKind::Unsupported;
            let next: Option<(Bytes, Chunks)> = next.retry(RETRIES).when(may_pass).await?;
            io::Result::Ok(next.map(|(chunk, rest)| {
                (
                    chunk.clone(),
                    (Some(rest), offset + chunk.len() as u64, resume),
                )
            }))
        },
    );
    Box::new(SyncIoBridge::new(StreamReader::new(all.boxed())))
}

/// A file on the web. Errors leave out the URL, whose query may be a signature.
pub async fn download(url: Url, token: Option<String>) -> reqwest::Result<Box<dyn Read + Send>> {
    let client = reqwest::Client::builder()
        .connect_timeout(PATIENCE)
        .read_timeout(PATIENCE)
        .build()?;
    let get = move || {
        token.iter().fold(
            client.get(url.clone()),
            reqwest::RequestBuilder::bearer_auth,
        )
    };
    let checked = |sent: reqwest::Result<Response>| {
        sent.and_then(Response::error_for_status)
            .map_err(reqwest::Error::without_url)
    };
    let chunks = |response: Response| {
        response
            .bytes_stream()
            .map_err(|error| io::Error::other(error.without_url()))
            .boxed()
    };
    let first = checked(get().send().await)?;
    let strong_tag = first
        .headers()
        .get(ETAG)
        .filter(|tag| !tag.as_bytes().starts_with(b"W/"));
    let version = strong_tag
        .or_else(|| first.headers().get(LAST_MODIFIED))
        .cloned();
    Ok(resuming(chunks(first), move |offset| {
        let request = version.clone().map(|version| {
            get()
                .header(RANGE, format!("bytes={offset}-"))
                .header(IF_RANGE, version)
        });
        async move {
            let cut = |cause: &str| {
                let error = super::Error::Unavailable {
                    location: "the rest of a download".into(),
                    cause: cause.into(),
                };
                io::Error::new(io::ErrorKind::Unsupported, error)
            };
            let rest = checked(
                request
                    .ok_or_else(|| cut("it was cut, and the server names no version to resume"))?
                    .send()
                    .await,
            )
            .map_err(io::Error::other)?;
            (rest.status() == StatusCode::PARTIAL_CONTENT)
                .then(|| chunks(rest))
                .ok_or_else(|| cut("the file has changed, or the server cannot resume"))
        }
    }))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};

    use super::*;

    /// Sends ten bytes of the alphabet on each connection, and then cuts it.
    fn flaky_server(can_resume: bool) -> Url {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/log", listener.local_addr().unwrap())
            .parse()
            .unwrap();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<_> = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let asked = head
                    .iter()
                    .find_map(|line| line.strip_circumfix("range: bytes=", "-")?.parse().ok());
                let offset = asked
                    .filter(|_| can_resume && head.contains(&"if-range: \"1\"".into()))
                    .unwrap_or(0);
                let rest = &"abcdefghijklmnopqrstuvwxyz"[offset..];
                let status = if offset > 0 { 206 } else { 200 };
                write!(
                    stream,
                    "HTTP/1.1 {status} OK\r\nETag: \"1\"\r\nContent-Length: {}\r\n\r\n{rest:.10}",
                    rest.len()
                )
                .unwrap();
            }
        });
        url
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_cut_download_goes_on_and_is_never_joined_with_another() {
        for (can_resume, expected) in [(true, Some("abcdefghijklmnopqrstuvwxyz")), (false, None)] {
            let content = download(flaky_server(can_resume), None).await.unwrap();
            let text = tokio::task::spawn_blocking(|| io::read_to_string(content))
                .await
                .unwrap();
            assert_eq!(text.ok().as_deref(), expected);
        }
    }
}
