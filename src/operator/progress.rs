//! Asks a worker how far it has come, or a detector what its shadow has counted.

use std::{net::SocketAddr, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use serde::de::DeserializeOwned;

use crate::api::PROGRESS_PORT;

/// A pod that a network policy hides must not hold up other resources.
const PROGRESS_TIMEOUT: Duration = Duration::from_millis(500);
/// Several times a real report. A pod must not make the operator read more.
const PROGRESS_BYTES: u64 = 512;

pub async fn ask<T: DeserializeOwned>(pod: &Pod, http: &reqwest::Client) -> Option<T> {
    let ip = pod.status.as_ref()?.pod_ip.as_ref()?.parse().ok()?;
    let url = format!("http://{}/progress", SocketAddr::new(ip, PROGRESS_PORT));
    let reply = http.get(url).timeout(PROGRESS_TIMEOUT).send().await.ok()?;
    reply
        .content_length()
        .filter(|&length| length <= PROGRESS_BYTES)?;
    reply.json().await.ok()?
}
