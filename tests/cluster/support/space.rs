//! One test's namespace and its prefix in the bucket.

use std::{
    sync::{PoisonError, RwLockReadGuard},
    time::Instant,
};

use parapet::store::{Artifact, StorePath, artifact};
use serde_json::{Value, json};

use super::{
    RUNTIME, attempt,
    cluster::{self, INSTALLATION},
    condition, eventually,
    resources::{self, DATASETS, TRAININGS},
    run, text, try_run, until, variable,
};

pub struct Space {
    pub name: String,
    _sharing: Option<RwLockReadGuard<'static, ()>>,
}

impl Space {
    /// A namespace with the Secret `s3`, and traffic in the bucket at `traffic.jsonl`.
    pub fn new(purpose: &str) -> Self {
        let sharing = INSTALLATION.read().unwrap_or_else(PoisonError::into_inner);
        Self::create(purpose, Some(sharing))
    }

    /// For a test that holds the write lock.
    pub fn unshared(purpose: &str) -> Self {
        Self::create(purpose, None)
    }

    fn create(purpose: &str, sharing: Option<RwLockReadGuard<'static, ()>>) -> Self {
        let space = Self {
            name: format!("{purpose}-{}", std::process::id()),
            _sharing: sharing,
        };
        cluster::create_namespace(&space.name);
        space.secret("s3", &variable("AWS_SECRET_ACCESS_KEY"));
        space.put("traffic.jsonl", resources::traffic(0));
        space
    }

    pub fn secret(&self, name: &str, secret_key: &str) {
        let keys = json!({
            "AWS_ACCESS_KEY_ID": variable("AWS_ACCESS_KEY_ID"),
            "AWS_SECRET_ACCESS_KEY": secret_key,
        });
        self.apply(&[json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": keys})]);
    }

    pub fn url(&self, path: &str) -> String {
        format!("s3://test/{}/{path}", self.name)
    }

    pub fn put(&self, path: &str, content: String) {
        let location = StorePath::open(&self.url(path)).unwrap();
        RUNTIME.block_on(location.write(content.into())).unwrap();
    }

    /// The names of the objects below a path.
    pub fn objects(&self, path: &str) -> Vec<String> {
        let entries = RUNTIME.block_on(StorePath::open(&self.url(path)).unwrap().list());
        entries
            .unwrap()
            .into_iter()
            .map(|entry| entry.name)
            .collect()
    }

    /// A batch resource's artifact, verified against the digest in its status.
    #[track_caller]
    pub fn artifact(resource: &Value) -> Artifact {
        let location = StorePath::open(text(&resource["status"]["artifact"]["url"])).unwrap();
        RUNTIME
            .block_on(artifact::read_pinned(&location, &super::digest(resource)))
            .unwrap()
    }

    /// A Dataset of `traffic.jsonl` that keeps artifacts below `store`, with `changes` merged in.
    pub fn dataset(&self, name: &str, changes: &Value) -> Value {
        let storage = json!({
            "url": self.url("store"),
            "endpoint": variable("AWS_ENDPOINT_URL"),
            "secretRef": {"name": "s3"},
        });
        let sources = [json!({"url": self.url("traffic.jsonl")})];
        let spec = json!({"storage": storage, "sources": sources, "split": {"test": 0.2}});
        resources::resource("Dataset", name, spec, changes)
    }

    /// Applies a Dataset and a training job, both called `shop`.
    pub fn start_training(&self, changes: &Value) {
        self.apply(&[
            self.dataset("shop", &json!({})),
            resources::training("shop", changes),
        ]);
    }

    /// Like [`Space::start_training`], and returns the job once it is ready.
    #[track_caller]
    pub fn train(&self) -> Value {
        self.start_training(&json!({}));
        self.ready(DATASETS, "shop");
        self.ready(TRAININGS, "shop")
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        run(&format!("kubectl -n {} {line}", self.name))
    }

    #[track_caller]
    pub fn apply(&self, objects: &[Value]) {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        try_run(
            &format!("kubectl -n {} apply -f -", self.name),
            &list.to_string(),
        )
        .unwrap();
    }

    /// Merges `changes` into an object's spec.
    #[track_caller]
    pub fn edit(&self, plural: &str, name: &str, changes: &Value) {
        let patch = json!({"spec": changes}).to_string();
        attempt(
            "kubectl",
            [
                "-n",
                &self.name,
                "patch",
                plural,
                name,
                "--type=merge",
                "-p",
                &patch,
            ],
            "",
        )
        .unwrap();
    }

    pub fn get(&self, plural: &str, name: &str) -> Value {
        cluster::get(&format!("{}/{name}", cluster::path(&self.name, plural)))
    }

    pub fn list(&self, plural: &str) -> Vec<Value> {
        cluster::list(&cluster::path(&self.name, plural))
    }

    /// The Jobs or pods whose name has this part, such as `train-build`.
    pub fn named(&self, plural: &str, part: &str) -> Vec<Value> {
        let mut objects = self.list(plural);
        objects.retain(|object| super::name(object).contains(part));
        objects
    }

    #[track_caller]
    pub fn running_pod(&self, part: &str) -> Value {
        eventually(&format!("a running pod of {part}"), || {
            let mut pods = self.named("pods", part).into_iter();
            pods.find(|pod| {
                pod["status"]["phase"] == "Running"
                    && pod["metadata"]["deletionTimestamp"].is_null()
            })
        })
    }

    /// The resource, once its status is for the present spec and is as `wanted`.
    #[track_caller]
    pub fn when(&self, plural: &str, name: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{plural}/{name}"), || {
            let resource = self.get(plural, name);
            let is_current =
                resource["status"]["observedGeneration"] == resource["metadata"]["generation"];
            (is_current && wanted(&resource)).then_some(resource)
        })
    }

    #[track_caller]
    pub fn ready(&self, plural: &str, name: &str) -> Value {
        self.when(plural, name, |resource| {
            condition(resource, "Ready")["status"] == "True"
        })
    }

    /// Waits until `Ready` has this reason, and returns its message.
    #[track_caller]
    pub fn reason(&self, plural: &str, name: &str, reason: &str) -> String {
        let start = Instant::now();
        let resource = self.when(plural, name, |it| {
            condition(it, "Ready")["reason"] == reason
        });
        println!("{reason} after {:.1?}", start.elapsed());
        text(&condition(&resource, "Ready")["message"]).to_owned()
    }

    /// Waits for the operator's Event of this reason, which follows the status.
    #[track_caller]
    pub fn announced(&self, kind: &str, name: &str, reason: &str) {
        until(&format!("the Event {reason}"), || {
            self.list("events").iter().any(|event| {
                let about = &event["involvedObject"];
                about["kind"] == kind && about["name"] == name && event["reason"] == reason
            })
        });
    }

    /// Waits until a training job's status shows steps done and time left.
    #[track_caller]
    pub fn under_way(&self, name: &str) -> Value {
        self.when(TRAININGS, name, |job| {
            let progress = &job["status"]["progress"];
            progress["timeLeft"].is_string() && text(&progress["text"]).starts_with("training")
        })
    }

    /// Waits until the detector `shop` is ready with this model.
    #[track_caller]
    pub fn serving(&self, digest: &str) -> Value {
        self.when(resources::DETECTORS, "shop", |detector| {
            detector["status"]["model"]["digest"] == digest
                && condition(detector, "Ready")["status"] == "True"
        })
    }

    /// Waits until the operator has worked through all that has happened so far.
    pub fn settle(&self) {
        self.apply(&[self.dataset("marker", &json!({"suspend": true}))]);
        self.reason(DATASETS, "marker", "Suspended");
        self.kubectl("delete dataset marker");
        until("the marker to go", || {
            self.get(DATASETS, "marker").is_null()
        });
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        let kubectl = |line| {
            try_run(&format!("kubectl -n {} {line}", self.name), "").unwrap_or_else(|error| error)
        };
        if std::thread::panicking() {
            let logs = "logs -l app.kubernetes.io/managed-by=parapet --prefix --tail 5";
            for line in ["get parapet,jobs,pods -o wide", "get events", logs] {
                println!("{}", kubectl(line));
            }
        }
        kubectl(&format!("delete namespace {} --wait=false", self.name));
    }
}
