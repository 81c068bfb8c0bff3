# Headless, so that its name resolves to every pod. Those that are not ready are kept in it: a fleet
# command should name them, and not pass them over.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "gpuferry.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "gpuferry.labels" . | nindent 4 }}
  ports:
    - {name: grpc, port: 7461, targetPort: grpc}
    - {name: metrics, port: 7462, targetPort: metrics}
