{{- if include "gpuferry.hasAgent" . }}
{{- $name := printf "gpuferry:%s:%s" .Release.Namespace .Release.Name }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" .Release.Name "namespace" .Release.Namespace) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "gpuferry.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "gpuferry.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes/status], verbs: [get, patch]}
  {{- if (.Values.taint).enabled }}
  - {apiGroups: [""], resources: [nodes], verbs: [list, patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "gpuferry.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name | quote }}}
subjects: {{ toJson $subjects }}
---
# A node's events belong in the default namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}:events
  namespace: default
  labels: {{- include "gpuferry.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}:events
  namespace: default
  labels: {{- include "gpuferry.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{ $name }}:events"}
subjects: {{ toJson $subjects }}
{{- if (.Values.taint).enabled }}
---
# Nodes take turns through this, so that they cannot pass taint.maxPercent together.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "gpuferry.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}:taints
  namespace: {{ .Release.Namespace }}
  labels: {{- include "gpuferry.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ .Release.Name | quote }}], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [{{ .Release.Name | quote }}], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}:taints
  namespace: {{ .Release.Namespace }}
  labels: {{- include "gpuferry.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{ $name }}:taints"}
subjects: {{ toJson $subjects }}
{{- end }}
{{- end }}
