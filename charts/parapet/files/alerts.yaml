groups:
  - name: parapet
    rules:
      - alert: ParapetNoLeader
        expr: absent(parapet_operator_leader == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No Parapet operator is reconciling. Running detectors go on.
      - alert: ParapetResourceStalled
        expr: max by (kind) (parapet_operator_resources{state="Stalled"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} is stalled. See kubectl get parapet -A -o wide.
      - alert: ParapetDetectorNotJudging
        expr: |
          sum by (namespace, service) (rate(parapet_requests_total{verdict=~"overloaded|failed"}[5m]))
            / sum by (namespace, service) (rate(parapet_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Detector {{ $labels.service }} sheds or fails over 1% of its requests. Add replicas.
      - alert: ParapetDetectorSlow
        expr: |
          histogram_quantile(0.99,
            sum by (namespace, service, le) (rate(parapet_request_duration_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Detector {{ $labels.service }} takes over 100 ms for one request in a hundred.
      - alert: ParapetManyRequestsFlagged
        expr: |
          sum by (namespace, service) (rate(parapet_requests_total{verdict="malicious"}[10m]))
            / sum by (namespace, service) (rate(parapet_requests_total[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Detector {{ $labels.service }} flags over 10% of its requests, an attack or false positives.
      # The floor and the count keep a few scanners on a quiet site from raising it.
      - alert: ParapetFlagsMoreThanPromised
        expr: |
          sum by (namespace, service) (rate(parapet_requests_total{verdict="malicious"}[30m]))
            / sum by (namespace, service) (rate(parapet_requests_total[30m]))
            > 10 * clamp_min(max by (namespace, service) (parapet_promised_flagged_ratio), 0.001)
          and sum by (namespace, service) (increase(parapet_requests_total{verdict="malicious"}[30m])) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Detector {{ $labels.service }} flags over ten times what its training promised. Run parapet review.
      - alert: ParapetEventsDropped
        expr: sum by (namespace, service) (increase(parapet_events_total{outcome="dropped"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Detector {{ $labels.service }} cannot store its events. Check their store and its keys.
