//! The controller. It creates ordinary Jobs and Deployments, and touches neither data nor Secrets.
//!
//! ```text
//! watches ──► cache ──► observe ──► plan (pure) ──► change children ──► write status if changed
//! ```

mod batch;
mod cache;
mod child;
mod controller;
mod detector;
mod diagnosis;
#[cfg(test)]
mod fixtures;
mod metrics;
mod names;
mod plan;
mod pod;
mod progress;
mod references;
mod report;

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context as _, Result};
use futures::FutureExt;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use kube_lease_manager::LeaseManagerBuilder;
use tokio::net::TcpListener;

pub use self::references::references;
use self::{cache::Cache, metrics::Metrics};
use crate::api::{AugmentationJob, Dataset, DetectorDeployment, TrainingJob};

/// After a leader dies, another replica takes over within this many seconds.
const LEASE_SECONDS: u64 = 15;
/// The leader renews its lease this long before it ends.
const LEASE_GRACE_SECONDS: u64 = 5;

/// What the cluster's admin decides, and no resource can change.
#[derive(clap::Args, Clone, Debug)]
pub struct Config {
    /// The image of workers and detectors.
    #[arg(long, env = "PARAPET_IMAGE")]
    pub image: String,
    /// The image of those that ask for a GPU. By default, the other with -cuda after its tag.
    #[arg(long)]
    pub cuda_image: Option<String>,
    /// The pull policy of both images.
    #[arg(long, default_value = "IfNotPresent")]
    pub image_pull_policy: String,
    /// A Secret, in each resource's namespace, for pulling the images. May be repeated.
    #[arg(long = "image-pull-secret", value_name = "NAME")]
    pub image_pull_secrets: Vec<String>,
    /// A service account that resources may run pods as. May be repeated.
    #[arg(
        long = "allow-service-account",
        value_name = "NAME",
        default_value = "default"
    )]
    pub service_accounts: Vec<String>,
    /// Manage only this namespace.
    #[arg(long, value_name = "NAMESPACE")]
    pub watch_namespace: Option<String>,
    /// The Lease, in the operator's own namespace, by which replicas elect a leader.
    #[arg(long, default_value = "parapet")]
    pub lease: String,
    /// This replica's name in the Lease. By default, a random one.
    #[arg(long, env = "POD_NAME")]
    pub identity: Option<String>,
    /// Where /healthz, /readyz and /metrics are served.
    #[arg(long, default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,
}

/// What every reconcile may use.
struct Context {
    config: Config,
    client: Client,
    /// For the progress ports of pods.
    http: reqwest::Client,
    cache: Cache,
    metrics: Metrics,
}

/// Runs the operator until `shutdown` resolves, then hands the lease on.
pub async fn run(config: Config, shutdown: impl Future<Output = ()>) -> Result<()> {
    let client = connect().await?;
    let listener = TcpListener::bind(config.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", config.listen))?;
    let mut lease = LeaseManagerBuilder::new(client.clone(), &config.lease)
        .with_namespace(client.default_namespace())
        .with_duration(LEASE_SECONDS)
        .with_grace(LEASE_GRACE_SECONDS);
    if let Some(identity) = &config.identity {
        lease = lease.with_identity(identity);
    }
    let lease = lease
        .build()
        .await
        .context("cannot open the leader's Lease")?;
    let (mut leading, election) = lease.watch().await;

    let (cache, watches) = Cache::new();
    let http = reqwest::Client::builder().no_proxy().build()?;
    let context = Arc::new(Context {
        config,
        client,
        http,
        cache,
        metrics: Metrics::default(),
    });

    // A standby keeps its caches warm and skips every reconcile, so it takes over at once.
    let follow_election = async {
        context.cache.synced().await;
        loop {
            let is_leader = *leading.borrow_and_update();
            tracing::info!(is_leader, "leader election");
            context.metrics.leader.set(is_leader.into());
            context.cache.wake_all();
            if leading.changed().await.is_err() {
                break;
            }
        }
    };
    let controllers = futures::future::join_all([
        controller::run::<Dataset>(Arc::clone(&context)).boxed(),
        controller::run::<AugmentationJob>(Arc::clone(&context)).boxed(),
        controller::run::<TrainingJob>(Arc::clone(&context)).boxed(),
        controller::run::<DetectorDeployment>(Arc::clone(&context)).boxed(),
    ]);
    let probes = axum::serve(listener, metrics::router(Arc::clone(&context)));
    let probes = tokio::spawn(probes.into_future());
    let result = tokio::select! {
        () = shutdown => Ok(()),
        () = watches.run(&context) => Err(anyhow::anyhow!("a watch ended")),
        () = follow_election => Err(anyhow::anyhow!("the leader election ended")),
        _ = controllers => Err(anyhow::anyhow!("the controllers ended")),
        _ = probes => Err(anyhow::anyhow!("the probe server ended")),
    };
    drop(leading);
    election
        .await?
        .context("cannot release the leader's Lease")?;
    result
}

async fn connect() -> Result<Client> {
    // Each of kube's errors repeats its causes, so the first says it all.
    let client = Client::try_default().await;
    client.map_err(|error| anyhow::anyhow!("cannot connect to Kubernetes: {error}"))
}

/// The time in whole seconds, as Kubernetes stores it, so that what is read back compares equal.
fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).expect("the present is in range")
}
