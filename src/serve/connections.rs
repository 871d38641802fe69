//! Accepting connections, and ending them without losing a request.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use axum::serve::Listener;
use futures::TryFutureExt;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::service::{Service, service_fn};
use hyper::{Request, Version};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

/// For each port, so that the API's clients cannot keep proxies out.
const PORT_CONNECTIONS: usize = 8192;
const MAX_CONNECTIONS: u32 = 2 * PORT_CONNECTIONS as u32;
/// Hyper's own 100 would answer a legal request with 431, which a proxy may take for a failure.
const MAX_HEADERS: usize = 1024;
/// How long a connection may take to bring a request's headers. It is longer than proxies keep an
/// idle one, since closing first would race with their next request.
const IDLE_TIMEOUT: Duration = Duration::from_mins(2);
/// A client that stalls in the handshake holds one of the connections.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// For this long before closing, each reply tells its client to use another connection.
const NOTICE: Duration = Duration::from_millis(1500);
/// Within a pod's default grace period.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Connections {
    free: Arc<Semaphore>,
    announced: CancellationToken,
    closed: CancellationToken,
}

impl Default for Connections {
    fn default() -> Self {
        Self {
            free: Arc::new(Semaphore::new(MAX_CONNECTIONS as usize)),
            announced: CancellationToken::new(),
            closed: CancellationToken::new(),
        }
    }
}

impl Connections {
    /// Serves HTTP/1 and HTTP/2 until this future is dropped. Open connections outlive it.
    pub async fn accept<S, Io, F>(
        &self,
        mut listener: TcpListener,
        wrap: impl Fn(TcpStream) -> F,
        service: S,
    ) where
        S: Service<Request<Incoming>, Response = Response, Error = !, Future: Send>
            + Clone
            + Send
            + 'static,
        F: Future<Output = std::io::Result<Io>> + Send + 'static,
        Io: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let mut builder = Builder::new(TokioExecutor::new());
        builder
            .http1()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIMEOUT)
            .max_headers(MAX_HEADERS);
        let own = Arc::new(Semaphore::new(PORT_CONNECTIONS));
        loop {
            let (stream, _) = Listener::accept(&mut listener).await;
            let permits = [&own, &self.free].map(|free| free.clone().try_acquire_owned());
            let permit @ [Ok(_), Ok(_)] = permits else {
                continue;
            };
            // This fails only on a connection that has ended, which serving it will find.
            let _ = stream.set_nodelay(true);
            let (service, announced) = (service.clone(), self.announced.clone());
            let service = service_fn(move |request: Request<Incoming>| {
                let is_last = announced.is_cancelled() && request.version() < Version::HTTP_2;
                service
                    .call(request)
                    .map_ok(move |response| if is_last { closing(response) } else { response })
            });
            let (builder, wrapping) = (builder.clone(), timeout(HANDSHAKE_TIMEOUT, wrap(stream)));
            // A token of its own, so that busy connections do not share a lock.
            let closed = self.closed.child_token();
            tokio::spawn(async move {
                let Ok(Ok(stream)) = wrapping.await else {
                    return;
                };
                let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
                if closed
                    .run_until_cancelled(connection.as_mut())
                    .await
                    .is_none()
                {
                    connection.as_mut().graceful_shutdown();
                    // A client that breaks off is no fault of the server's.
                    let _ = connection.await;
                }
                drop(permit);
            });
        }
    }

    pub fn are_closing(&self) -> bool {
        self.announced.is_cancelled()
    }

    pub async fn announce_closing(&self) {
        self.announced.cancel();
        if self.free.available_permits() < MAX_CONNECTIONS as usize {
            sleep(NOTICE).await;
        }
    }

    pub async fn close(&self) {
        self.closed.cancel();
        if timeout(DRAIN_TIMEOUT, self.free.acquire_many(MAX_CONNECTIONS))
            .await
            .is_err()
        {
            tracing::warn!("stopping with requests unanswered");
        }
    }
}

/// Makes a response the last on its connection.
pub fn closing(mut response: Response) -> Response {
    response
        .headers_mut()
        .insert(CONNECTION, HeaderValue::from_static("close"));
    response
}
