{{- define "gpuferry.labels" -}}
app.kubernetes.io/name: gpuferry
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}
