{{- define "gpuferry.hook" -}}
labels: {{- include "gpuferry.labels" . | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}

{{- if include "gpuferry.hasAgent" . }}
{{- $name := printf "%s-clean-up" .Release.Name }}
{{- $role := printf "gpuferry:%s:%s:clean-up" .Release.Namespace .Release.Name }}
# These exist only at the end of `helm uninstall`, when no agent has the right to undo their work.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  {{- include "gpuferry.hook" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  {{- include "gpuferry.hook" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  {{- include "gpuferry.hook" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name | quote }}, namespace: {{ .Release.Namespace | quote }}}
---
{{- /* It runs on any node, and the only one may be one that we keep out. */}}
{{- $tolerations := .Values.tolerations | default list }}
{{- range list "node.kubernetes.io/unschedulable" "gpuferry/unfit" }}
{{- $tolerations = append $tolerations (dict "key" . "operator" "Exists") }}
{{- end }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  {{- include "gpuferry.hook" . | nindent 2 }}
    # After its rights.
    helm.sh/hook-weight: "1"
spec:
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: OnFailure
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: {{ toJson $tolerations }}
      securityContext: {runAsUser: 746, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: clean-up
          image: {{ include "gpuferry.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [gpuferry-kubernetes]
          args: [--clean-up, --name={{ .Release.Name }}]
          resources: {{ toJson .Values.agentResources }}
          securityContext: {{ include "gpuferry.confined" . }}
{{- end }}
