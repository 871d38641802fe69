//! `parapet serve`: the detector.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket};

use super::model::Model;
use super::{signal, terminal};
use crate::api::Reason;
use crate::pipeline;
use crate::serve::Server;
use crate::settings::{Mode, Policy, ProxySettings, Sampling};

/// Connections that may wait to be accepted, as when a proxy opens its pool at once.
const BACKLOG: u32 = 4096;

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    model: Model,
    /// A candidate bundle that also scores requests. It decides nothing; the metrics count how
    /// often it disagrees.
    #[arg(long, value_name = "DIR")]
    shadow_model: Option<String>,
    /// Refuse any candidate but the one with this digest.
    #[arg(long, value_name = "DIGEST", requires = "shadow_model")]
    shadow_model_digest: Option<String>,
    /// Where the API, the probes, the metrics and the page are served.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Where proxies are answered. By default, on loopback at the port after that of --listen.
    #[arg(long, value_name = "ADDR")]
    check_listen: Option<SocketAddr>,
    /// Whether proxies are told to block.
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    mode: Mode,
    #[command(flatten)]
    policy: Policy,
    #[command(flatten)]
    proxies: ProxySettings,
    #[command(flatten)]
    sampling: Option<Sampling>,
    /// Where the cause of a failure is written for the operator.
    #[arg(long, hide = true)]
    failure_file: Option<PathBuf>,
}

impl Serve {
    pub async fn run(mut self) -> Result<()> {
        let failure_file = self.failure_file.take();
        let served = self.serve().await;
        if let (Err(error), Some(file)) = (&served, failure_file) {
            let mut failure = pipeline::explain(error);
            if failure.reason != Reason::CorruptArtifact {
                failure.reason = Reason::ModelNotLoaded;
            }
            if let Err(error) = std::fs::write(&file, serde_json::to_vec(&failure)?) {
                tracing::warn!("writing {}: {error}", file.display());
            }
        }
        served
    }

    async fn serve(self) -> Result<()> {
        let Self {
            model,
            mode,
            policy,
            proxies,
            sampling,
            ..
        } = self;
        let detector = model.load(policy.threshold).await?;
        let shadow = match self.shadow_model {
            Some(url) => {
                let candidate = Model {
                    url,
                    digest: self.shadow_model_digest,
                    ..model
                };
                Some(candidate.load(None).await.context("the shadow")?)
            }
            None => None,
        };
        let stop = signal::termination()?;
        let next_port = if self.listen.port() == 0 {
            0
        } else {
            self.listen.port().wrapping_add(1)
        };
        let check = self
            .check_listen
            .unwrap_or(([127, 0, 0, 1], next_port).into());
        let api = listen(self.listen)
            .with_context(|| format!("cannot listen on {} (--listen)", self.listen))?;
        let check =
            listen(check).with_context(|| format!("cannot listen on {check} (--check-listen)"))?;

        let (api_address, check_address) = (api.local_addr()?, check.local_addr()?);
        let greeting = format!(
            "Serving {} in {mode:?} mode\n  page and API: http://{api_address}\n  for proxies:  http://{check_address}\n\
             Try:\n  curl http://{api_address}/v1/detect -d '{}'\n",
            detector.digest(),
            r#"{"method": "GET", "url": "/item?id=1%27+or+1%3D1--"}"#,
        );
        // Serving does not depend on anyone reading this.
        let _ = terminal::print(&greeting);
        Server {
            detector,
            shadow,
            mode,
            policy,
            proxies,
            sampling,
        }
        .run(api, check, stop)
        .await
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
