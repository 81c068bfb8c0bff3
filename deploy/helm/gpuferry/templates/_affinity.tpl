{{- /*
The user's affinity, less the nodes whose driver or MIG layout the GPU Operator is changing. It
evicts no DaemonSet's pod for that, but it changes these labels, and the DaemonSet then deletes ours.
NotIn also holds without the label, so this suits any cluster and any release of the Operator.
*/}}
{{- define "gpuferry.affinity" -}}
{{- $upgrading := list "cordon-required" "wait-for-jobs-required" "pod-deletion-required" "drain-required" "node-maintenance-required" "post-maintenance-required" "pod-restart-required" -}}
{{- $rules := list (dict "key" "nvidia.com/gpu-driver-upgrade-state" "operator" "NotIn" "values" $upgrading) -}}
{{- /* Without its upgrade controller there are only these, and a site may have turned one off. */}}
{{- $paused := list "paused-for-driver-upgrade" "paused-for-mig-change" -}}
{{- range list "client" "device-plugin" "operator-validator" "dra-validator" -}}
{{- $rules = append $rules (dict "key" (print "nvidia.com/gpu.deploy." .) "operator" "NotIn" "values" $paused) -}}
{{- end -}}

{{- $affinity := deepCopy (.Values.affinity | default dict) -}}
{{- $node := $affinity.nodeAffinity | default dict -}}
{{- $terms := ($node.requiredDuringSchedulingIgnoredDuringExecution).nodeSelectorTerms | default (list dict) -}}
{{- /* A node needs to match only one term, so each gets the rules. */}}
{{- range $terms -}}
{{- $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $rules) -}}
{{- end -}}
{{- $_ := set $node "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) -}}
{{- toJson (set $affinity "nodeAffinity" $node) -}}
{{- end }}
