//! `parapet serve`: the detector.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket};

use super::model::Model;
use super::{signal, terminal};
use crate::api::Reason;
use crate::pipeline;
use crate::serve::{Server, TlsFiles};
use crate::settings::{EventSettings, Mode, Policy, ProxySettings, Sampling};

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
    /// The score from which the candidate flags a request, in place of its own.
    #[arg(long, value_parser = crate::settings::fraction, requires = "shadow_model")]
    shadow_threshold: Option<f64>,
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
    #[command(flatten)]
    events: Option<EventSettings>,
    #[command(flatten)]
    tls: Option<TlsFiles>,
    /// While this file reads `true`, nothing is blocked. It is read four times a second.
    #[arg(long, value_name = "FILE", help_heading = "Policy")]
    monitor_file: Option<PathBuf>,
    /// Where the operator asks for the shadow's counts.
    #[arg(long, hide = true)]
    operator_listen: Option<SocketAddr>,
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
            events,
            monitor_file,
            ..
        } = self;
        if mode == Mode::Monitor && policy.modes.iter().any(|rule| rule.mode == Mode::Enforce) {
            tracing::warn!(
                "in Monitor mode nothing is blocked; rules for parts of the site apply under Enforce"
            );
        }
        let needs_address = !policy.exempt_addresses.is_empty()
            || events.as_ref().is_some_and(|events| events.with_address);
        if needs_address && proxies.address_header.is_none() {
            tracing::warn!(
                "without --address-header (proxies.addressHeader), only Envoy over gRPC gives a client's address"
            );
        }
        let detector = model.load(policy.threshold).await?;
        let shadow = match self.shadow_model {
            Some(url) => {
                let candidate = Model {
                    url,
                    digest: self.shadow_model_digest,
                    ..model
                };
                Some(
                    candidate
                        .load(self.shadow_threshold)
                        .await
                        .context("the shadow")?,
                )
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

        let operator = self
            .operator_listen
            .map(listen)
            .transpose()
            .context("cannot listen for the operator")?;

        let (api_address, check_address) = (api.local_addr()?, check.local_addr()?);
        let example = format!(
            r#"curl http://{api_address}/v1/detect -d '{{"method": "GET", "url": "/item?id=1%27+or+1%3D1--"}}'"#
        );
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let (api_url, check_url) = (
            format!("http://{api_address}"),
            format!("{scheme}://{check_address}"),
        );
        let model = detector.digest();
        terminal::greet(
            &format!(
                "Serving {model} in {mode:?} mode\n  page and API: {api_url}\n  for proxies:  {check_url}\nTry:\n  {example}\n"
            ),
            &json!({"message": "serving", "model": model, "mode": mode, "api": api_url, "check": check_url, "try": example}),
        );
        Server {
            detector,
            shadow,
            mode,
            monitor_file,
            policy,
            proxies,
            sampling,
            events,
            tls: self.tls,
        }
        .run(api, check, operator, stop)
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
