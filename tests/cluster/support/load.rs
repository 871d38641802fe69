//! A client of the detector `shop`, through its Service.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use reqwest::Client;
use serde_json::{Value, json};

use super::{RUNTIME, Space, cluster, eventually, resources::ORDINARY, text};

pub struct Detector {
    api: String,
    pub check: String,
    /// Opens a connection for each request, and so reaches every pod.
    client: Client,
}

impl Detector {
    /// Opens the Service on the node, which works for a cluster in containers too.
    pub fn connect(space: &Space) -> Self {
        space.edit("services", "shop", &json!({"type": "NodePort"}));
        let ports = space.get("services", "shop")["spec"]["ports"].take();
        let node = cluster::node()["status"]["addresses"][0]["address"].take();
        let [api, check] =
            [0, 1].map(|port| format!("http://{}:{}", text(&node), ports[port]["nodePort"]));
        let detector = Self {
            api,
            check,
            client: client(0),
        };
        eventually("the Service to answer", || {
            detector.ask(&detector.client, ORDINARY).ok()
        });
        detector
    }

    #[track_caller]
    pub fn verdict(&self, url: &str) -> Value {
        self.ask(&self.client, url).unwrap()
    }

    /// Whether a proxy would be told to block the request.
    pub fn blocks(&self, url: &str) -> bool {
        let reply = RUNTIME.block_on(async {
            self.client
                .get(format!("{}/envoy{url}", self.check))
                .send()
                .await
        });
        let status = reply.unwrap().status();
        assert!([200, 403].contains(&status.as_u16()), "{status}");
        status == 403
    }

    /// Sends requests throughout `change`, on new connections and on a lasting one. All must be
    /// answered. Returns the models that answered.
    pub fn under_load(&self, change: impl FnOnce() + Send) -> Vec<String> {
        let is_over = AtomicBool::new(false);
        let send = |client: Client| {
            let mut models = Vec::new();
            while !is_over.load(Ordering::Relaxed) {
                models.push(
                    text(&self.ask(&client, ORDINARY).expect("no request is lost")["model"])
                        .to_owned(),
                );
                std::thread::sleep(Duration::from_millis(10));
            }
            models
        };
        let mut models = std::thread::scope(|scope| {
            let senders = [0, 1].map(|idle| scope.spawn(move || send(client(idle))));
            let changed = scope.spawn(change).join();
            is_over.store(true, Ordering::Relaxed);
            changed.unwrap();
            senders.map(|sender| sender.join().unwrap()).concat()
        });
        println!("{} requests, all answered", models.len());
        models.sort();
        models.dedup();
        models
    }

    fn ask(&self, client: &Client, url: &str) -> reqwest::Result<Value> {
        let request = client
            .post(format!("{}/v1/detect", self.api))
            .json(&json!({"method": "GET", "url": url}));
        RUNTIME.block_on(async { request.send().await?.error_for_status()?.json().await })
    }
}

fn client(idle_connections: usize) -> Client {
    let builder = Client::builder()
        .no_proxy()
        .timeout(Duration::from_secs(30));
    builder
        .pool_max_idle_per_host(idle_connections)
        .build()
        .unwrap()
}
