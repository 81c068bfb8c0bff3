# Each alert, firing and not. It is seen through ALERTS, which leaves its wording free to change.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 5m
tests:
  - name: slow against GPUs of its own model, in the check alone
    interval: 5m
    input_series:
      - series: gpuferry_transfer_bytes_per_second{instance="a", UUID="a", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x99
      - series: gpuferry_transfer_bytes_per_second{instance="a", UUID="a", source="experiment", memory="pinned", duplex="false", size="64MiB"}
        values: 1x99
      - series: gpuferry_transfer_bytes_per_second{instance="b", UUID="b", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 11x99
      - series: gpuferry_transfer_bytes_per_second{instance="c", UUID="c", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 9x99
      - series: gpuferry_transfer_bytes_per_second{instance="d", UUID="d", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 6x99
      - series: gpuferry_device_info{instance="a", UUID="a", name="V100"}
        values: 1x99
      - series: gpuferry_device_info{instance="b", UUID="b", name="V100"}
        values: 1x99
      - series: gpuferry_device_info{instance="c", UUID="c", name="V100"}
        values: 1x99
      - series: gpuferry_device_info{instance="d", UUID="d", name="T4"}
        values: 1x99
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferrySlowAgainstPeers", alertstate="firing"})
        eval_time: 1h
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferrySlowAgainstPeers", alertstate="firing"})
        eval_time: 2h
        exp_samples: [{labels: '{instance="c"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertname="GpuferrySlowAgainstItsPast", alertstate="firing"})
        eval_time: 8h
        exp_samples: []

  - name: slow against its past, for more than one check
    interval: 5m
    input_series:
      - series: gpuferry_transfer_bytes_per_second{instance="a", UUID="a", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x60 9x38
      - series: gpuferry_transfer_bytes_per_second{instance="b", UUID="b", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x60 9x11 12x26
      - series: gpuferry_device_info{instance="a", UUID="a", name="V100"}
        values: 1x99
      - series: gpuferry_device_info{instance="b", UUID="b", name="V100"}
        values: 1x99
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferrySlowAgainstItsPast", alertstate="firing"})
        eval_time: 6h
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferrySlowAgainstItsPast", alertstate="firing"})
        eval_time: 7h
        exp_samples: [{labels: '{instance="a"}', value: 1}]

  - name: a node that needs action raises one alert
    interval: 5m
    input_series:
      - series: gpuferry_node_problem_info{instance="a", needs_action="true", verdict="fail", cause="wrong-data"}
        values: _x6 1x5
      - series: gpuferry_node_problem_info{instance="b", needs_action="true", verdict="fail", cause="link-trained-down"}
        values: _x6 1x5
      - series: gpuferry_node_problem_info{instance="c", needs_action="true", verdict="fail", cause="link-trained-down"}
        values: _x6 1x5
      - series: gpuferry_node_problem_info{instance="d", needs_action="true", verdict="warn", cause="link-trained-down"}
        values: _x6 1x5
      - series: gpuferry_node_problem_info{instance="e", needs_action="true", verdict="warn", cause="pcie-replays"}
        values: _x6 1x5
      - series: gpuferry_node_problem_info{instance="f", needs_action="false", verdict="warn", cause="path-hidden"}
        values: 1x11
      - series: gpuferry_health_state{instance="a", state="unfit"}
        values: 0x5 1x5
      - series: gpuferry_health_info{instance="a", cause="wrong-data"}
        values: _x6 1x5
      - series: gpuferry_health_state{instance="b", state="unfit"}
        values: 0x5 1x5
      - series: gpuferry_health_info{instance="b", cause="link-trained-down"}
        values: _x6 1x5
      - series: gpuferry_wrong_data_total{instance="a", source="experiment"}
        values: 0x5 1x5
      - series: gpuferry_wrong_data_total{instance="g", source="experiment"}
        values: 0x5 1x5
      - series: gpuferry_worker_restarts_total{instance="g", reason="crash"}
        values: 0x5 1x5
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferryWrongData", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferryWrongData", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{instance="a"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertname="GpuferryNodeUnfit", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferryNodeUnfit", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{instance="b"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertname="GpuferryCheckFailed", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferryCheckFailed", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{instance="c"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertname="GpuferryLinkTrainedDown", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferryLinkTrainedDown", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{instance="d"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertname="GpuferryNeedsAction", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferryNeedsAction", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{instance="e"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertname="GpuferryRunWentWrong", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferryRunWentWrong", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{instance="g"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{instance="a"}', value: 1}, {labels: '{instance="b"}', value: 1}, {labels: '{instance="c"}', value: 1}, {labels: '{instance="d"}', value: 1}, {labels: '{instance="e"}', value: 1}, {labels: '{instance="g"}', value: 1}]

  - name: peers share a link, and a node that needs action is not also slow
    interval: 5m
    input_series:
      - series: gpuferry_transfer_bytes_per_second{instance="a", UUID="a", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x99
      - series: gpuferry_device_info{instance="a", UUID="a", name="V100"}
        values: 1x99
      - series: gpuferry_link_generation{instance="a", UUID="a", state="loaded"}
        values: 3x99
      - series: gpuferry_link_lanes{instance="a", UUID="a", state="loaded"}
        values: 16x99
      - series: gpuferry_transfer_bytes_per_second{instance="b", UUID="b", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x99
      - series: gpuferry_device_info{instance="b", UUID="b", name="V100"}
        values: 1x99
      - series: gpuferry_link_generation{instance="b", UUID="b", state="loaded"}
        values: 3x99
      - series: gpuferry_link_lanes{instance="b", UUID="b", state="loaded"}
        values: 16x99
      - series: gpuferry_transfer_bytes_per_second{instance="c", UUID="c", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x99
      - series: gpuferry_device_info{instance="c", UUID="c", name="V100"}
        values: 1x99
      - series: gpuferry_link_generation{instance="c", UUID="c", state="loaded"}
        values: 3x99
      - series: gpuferry_link_lanes{instance="c", UUID="c", state="loaded"}
        values: 16x99
      - series: gpuferry_transfer_bytes_per_second{instance="narrow", UUID="narrow", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 6x99
      - series: gpuferry_device_info{instance="narrow", UUID="narrow", name="V100"}
        values: 1x99
      - series: gpuferry_link_generation{instance="narrow", UUID="narrow", state="loaded"}
        values: 3x99
      - series: gpuferry_link_lanes{instance="narrow", UUID="narrow", state="loaded"}
        values: 8x99
      - series: gpuferry_transfer_bytes_per_second{instance="bad", UUID="bad", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 6x99
      - series: gpuferry_device_info{instance="bad", UUID="bad", name="V100"}
        values: 1x99
      - series: gpuferry_link_generation{instance="bad", UUID="bad", state="loaded"}
        values: 3x99
      - series: gpuferry_link_lanes{instance="bad", UUID="bad", state="loaded"}
        values: 16x99
      - series: gpuferry_node_problem_info{instance="bad", needs_action="true", verdict="warn", cause="throttling"}
        values: _x30 1x60
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferrySlowAgainstPeers", alertstate="firing"})
        eval_time: 2h
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertname="GpuferrySlowAgainstPeers", alertstate="firing"})
        eval_time: 4h
        exp_samples: []

  - name: a certificate is about to end
    interval: 5m
    input_series:
      - series: gpuferry_certificate_expiry_timestamp_seconds{instance="a"}
        values: 2593800x11
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferryCertificateExpires", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferryCertificateExpires", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{instance="a"}', value: 1}]

  - name: stale checks count only on an idle GPU
    interval: 5m
    input_series:
      - series: gpuferry_device_busy{instance="idle", UUID="idle"}
        values: 0x60
      - series: gpuferry_check_timestamp_seconds{instance="idle", UUID="idle"}
        values: 0x60
      - series: gpuferry_device_busy{instance="busy", UUID="busy"}
        values: 1x60
      - series: gpuferry_check_timestamp_seconds{instance="busy", UUID="busy"}
        values: 0x60
      - series: gpuferry_device_busy{instance="exclusive", UUID="x"}
        values: 0x60
      - series: gpuferry_device_scheduled{instance="exclusive", UUID="x"}
        values: 0x60
      - series: gpuferry_device_busy{instance="fresh", UUID="fresh"}
        values: 0x60
      - series: gpuferry_check_timestamp_seconds{instance="fresh", UUID="fresh"}
        values: 0+300x60
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferryChecksStale", alertstate="firing"})
        eval_time: 2h
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferryChecksStale", alertstate="firing"})
        eval_time: 4h
        exp_samples: [{labels: '{instance="idle"}', value: 1}]

  - name: a daemon is down or has no GPU
    interval: 5m
    input_series:
      - series: up{instance="a", job="gpuferry"}
        values: 1x5 0x5
      - series: up{instance="b", job="node"}
        values: 0x11
      - series: gpuferry_devices{instance="c"}
        values: 8x5 0x5
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferryDown", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferryDown", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{instance="a"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertname="GpuferryNoGpu", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferryNoGpu", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{instance="c"}', value: 1}]

  - name: the daemon's own trouble
    interval: 5m
    input_series:
      - series: gpuferry_history_state{instance="a", state="ok"}
        values: 1x5 0x5
      - series: gpuferry_history_state{instance="a", state="damaged"}
        values: 0x5 1x5
      - series: gpuferry_accepting_connections{instance="b"}
        values: 1x5 0x5
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferryHistory", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferryHistory", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{instance="a"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertname="GpuferryRefusingConnections", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferryRefusingConnections", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{instance="b"}', value: 1}]

  - name: a check from the future is not recent
    interval: 5m
    input_series:
      - series: gpuferry_device_busy{instance="a", UUID="u"}
        values: 0x12
      - series: gpuferry_check_timestamp_seconds{instance="a", UUID="u"}
        values: 63000000x12
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferryChecksStale", alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{instance="a"}', value: 1}]

  - name: an unfit node, with one alert while its line changes
    interval: 5m
    input_series:
      - series: gpuferry_health_state{instance="[::1]:80", state="unfit"}
        values: 0x5 1x5 0x5
      - series: 'gpuferry_health_info{instance="[::1]:80", state="unfit", summary="unfit: one cause"}'
        values: _x6 1x2 stale
      - series: 'gpuferry_health_info{instance="[::1]:80", state="unfit", summary="unfit: another cause"}'
        values: _x9 1x2 stale
      - series: gpuferry_health_state{instance="b", state="unknown"}
        values: 1x17
      - series: 'gpuferry_health_info{instance="b", state="unknown", summary="unknown: no usable GPU"}'
        values: 1x17
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferryNodeUnfit", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count_over_time(ALERTS{alertname="GpuferryNodeUnfit", alertstate="firing"}[2h])
        eval_time: 80m
        exp_samples:
          - labels: '{alertname="GpuferryNodeUnfit", alertstate="firing", instance="[::1]:80", severity="critical", state="unfit"}'
            value: 6
    alert_rule_test:
      - alertname: GpuferryNodeUnfit
        eval_time: 50m
        exp_alerts:
          - exp_labels: {instance: "[::1]:80", severity: critical, state: unfit}
            exp_annotations:
              summary: "[::1]:80 is unfit: another cause"
              remedy: Drain the node. Run 'gpuferry history' there for the evidence, and 'gpuferry check' after the repair.
