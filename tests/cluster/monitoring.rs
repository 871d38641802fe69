//! What the chart's monitors, alerts, dashboard and network policies name must exist.
//!
//! The cluster has no Prometheus and enforces no policy, so the test follows their selectors itself.

use serde_json::{Value, json};

use crate::support::{
    Space, assert_contains,
    cluster::{self, SYSTEM},
    eventually,
    load::Detector,
    name,
    resources::{ATTACK, DETECTORS, detector},
    run, text,
};

#[test]
#[ignore = "needs a cluster"]
fn the_charts_optional_objects_fit_what_runs() {
    let space = Space::new("monitoring");
    space.train();
    let shadow = json!({"trainingJobRef": {"name": "shop"}});
    space.apply(&[detector(
        "shop",
        &json!({"mode": "Enforce", "shadow": shadow}),
    )]);
    space.ready(DETECTORS, "shop");
    assert!(Detector::connect(&space).blocks(ATTACK));

    let queries = concat!(
        include_str!("../../charts/parapet/files/alerts.yaml"),
        include_str!("../../charts/parapet/files/dashboard.json"),
    );
    let exposed = scrape("detectors", &space.name) + &scrape("operator", SYSTEM);
    let metric = regex::Regex::new(r"parapet_\w+").unwrap();
    for metric in metric.find_iter(queries) {
        assert_contains(&exposed, &format!("\n{}", metric.as_str()));
    }

    network_policies_open_the_real_ports(&space);
}

/// What Prometheus would read in a namespace by one of the chart's monitors.
fn scrape(monitor: &str, namespace: &str) -> String {
    let monitors = cluster::path(SYSTEM, "servicemonitors");
    let spec = cluster::get(&format!("{monitors}/parapet-{monitor}"))["spec"].take();
    assert!(namespace == SYSTEM || spec["namespaceSelector"]["any"] == true);
    let service = selected(namespace, "services", &spec["selector"]).remove(0);
    let page = format!(
        "{}/{}:{}/proxy/metrics",
        cluster::path(namespace, "services"),
        name(&service),
        text(&spec["endpoints"][0]["port"])
    );
    eventually("a scrape", || cluster::fetch(&page))
}

fn network_policies_open_the_real_ports(space: &Space) {
    let rendered = run(&format!(
        "helm template parapet charts/parapet --namespace {SYSTEM} \
         --show-only templates/network-policy.yaml --set-json networkPolicy={}",
        json!({
            "enabled": true,
            "namespaces": [space.name],
            "proxies": [{"podSelector": {}}],
            "clients": [{"podSelector": {}}],
        })
    ));
    let policies: Vec<Value> = serde_saphyr::from_multiple(&rendered).unwrap();
    let [of_operator, of_pods] = [0, 1].map(|index| &policies[index]);
    for (policy, ports) in [
        (of_operator, &["metrics"][..]),
        (of_pods, &["progress", "api", "check"]),
    ] {
        let (namespace, spec) = (text(&policy["metadata"]["namespace"]), &policy["spec"]);
        let pods = json!(selected(namespace, "pods", &spec["podSelector"])).to_string();
        for (index, port) in ports.iter().enumerate() {
            assert_eq!(spec["ingress"][index]["ports"], json!([{"port": port}]));
            assert_contains(&pods, &format!(r#""name":"{port}""#));
        }
    }
    let reads_progress = &of_pods["spec"]["ingress"][0]["from"][0]["podSelector"];
    assert_ne!(
        selected(SYSTEM, "pods", reads_progress),
        [] as [serde_json::Value; 0]
    );
}

fn selected(namespace: &str, plural: &str, selector: &Value) -> Vec<Value> {
    let wanted = selector["matchLabels"].as_object().unwrap();
    let mut objects = cluster::list(&cluster::path(namespace, plural));
    objects.retain(|object| {
        let labels = &object["metadata"]["labels"];
        wanted.iter().all(|(label, value)| labels[label] == *value)
    });
    objects
}
