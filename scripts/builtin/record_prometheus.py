"""Prometheus: its own pages, and PromQL through the API that dashboards call."""

import json
import time
from pathlib import Path
from urllib.parse import urlencode

import install
from browser import browse
from server import HOST, free_port, serve
from texts import chance
from traffic import Api, Traffic

MATCHERS = [
    "",
    '{job="prometheus"}',
    '{job=~"prom.*|node", instance!=""}',
    '{handler=~"/api/v1/(query|series).*", code!~"5.."}',
    '{namespace="shop", pod=~"web-[a-z0-9]+-.*"}',
    "{env='production'}",
]
# SERIES and WINDOW are filled in for each query.
QUERIES = [
    "SERIES",
    "rate(SERIES[WINDOW])",
    "sum by (job, instance) (irate(SERIES[WINDOW]))",
    "topk(5, max_over_time(SERIES[WINDOW]))",
    "histogram_quantile(0.99, sum(rate(SERIES[WINDOW])) by (le))",
    "100 * (1 - avg(SERIES) / scalar(max(SERIES)))",
    "SERIES > 0 and on (instance) up == 1",
    "count(SERIES) or vector(0)",
    "SERIES - SERIES offset WINDOW",
    "predict_linear(SERIES[WINDOW], 4 * 3600) < 0",
    'label_replace(SERIES, "host", "$1", "instance", "(.*):.*")',
    "SERIES * on (instance) group_left (version) prometheus_build_info",
    "absent(SERIES) unless changes(SERIES[WINDOW]) >= 2",
    "sort_desc(sum without (code) (\n  increase(SERIES[WINDOW])\n)) / 1024^2",
    "avg_over_time(deriv(SERIES[WINDOW])[1h:1m])",
]
PAGES = ["alerts", "targets", "rules", "status", "flags", "config", "tsdb-status"]


def promql(metric: str) -> str:
    query = chance.choice(QUERIES).replace("SERIES", metric + chance.choice(MATCHERS))
    return query.replace("WINDOW", chance.choice(["30s", "1m", "5m", "1h", "7d"]))


def query_like_a_dashboard(api: Api, metric: str) -> None:
    now = round(time.time(), 3)
    period = {"start": now - chance.choice([300, 3600, 86400]), "end": now}
    selector = {"match[]": metric + chance.choice(MATCHERS)}
    path, fields = chance.choice(
        [
            ("/query", {"query": promql(metric), "time": now}),
            ("/query_range", {"query": promql(metric), **period, "step": "60s"}),
            ("/query_range", {"query": promql(metric), **period, "step": 15}),
            (chance.choice(["/series", "/labels"]), {**selector, **period}),
        ]
    )
    if chance.random() < 0.5:
        api.call("POST", path, data=fields)
    else:
        api.call("GET", path, params=fields)
    if chance.random() < 0.1:
        api.get("/metadata", metric=metric, limit=10)
        api.get(f"/label/{chance.choice(['job', 'instance', 'le'])}/values", **selector)


def record(work: Path, state: Path, traffic: Traffic) -> None:
    prometheus = install.conda(work, "prometheus") / "bin/prometheus"
    port = free_port()
    address = f"{HOST}:{port}"
    job = {"job_name": "prometheus", "static_configs": [{"targets": [address]}]}
    settings = {"global": {"scrape_interval": "2s"}, "scrape_configs": [job]}
    (state / "prometheus.yml").write_text(json.dumps(settings))
    with (
        serve([prometheus, f"--web.listen-address={address}"], port, state) as origin,
        browse(origin, traffic) as user,
    ):
        # These pages also fill the time until Prometheus has scraped itself.
        for page in PAGES:
            user.visit(f"/{page}", linger_ms=1500)
        api = Api(f"{origin}/api/v1", traffic)
        metrics = api.get("/label/__name__/values")["data"]
        for _ in range(15):
            panel = {"g0.expr": promql(chance.choice(metrics)), "g0.tab": chance.randrange(2)}
            user.visit(f"/graph?{urlencode(panel)}&g0.range_input=1h", linger_ms=500)
        for _ in range(450):
            query_like_a_dashboard(api, chance.choice(metrics))
