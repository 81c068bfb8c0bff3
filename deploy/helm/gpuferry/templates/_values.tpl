{{- /* `helm upgrade --reuse-values` leaves out the defaults that an earlier chart did not have. */}}

{{- define "gpuferry.hasAgent" -}}
{{- if dig "enabled" true (.Values.nodeCondition | default dict) -}}
true
{{- else if (.Values.taint).enabled -}}
{{- fail "taint.enabled needs nodeCondition.enabled" -}}
{{- end -}}
{{- end }}

{{- define "gpuferry.maxTaintedPercent" -}}
{{- $percent := dig "maxPercent" 20 .Values.taint | toString | trimSuffix "%" -}}
{{- if not (regexMatch "^[1-9][0-9]?$" $percent) -}}
{{- fail (printf "taint.maxPercent is %s, and must be a whole number from 1 to 99" $percent) -}}
{{- end -}}
{{- $percent -}}
{{- end }}

{{- define "gpuferry.image" -}}
{{- printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote -}}
{{- end }}

{{- define "gpuferry.confined" -}}
{{- dict "runAsNonRoot" true "readOnlyRootFilesystem" true "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL")) | toJson -}}
{{- end }}

{{- define "gpuferry.extraEnvNames" -}}
{{- $names := list -}}
{{- range .Values.extraEnv }}{{ $names = append $names .name }}{{ end -}}
{{- toJson $names -}}
{{- end }}

{{- /* A null removes a default label, but --reuse-values hands it over, and it would select "". */}}
{{- define "gpuferry.nodeSelector" -}}
{{- $selector := dict -}}
{{- range $key, $value := .Values.nodeSelector }}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $selector $key $value }}{{ end }}
{{- end -}}
{{- toJson $selector -}}
{{- end }}
