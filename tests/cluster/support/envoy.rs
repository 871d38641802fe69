//! The real Envoy with the shipped set-up, between a client and an application that accepts all.

use std::{
    net::TcpListener,
    process::{Child, Command},
};

use super::{RUNTIME, eventually, load::Detector, variable};

/// A process that ends with its test.
pub struct Process(pub Child);

pub struct Envoy {
    address: String,
    _process: Process,
}

impl Envoy {
    pub fn before(detector: &Detector) -> Self {
        let application = RUNTIME
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let own = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .to_string();
        let addresses = [
            ("0.0.0.0, port_value: 10000", own.clone()),
            (
                "app, port_value: 80",
                application.local_addr().unwrap().to_string(),
            ),
            (
                "shop, port_value: 8081",
                detector.check.replace("http://", ""),
            ),
        ];
        RUNTIME.spawn(async {
            axum::serve(
                application,
                axum::Router::new().fallback(async || "welcome"),
            )
            .await
        });
        let mut configuration =
            include_str!("../../../manifests/proxies/envoy-grpc.yaml").to_owned();
        for (written, address) in addresses {
            configuration = configuration.replace(written, &address.replace(':', ", port_value: "));
        }
        let mut command = Command::new(variable("PARAPET_TEST_ENVOY"));
        command.args([
            "--config-yaml",
            &configuration,
            "--concurrency",
            "1",
            "--disable-hot-restart",
            "-l",
            "error",
        ]);
        Self {
            address: own,
            _process: Process(command.spawn().unwrap()),
        }
    }

    /// The status and the body of the answer.
    pub fn get(&self, url: &str) -> (u16, String) {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let ask = async || {
            let reply = client
                .get(format!("http://{}{url}", self.address))
                .send()
                .await
                .ok()?;
            Some((reply.status().as_u16(), reply.text().await.ok()?))
        };
        eventually("Envoy to answer", || RUNTIME.block_on(ask()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
