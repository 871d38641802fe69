//! The detector as a server.
//!
//! ```text
//! api port ─── api, inference ─┐          ┌─► metrics and log
//!                              ├─► Checker┼─► shadow model ─► counts, on the operator's port
//! check port ─ check, grpc ────┘          └─► events and samples
//! ```

mod api;
mod backlog;
mod budget;
mod call;
mod check;
mod checker;
mod connections;
mod curl;
mod decision;
mod envoy;
mod evidence;
mod explain;
#[cfg(test)]
mod fuzz;
mod grpc;
mod inference;
mod input;
mod isolation;
mod lenient;
mod log;
mod metrics;
mod sampler;
mod shadow;
mod switch;
mod tls;
mod upload;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio_util::either::Either;

use self::checker::Checker;
use self::connections::Connections;
use self::lenient::Lenient;
pub use self::tls::TlsFiles;
use crate::detect::Detector;
use crate::settings::{EventSettings, Mode, Policy, ProxySettings, Sampling};

pub struct Server {
    pub detector: Detector,
    /// A second model whose disagreements are counted.
    pub shadow: Option<Detector>,
    pub mode: Mode,
    /// While this file reads `true`, nothing is blocked.
    pub monitor_file: Option<PathBuf>,
    pub policy: Policy,
    pub proxies: ProxySettings,
    pub sampling: Option<Sampling>,
    pub events: Option<EventSettings>,
    /// For the proxies' port.
    pub tls: Option<TlsFiles>,
}

impl Server {
    /// Serves until `stop`, then finishes the requests in hand and stores the last events.
    pub async fn run(
        self,
        api: TcpListener,
        check: TcpListener,
        operator: Option<TcpListener>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let connections = Connections::default();
        let tls = self.tls.clone().map(TlsFiles::watch).transpose()?;
        let wrap = |stream| {
            let acceptor = tls.as_ref().map(|tls| tls.borrow().clone());
            async move {
                Ok(Lenient::new(match acceptor {
                    Some(acceptor) => Either::Left(Box::new(acceptor.accept(stream).await?)),
                    None => Either::Right(stream),
                }))
            }
        };
        let checker = Arc::new(Checker::new(self).await?);
        let routes = TowerToHyperService::new(api::routes(checker.clone(), &connections));
        if let Some(listener) = operator {
            tokio::spawn(
                axum::serve(listener, shadow::routes(checker.metrics.shadow.clone())).into_future(),
            );
        }
        let shared = checker.clone();
        let checks =
            hyper::service::service_fn(move |request| check::answer(shared.clone(), request));
        tokio::select! {
            () = connections.accept(api, |stream| std::future::ready(Ok(stream)), routes) => {}
            () = connections.accept(check, wrap, checks) => {}
            () = async { stop.await; connections.announce_closing().await } => {}
        }
        connections.close().await;
        checker.finish().await;
        Ok(())
    }
}
