# The rules' joins, over labels that are empty, repeated or changing. One that meets a duplicate
# fails for the whole fleet.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 5m
tests:
  - name: two lost GPUs have no UUID
    interval: 5m
    input_series:
      - series: gpuferry_device_info{instance="a", gpu="0", name="unknown"}
        values: 1x99
      - series: gpuferry_device_info{instance="a", gpu="1", name="unknown"}
        values: 1x99
      - series: gpuferry_transfer_bytes_per_second{instance="b", gpu="0", UUID="u", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x99
      - series: gpuferry_device_info{instance="b", gpu="0", UUID="u", name="V100"}
        values: 1x99
      - series: gpuferry_transfer_bytes_per_second{instance="b", gpu="1", UUID="v", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x99
      - series: gpuferry_device_info{instance="b", gpu="1", UUID="v", name="V100"}
        values: 1x99
      - series: gpuferry_transfer_bytes_per_second{instance="b", gpu="2", UUID="w", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x60 9x38
      - series: gpuferry_device_info{instance="b", gpu="2", UUID="w", name="V100"}
        values: 1x99
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 7h
        exp_samples: [{labels: '{instance="b"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertname="GpuferrySlowAgainstItsPast", alertstate="firing"})
        eval_time: 7h
        exp_samples: [{labels: '{instance="b"}', value: 1}]

  - name: a UUID is repeated, on one host and on another
    interval: 5m
    input_series:
      - series: gpuferry_transfer_bytes_per_second{instance="a", gpu="0", UUID="u", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x99
      - series: gpuferry_device_info{instance="a", gpu="0", UUID="u", name="V100"}
        values: 1x99
      - series: gpuferry_transfer_bytes_per_second{instance="a", gpu="1", UUID="u", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x99
      - series: gpuferry_device_info{instance="a", gpu="1", UUID="u", name="V100"}
        values: 1x99
      - series: gpuferry_transfer_bytes_per_second{instance="b", gpu="0", UUID="u", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 9x99
      - series: gpuferry_device_info{instance="b", gpu="0", UUID="u", name="V100"}
        values: 1x99
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferrySlowAgainstPeers", alertstate="firing"})
        eval_time: 2h
        exp_samples: [{labels: '{instance="b"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertname="GpuferrySlowAgainstItsPast", alertstate="firing"})
        eval_time: 2h
        exp_samples: []

  - name: a host that two jobs scrape is one peer, with one alert
    interval: 5m
    input_series:
      - series: gpuferry_transfer_bytes_per_second{job="one", instance="a", gpu="0", UUID="u", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x60 6x38
      - series: gpuferry_device_info{job="one", instance="a", gpu="0", UUID="u", name="V100"}
        values: 1x99
      - series: gpuferry_transfer_bytes_per_second{job="two", instance="a", gpu="0", UUID="u", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x60 6x38
      - series: gpuferry_device_info{job="two", instance="a", gpu="0", UUID="u", name="V100"}
        values: 1x99
      - series: gpuferry_transfer_bytes_per_second{job="one", instance="b", gpu="0", UUID="v", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x99
      - series: gpuferry_device_info{job="one", instance="b", gpu="0", UUID="v", name="V100"}
        values: 1x99
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferrySlowAgainstPeers", alertstate="firing"})
        eval_time: 7h
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="GpuferrySlowAgainstItsPast", alertstate="firing"})
        eval_time: 7h
        exp_samples: [{labels: '{instance="a"}', value: 1}]

  - name: a renumbered GPU keeps its past, and its old number lingers for a while
    interval: 5m
    input_series:
      - series: gpuferry_transfer_bytes_per_second{instance="a", gpu="1", UUID="u", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 12x60
      - series: gpuferry_device_info{instance="a", gpu="1", UUID="u", name="V100"}
        values: 1x60
      - series: gpuferry_transfer_bytes_per_second{instance="a", gpu="0", UUID="u", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: _x60 9x39
      - series: gpuferry_device_info{instance="a", gpu="0", UUID="u", name="V100"}
        values: _x60 1x39
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferrySlowAgainstItsPast", alertstate="firing"})
        eval_time: 7h
        exp_samples: [{labels: '{instance="a"}', value: 1}]

  - name: another GPU that takes a number does not take its past
    interval: 5m
    input_series:
      - series: gpuferry_transfer_bytes_per_second{instance="a", gpu="0", UUID="u", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: 48x60
      - series: gpuferry_device_info{instance="a", gpu="0", UUID="u", name="H100"}
        values: 1x60
      - series: gpuferry_transfer_bytes_per_second{instance="a", gpu="0", UUID="v", source="check", memory="pinned", duplex="false", size="64MiB"}
        values: _x60 12x39
      - series: gpuferry_device_info{instance="a", gpu="0", UUID="v", name="V100"}
        values: _x60 1x39
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferrySlowAgainstItsPast", alertstate="firing"})
        eval_time: 7h
        exp_samples: []

  - name: one GPU's check does not vouch for another that has no UUID either
    interval: 5m
    input_series:
      - series: gpuferry_device_busy{instance="a", gpu="0"}
        values: 0x24
      - series: gpuferry_check_timestamp_seconds{instance="a", gpu="1"}
        values: 0+300x24
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferryChecksStale", alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{instance="a"}', value: 1}]

  - name: a renumbered GPU is not stale under its old number
    interval: 5m
    input_series:
      - series: gpuferry_device_busy{instance="a", gpu="1", UUID="u"}
        values: 0x12 stale
      - series: gpuferry_device_busy{instance="a", gpu="0", UUID="u"}
        values: _x13 0x12
      - series: gpuferry_check_timestamp_seconds{instance="a", gpu="0", UUID="u"}
        values: _x13 3900x12
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GpuferryChecksStale", alertstate="firing"})
        eval_time: 70m
        exp_samples: []
