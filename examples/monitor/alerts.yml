# Prometheus's rules for `infer-analyze monitor`. Name this file under `rule_files`, and fit the limits to your service.
groups:
  - name: infer
    rules:
      - alert: InferDecodeSlower
        expr: |
          histogram_quantile(0.5, sum without (phase) (rate(infer_run_duration_seconds_bucket{phase="decode"}[2m])))
            > 1.2 *
          histogram_quantile(0.5, sum without (phase) (rate(infer_run_duration_seconds_bucket{phase="decode"}[1h] offset 2m)))
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A decode of {{ $labels.model }} takes {{ $value | humanizeDuration }}, over 20% more than in the hour before"
          description: More load does this too. `infer-analyze changes` compares at equal work, and names the ops.

      - alert: InferFirstTokenSlow
        expr: histogram_quantile(0.95, rate(infer_time_to_first_token_seconds_bucket[5m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "5% of the requests to {{ $labels.model }} wait over {{ $value | humanizeDuration }} for a first token"

      - alert: InferRunHangs
        expr: infer_unfinished_run_seconds > 120
        labels: {severity: critical}
        annotations:
          summary: "A run of {{ $labels.model }} in {{ $labels.program }} has not ended after {{ $value | humanizeDuration }}"

      - alert: InferErrors
        # A program that fails as it starts has a series that was never 0.
        expr: increase(infer_errors_total[5m]) > 0 or (infer_errors_total > 0 unless infer_errors_total offset 5m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} has had errors; the monitor's page has a capture"

      - alert: InferDeviceLost
        expr: increase(infer_monitor_captures_total{kind="device-lost"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A device was lost on {{ $labels.instance }}; the monitor's page has a capture"

      - alert: InferGpuThrottled
        expr: avg_over_time(infer_gpu_throttled[10m]) > 0.5
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.device }} at {{ $labels.bus }} holds its clocks down"

      - alert: InferTraceLoss
        expr: increase(infer_trace_lost_total{what="runs"}[15m]) > 0 or increase(infer_monitor_outages_total[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: "Some runs on {{ $labels.instance }} are in no figure"

      - alert: InferHistoryNotWritten
        expr: increase(infer_monitor_failed_commits_total[2m]) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The monitor on {{ $labels.instance }} cannot write its history: is the disk full?"

      - alert: InferMonitorBehind
        expr: infer_monitor_lag_seconds > 120
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The figures of {{ $labels.instance }} are {{ $value | humanizeDuration }} old"
