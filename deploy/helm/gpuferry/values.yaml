image:
  # Build it from the Dockerfile, and push it to your own registry.
  repository: gpuferry
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret with ca.pem, server.pem, server.key, token and read-only-token, as made by
#   gpuferry credentials DIR --name RELEASE.NAMESPACE.svc
credentialsSecret: gpuferry-credentials

schedules: [1h]
# Notes on every host, such as pool: training.
labels: {}
# Further options of gpuferryd, such as --min-h2d=20GB/s.
extraArgs: []

# Sets the condition GPUUnfit on each node, and posts events. It needs a ClusterRole.
nodeCondition:
  enabled: true
# Cordons an unfit node until it is fit. After wrong data, that takes an operator's
#   kubectl exec POD -- gpuferry health --clear
taint:
  enabled: false
  # Of the nodes that run gpuferry, rounded down, but at least one.
  maxPercent: 20

# The history, on the node's own disk.
statePath: /var/lib/gpuferry

# The pods see every GPU through NVIDIA's container runtime, and ask the scheduler for none.
# ../examples has values for clusters that provide GPUs in other ways.
runtimeClassName: nvidia
# With this, other pods' processes are listed. Without it, their load and GPU memory give them away.
hostPID: false
nodeSelector:
  nvidia.com/gpu.present: "true"
tolerations:
  - key: nvidia.com/gpu
    operator: Exists
    effect: NoSchedule
# The chart adds rules that keep its pod away while the GPU Operator upgrades the driver.
affinity: {}
priorityClassName: ""
podAnnotations: {}

# These two are merged over the defaults: user 746, with no capability and a read-only root.
podSecurityContext: {}
# This and the next three are for the daemon's container alone.
securityContext: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# A run may use half the memory limit, and as many threads as the CPU limit has cores.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    cpu: "8"
    memory: 4Gi

# For the container that talks to the API server.
agentResources:
  requests:
    cpu: 5m
    memory: 32Mi
  limits:
    memory: 256Mi

# For the Prometheus operator, whose selectors may need `labels`.
serviceMonitor:
  enabled: false
  labels: {}
rules:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"
