//! Keeps one request's work, or its panic, from harming the others.

use std::panic::AssertUnwindSafe;

use anyhow::{Result, anyhow};
use futures::FutureExt;

/// Does light work at once, and other work away from the threads that serve light requests.
pub async fn work_on<T: Send + 'static>(
    is_light: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    if is_light {
        return Ok(work());
    }
    // The error would quote the panic, and that may quote the request.
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|_| anyhow!("reading the request panicked"))
}

/// Makes a panic the failure of one request.
pub async fn surviving<T, E: From<anyhow::Error>>(
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let done = AssertUnwindSafe(work).catch_unwind().await;
    done.unwrap_or_else(|_| Err(anyhow!("judging the request panicked").into()))
}
