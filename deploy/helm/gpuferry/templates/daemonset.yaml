{{- $agent := include "gpuferry.hasAgent" . }}
{{- $pod := dict "runAsUser" 746 "runAsGroup" 746 "fsGroup" 746 "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- $pod = mergeOverwrite $pod (.Values.podSecurityContext | default dict) }}
{{- $confined := include "gpuferry.confined" . | fromJson }}
{{- /* Only a pod on the node can remove the taint that 0.2.0 set. */}}
{{- $tolerations := append (.Values.tolerations | default list) (dict "key" "gpuferry/unfit" "operator" "Exists") }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "gpuferry.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "gpuferry.labels" . | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 25%
  template:
    metadata:
      labels: {{- include "gpuferry.labels" . | nindent 8 }}
      annotations: {{ merge (dict "kubectl.kubernetes.io/default-container" "gpuferryd") (.Values.podAnnotations | default dict) | toJson }}
    spec:
      {{- if $agent }}
      serviceAccountName: {{ .Release.Name }}
      {{- end }}
      automountServiceAccountToken: false
      # A Service named gpuferry would otherwise set variables that begin as the client's do.
      enableServiceLinks: false
      hostPID: {{ .Values.hostPID }}
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ include "gpuferry.nodeSelector" . }}
      tolerations: {{ toJson $tolerations }}
      affinity: {{ include "gpuferry.affinity" . }}
      priorityClassName: {{ .Values.priorityClassName | default "" | quote }}
      securityContext: {{ toJson $pod }}
      initContainers:
        # The kubelet makes the node's folder for root.
        - name: own-state
          image: {{ include "gpuferry.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [chown, "{{ int $pod.runAsUser }}:{{ int $pod.runAsGroup }}", /var/lib/gpuferry]
          resources: {{ toJson .Values.resources }}
          securityContext:
            runAsUser: 0
            runAsNonRoot: false
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/gpuferry}
      containers:
        - name: gpuferryd
          image: {{ include "gpuferry.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            # Each of these two listens on IPv6 as well.
            - --listen=0.0.0.0:7461
            - --metrics-listen=0.0.0.0:7462
            - --state-dir=/var/lib/gpuferry
            # Nobody can run --rescue in a pod that does not start.
            - --auto-rescue
            # A container can lose its GPUs, and gets them back only by a restart.
            - --exit-without-gpus=10m
            - --host-name=$(NODE_NAME)
            - --tls-cert=/etc/gpuferry/server.pem
            - --tls-key=/etc/gpuferry/server.key
            - --token-file=/etc/gpuferry/token
            - --read-only-token-file=/etc/gpuferry/read-only-token
            {{- range .Values.schedules }}
            - {{ printf "--schedule=%s" . | quote }}
            {{- end }}
            {{- range $key, $value := .Values.labels }}
            - {{ printf "--label=%s=%v" $key $value | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- if not (has "NVIDIA_VISIBLE_DEVICES" (include "gpuferry.extraEnvNames" . | fromJsonArray)) }}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            {{- end }}
            # The image's own schedule gives way to the chart's, even if that is none.
            - {name: GPUFERRYD_SCHEDULE, value: ""}
            # For the readiness probe, and for kubectl exec.
            - {name: GPUFERRY_TLS_CA, value: /etc/gpuferry/ca.pem}
            - {name: GPUFERRY_TOKEN_FILE, value: /etc/gpuferry/token}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7461}
            - {name: metrics, containerPort: 7462}
          # The kubelet's own gRPC probe cannot speak TLS. A node whose GPUs are broken stays ready,
          # so that fleet commands reach it and name it.
          readinessProbe: {exec: {command: [gpuferry, runs, list, --limit=1]}, periodSeconds: 30, timeoutSeconds: 15}
          # The probes that restart a pod verify no certificate, since it expires everywhere at once.
          {{- $alive := "httpGet: {path: /metrics, port: metrics}" }}
          {{- if contains "--metrics-listen" (toJson .Values.extraArgs) }}
          {{- $alive = "tcpSocket: {port: grpc}" }}
          {{- end }}
          livenessProbe: { {{- $alive }}, periodSeconds: 30, timeoutSeconds: 15, failureThreshold: 6}
          # After a kill, a large history takes a while to verify.
          startupProbe: { {{- $alive }}, periodSeconds: 5, timeoutSeconds: 15, failureThreshold: 180}
          resources: {{ toJson .Values.resources }}
          securityContext: {{ mergeOverwrite (deepCopy $confined) (.Values.securityContext | default dict) | toJson }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/gpuferry}
            - {name: credentials, mountPath: /etc/gpuferry, readOnly: true}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
        {{- if $agent }}
        - name: agent
          image: {{ include "gpuferry.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [gpuferry-kubernetes]
          args:
            - --node=$(NODE_NAME)
            - --name={{ .Release.Name }}
            - --server=127.0.0.1:7461
            - --tls-ca=/etc/gpuferry/ca.pem
            - --token-file=/etc/gpuferry/read-only-token
            {{- if (.Values.taint).enabled }}
            - --max-tainted-percent={{ include "gpuferry.maxTaintedPercent" . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          resources: {{ toJson .Values.agentResources }}
          securityContext: {{ merge (dict "runAsUser" 746) $confined | toJson }}
          volumeMounts:
            - {name: agent-credentials, mountPath: /etc/gpuferry, readOnly: true}
            - {name: service-account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
        {{- end }}
      volumes:
        - name: state
          hostPath: {path: {{ .Values.statePath | quote }}, type: DirectoryOrCreate}
        - name: credentials
          secret: {secretName: {{ .Values.credentialsSecret | quote }}, defaultMode: 288}
        {{- if $agent }}
        - name: agent-credentials
          secret:
            secretName: {{ .Values.credentialsSecret | quote }}
            defaultMode: 288
            items:
              - {key: ca.pem, path: ca.pem}
              - {key: read-only-token, path: read-only-token}
        # What automountServiceAccountToken would give every container.
        - name: service-account
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
              - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
