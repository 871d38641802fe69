//! The detector as a server.
//!
//! ```text
//! api port ─── api, inference ─┐          ┌─► metrics and log
//!                              ├─► Guard ─┼─► shadow model
//! check port ─ check, grpc ────┘          └─► sampler
//! ```

mod api;
mod budget;
mod check;
mod connections;
mod decision;
#[cfg(test)]
mod fuzz;
mod grpc;
mod guard;
mod inference;
mod lenient;
mod metrics;
mod question;
mod sampler;
mod shadow;
mod upload;

use std::sync::Arc;

use anyhow::Result;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

use self::connections::Connections;
use self::guard::Guard;
use self::lenient::Lenient;
use crate::detect::Detector;
use crate::settings::{Mode, Policy, ProxySettings, Sampling};

pub struct Server {
    pub detector: Detector,
    /// A second model whose disagreements are counted.
    pub shadow: Option<Detector>,
    pub mode: Mode,
    pub policy: Policy,
    pub proxies: ProxySettings,
    pub sampling: Option<Sampling>,
}

impl Server {
    /// Serves until `stop`, then finishes the requests in hand and stores the last samples.
    pub async fn run(
        self,
        api: TcpListener,
        check: TcpListener,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let connections = Connections::default();
        let guard = Arc::new(Guard::new(self).await?);
        let routes = TowerToHyperService::new(api::routes(guard.clone(), connections.clone()));
        let checker = guard.clone();
        let checks =
            hyper::service::service_fn(move |request| check::answer(checker.clone(), request));
        tokio::select! {
            () = connections.accept(api, |stream| stream, routes) => {}
            () = connections.accept(check, Lenient::new, checks) => {}
            () = async { stop.await; connections.announce_closing().await } => {}
        }
        connections.close().await;
        guard.finish().await;
        Ok(())
    }
}
