# promtool test rules tests/alerts.yaml
rule_files: [../charts/parapet/files/alerts.yaml]
tests:
  - name: a healthy installation is silent
    interval: 1m
    input_series:
      - {series: parapet_operator_leader, values: 1+0x30}
      - {series: 'parapet_operator_resources{kind="Dataset",state="Stalled"}', values: 0+0x30}
      - {series: 'parapet_requests_total{service="shop",verdict="benign"}', values: 0+1000x30}
      - {series: 'parapet_requests_total{service="shop",verdict="malicious"}', values: 0+10x30}
      - {series: 'parapet_requests_total{service="shop",verdict="overloaded"}', values: 0+1x30}
      - {series: 'parapet_promised_flagged_ratio{service="shop"}', values: 0.001+0x30}
      - {series: 'parapet_events_total{service="shop",outcome="dropped"}', values: 3+0x30}
      - {series: 'parapet_request_duration_seconds_bucket{service="shop",le="0.01"}', values: 0+1000x30}
      - {series: 'parapet_request_duration_seconds_bucket{service="shop",le="+Inf"}', values: 0+1000x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
  - name: each alert fires
    interval: 1m
    input_series:
      - {series: parapet_operator_leader, values: 0+0x30}
      - {series: 'parapet_operator_resources{kind="Dataset",state="Stalled"}', values: 1+0x30}
      - {series: 'parapet_requests_total{service="shop",verdict="benign"}', values: 0+100x30}
      - {series: 'parapet_requests_total{service="shop",verdict="malicious"}', values: 0+100x30}
      - {series: 'parapet_requests_total{service="shop",verdict="overloaded"}', values: 0+100x30}
      - {series: 'parapet_promised_flagged_ratio{service="shop"}', values: 0.01+0x30}
      - {series: 'parapet_events_total{service="shop",outcome="dropped"}', values: 0+1x30}
      - {series: 'parapet_request_duration_seconds_bucket{service="shop",le="1"}', values: 0+100x30}
      - {series: 'parapet_request_duration_seconds_bucket{service="shop",le="+Inf"}', values: 0+100x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 7}]}
