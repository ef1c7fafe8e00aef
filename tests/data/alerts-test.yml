# For `promtool test rules`. After ten minutes, one model's decodes go from 4 to 6 ms, and the other's to 4.25 ms.
rule_files: [../../examples/monitor/alerts.yml]
evaluation_interval: 30s
tests:
  - interval: 30s
    input_series:
      - {series: 'infer_run_duration_seconds_bucket{model="a",phase="decode",le="0.00375"}', values: 0+0x30}
      - {series: 'infer_run_duration_seconds_bucket{model="a",phase="decode",le="0.004"}', values: 0+100x20 2000+0x9}
      - {series: 'infer_run_duration_seconds_bucket{model="a",phase="decode",le="0.0056"}', values: 0+100x20 2000+0x9}
      - {series: 'infer_run_duration_seconds_bucket{model="a",phase="decode",le="0.006"}', values: 0+100x30}
      - {series: 'infer_run_duration_seconds_bucket{model="a",phase="decode",le="+Inf"}', values: 0+100x30}
      - {series: 'infer_run_duration_seconds_bucket{model="b",phase="decode",le="0.00375"}', values: 0+0x30}
      - {series: 'infer_run_duration_seconds_bucket{model="b",phase="decode",le="0.004"}', values: 0+100x20 2000+0x9}
      - {series: 'infer_run_duration_seconds_bucket{model="b",phase="decode",le="0.00425"}', values: 0+100x30}
      - {series: 'infer_run_duration_seconds_bucket{model="b",phase="decode",le="+Inf"}', values: 0+100x30}
      - {series: 'infer_monitor_captures_total{instance="h",kind="device-lost"}', values: 0+0x20 1+0x9}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 10m, exp_samples: []}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 13m
        exp_samples:
          - {labels: 'ALERTS{alertname="InferDecodeSlower",alertstate="firing",model="a",severity="warning"}', value: 1}
          - labels: 'ALERTS{alertname="InferDeviceLost",alertstate="firing",instance="h",kind="device-lost",severity="critical"}'
            value: 1
  - interval: 30s
    input_series:
      - {series: 'infer_errors_total{program="p"}', values: _x10 1+0x20}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 6m
        exp_samples: [{labels: 'ALERTS{alertname="InferErrors",alertstate="firing",program="p",severity="warning"}', value: 1}]
      - {expr: ALERTS, eval_time: 11m, exp_samples: []}
  - interval: 30s
    input_series:
      - {series: 'infer_unfinished_run_seconds{program="p"}', values: 0+30x9}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2m, exp_samples: []}
      - expr: ALERTS
        eval_time: 3m
        exp_samples: [{labels: 'ALERTS{alertname="InferRunHangs",alertstate="firing",program="p",severity="critical"}', value: 1}]
