{{/* Short enough for the longest suffix. */}}
{{- define "pawl.name" -}}
{{- ternary .Release.Name (printf "%s-pawl" .Release.Name) (contains "pawl" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end -}}

{{- define "pawl.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "pawl.name" .) -}}
{{- end -}}

{{- define "pawl.validatorOwner" -}}
{{- include "pawl.name" . }}-validator-owner
{{- end -}}

{{- define "pawl.selector" -}}
app.kubernetes.io/name: pawl
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "pawl.labels" -}}
{{ include "pawl.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Takes the root and a suffix. */}}
{{- define "pawl.metadata" -}}
{{- $ := first . -}}
name: {{ include "pawl.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels: {{- include "pawl.labels" $ | nindent 2 }}
{{- end -}}
