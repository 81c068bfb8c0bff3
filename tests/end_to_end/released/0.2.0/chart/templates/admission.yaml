{{- if and (include "gpuferry.hasAgent" .) (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy") }}
{{- $name := printf "gpuferry.%s.%s" .Release.Namespace .Release.Name }}
# RBAC cannot keep a pod to its own node. From Kubernetes 1.30 on, its token names that node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "gpuferry.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: is-a-gpuferry-pod
      expression: >-
        request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}"
        && has(request.userInfo.extra)
        && "authentication.kubernetes.io/node-name" in request.userInfo.extra
  validations:
    - expression: object.metadata.name in request.userInfo.extra["authentication.kubernetes.io/node-name"]
      message: a gpuferry pod may change only its own node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "gpuferry.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
