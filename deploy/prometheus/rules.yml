# A node raises at most one of the alerts down to GpuferryChecksStale: the first that applies. Every
# figure that they read comes from the standard check.
groups:
  - name: gpuferry
    rules:
      # The daemon has confirmed these two, so there is no wait. Its line is looked up because, as a
      # label, each change of it would resolve the alert and raise another.
      - alert: GpuferryWrongData
        expr: >
          gpuferry_health_state{state="unfit"} == 1
          and on (instance) gpuferry_health_info{cause="wrong-data"}
        labels:
          severity: critical
        annotations:
          summary: &health >-
            {{ $labels.instance }} is
            {{ with printf "gpuferry_health_info{instance=%q}" $labels.instance | query -}}
            {{ first . | label "summary" }}{{ else }}in trouble{{ end }}
          remedy: Drain the node, distrust its recent results, and look for Xid and PCIe errors in dmesg. After the repair, run 'gpuferry health --clear' there.

      - alert: GpuferryNodeUnfit
        expr: >
          gpuferry_health_state{state="unfit"} == 1
          unless on (instance) gpuferry_health_info{cause="wrong-data"}
        labels:
          severity: critical
        annotations:
          summary: *health
          remedy: Drain the node. Run 'gpuferry history' there for the evidence, and 'gpuferry check' after the repair.

      - record: instance:gpuferry_needs_action:max
        expr: >
          max by (instance, job, simulated, verdict, cause) (gpuferry_node_problem_info{needs_action="true"})

      - alert: GpuferryCheckFailed
        expr: >
          max without (verdict, cause) (instance:gpuferry_needs_action:max{verdict="fail"})
          unless on (instance) gpuferry_health_state{state="unfit"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: *health
          remedy: Run 'gpuferry check' there, which confirms or ends it.

      - alert: GpuferryLinkTrainedDown
        expr: >
          max without (verdict, cause) (
            instance:gpuferry_needs_action:max{verdict!="fail", cause="link-trained-down"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A PCIe link of {{ $labels.instance }} is narrower or slower than it should be.
          remedy: Run 'gpuferry check' there for the link and its remedy.

      # A join fails for the whole fleet if its right side has a duplicate. Lost GPUs have no UUID,
      # and two jobs may scrape one host, so topk leaves one series for each key.
      - record: gpu:gpuferry_check_bytes_per_second:max
        expr: >
          max by (instance, gpu, UUID, simulated, direction) (
            gpuferry_transfer_bytes_per_second{source="check", memory="pinned", duplex="false", size="64MiB"})
          * on (instance, gpu, UUID) group_left (name)
          topk by (instance, gpu, UUID) (1, gpuferry_device_info)

      # The past leaves out the GPU's number, which changes when another GPU goes missing.
      - record: instance:gpuferry_share_of_past:min
        expr: >
          min by (instance, simulated) (
            gpu:gpuferry_check_bytes_per_second:max
            / on (instance, UUID, direction) group_left ()
            quantile_over_time(0.5,
              max by (instance, UUID, direction) (gpu:gpuferry_check_bytes_per_second:max)[7d:30m]))

      - record: instance:gpuferry_only_slower:min
        expr: >
          instance:gpuferry_share_of_past:min < 0.85
          unless on (instance) (instance:gpuferry_needs_action:max{verdict="fail"}
            or instance:gpuferry_needs_action:max{cause!="slower-than-baseline"})

      # With hourly checks, 90 minutes is two slow ones in a row.
      - alert: GpuferrySlowAgainstItsPast
        expr: instance:gpuferry_only_slower:min
        for: 90m
        labels:
          severity: warning
        annotations:
          summary: A GPU of {{ $labels.instance }} has {{ $value | humanizePercentage }} of its usual bandwidth.
          remedy: Run 'gpuferry history' there to see the first slow check, and what changed then.

      - alert: GpuferryNeedsAction
        expr: >
          max without (verdict, cause) (
            instance:gpuferry_needs_action:max{verdict!="fail", cause!="link-trained-down"})
          unless on (instance) instance:gpuferry_only_slower:min
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: *health
          remedy: Run 'gpuferry history' there for the evidence.

      # These may be bugs of gpuferry's, and the next pass ends them for the node, but not for this.
      - record: instance:gpuferry_doubts:increase2h
        expr: >
          sum by (instance, job) (
            increase(gpuferry_wrong_data_total{source="experiment"}[2h])
            or increase(gpuferry_worker_restarts_total{reason="crash"}[2h])) > 0

      - alert: GpuferryRunWentWrong
        expr: >
          instance:gpuferry_doubts:increase2h
          unless on (instance) (instance:gpuferry_needs_action:max or instance:gpuferry_only_slower:min)
        labels:
          severity: warning
        annotations:
          summary: A run on {{ $labels.instance }} met wrong data, or its worker crashed.
          remedy: Look at 'gpuferry runs list --state failed' there.

      # Such as 516 for PCIe 5 x16: the narrowest link of the GPU's path in its last check.
      - record: gpu:gpuferry_link:count_values
        expr: >
          count_values by (instance, gpu, UUID) ("link",
            max by (instance, gpu, UUID) (
              100 * gpuferry_link_generation{state="path"} + gpuferry_link_lanes{state="path"})
            or max by (instance, gpu, UUID) (
              100 * gpuferry_link_generation{state="loaded"} + gpuferry_link_lanes{state="loaded"})
            or max by (instance, gpu, UUID) (0 * gpuferry_device_info))

      - record: gpu:gpuferry_check_bytes_per_second:with_link
        expr: >
          gpu:gpuferry_check_bytes_per_second:max
          * on (instance, gpu, UUID) group_left (link)
          topk by (instance, gpu, UUID) (1, gpu:gpuferry_link:count_values)

      - alert: GpuferrySlowAgainstPeers
        expr: >
          min by (instance, simulated) (
            gpu:gpuferry_check_bytes_per_second:with_link
            / on (name, link, simulated, direction) group_left ()
            (quantile by (name, link, simulated, direction) (0.5, gpu:gpuferry_check_bytes_per_second:with_link)
              and count by (name, link, simulated, direction) (gpu:gpuferry_check_bytes_per_second:with_link) >= 3))
          < 0.85
          unless on (instance) (
            instance:gpuferry_needs_action:max or instance:gpuferry_doubts:increase2h
            or instance:gpuferry_only_slower:min)
        for: 90m
        labels:
          severity: warning
        annotations:
          summary: A GPU of {{ $labels.instance }} has {{ $value | humanizePercentage }} of the median bandwidth for its model and link.
          remedy: Run 'gpuferry check' there for the cause. On a cloud, stop and start the instance to get another host.

      # A GPU that is always busy has no gap to be checked in, and that is no fault. The "and"
      # drops a GPU's old number, which the range would keep.
      - alert: GpuferryChecksStale
        expr: >
          count by (instance, job, simulated) (
            max_over_time(gpuferry_device_busy[30m]) == 0 and gpuferry_device_busy
            unless on (instance, gpu, UUID) abs(time() - gpuferry_check_timestamp_seconds) < 3 * 3600
            unless on (instance, gpu, UUID) gpuferry_device_scheduled == 0)
          unless on (instance) ALERTS{alertname=~"GpuferrySlow.*|GpuferryRunWentWrong"}
          unless on (instance) instance:gpuferry_needs_action:max
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A GPU of {{ $labels.instance }} is idle, but has had no check for three hours.
          remedy: Give gpuferryd --schedule 1h, and look at 'gpuferry runs list --state failed'.

      - alert: GpuferryNoGpu
        expr: gpuferry_devices == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: gpuferryd on {{ $labels.instance }} can use no GPU.
          remedy: Run 'gpuferry devices' there, which names the cause.

      - alert: GpuferryHistory
        expr: gpuferry_history_state{state!="ok"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The history of gpuferryd on {{ $labels.instance }} is {{ $labels.state }}. This says nothing about its GPUs.
          remedy: Run 'gpuferry devices' there, which says what to do.

      - alert: GpuferryRefusingConnections
        expr: gpuferry_accepting_connections == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: gpuferryd on {{ $labels.instance }} has no descriptors left for new clients.
          remedy: Find the clients that keep their connections open, or raise its limit on open files.

      - alert: GpuferryCertificateExpires
        expr: gpuferry_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels:
          severity: warning
        annotations:
          summary: The certificate of gpuferryd on {{ $labels.instance }} ends within 30 days, or has ended.
          remedy: Run 'gpuferry credentials' again on its folder, and hand out the new files. The daemon needs no restart.

      - alert: GpuferryDown
        expr: up{job=~".*gpuferry.*"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: gpuferryd on {{ $labels.instance }} does not answer.
          remedy: Read 'journalctl -u gpuferryd', or the pod's log.
