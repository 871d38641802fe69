//! `parapet review`: the page that turns events into cases.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::net::TcpListener;

use super::{signal, terminal};
use crate::review::{self, ReviewState};
use crate::store::StorePath;

#[derive(clap::Args)]
pub struct Review {
    /// The folder that a detector stores its events in.
    #[arg(long, value_name = "DIR")]
    events: String,
    /// The folder for labels, which `train --cases` and a Dataset's `cases` read.
    #[arg(long, value_name = "DIR")]
    cases: String,
    /// Where the page is served. It must be on loopback.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8090")]
    listen: SocketAddr,
    /// The name that is stored with each label.
    #[arg(long, value_name = "NAME", env = "USER", default_value = "unknown")]
    author: String,
}

impl Review {
    pub async fn run(self) -> Result<()> {
        ensure!(
            self.listen.ip().is_loopback(),
            "the page has no login, so --listen must be on loopback; from another machine, use ssh -L"
        );
        let stop = signal::termination()?;
        let state = ReviewState::open(
            StorePath::open(&self.events)?,
            StorePath::open(&self.cases)?,
            self.author,
        )
        .await?;
        let listener = TcpListener::bind(self.listen).await;
        let listener =
            listener.with_context(|| format!("cannot listen on {} (--listen)", self.listen))?;
        let page = format!("http://{}", listener.local_addr()?);
        terminal::greet(
            &format!("Review at {page}\n"),
            &json!({"message": "reviewing", "page": page}),
        );
        tokio::select! {
            served = axum::serve(listener, review::routes(state)) => Ok(served?),
            () = stop => Ok(()),
        }
    }
}
