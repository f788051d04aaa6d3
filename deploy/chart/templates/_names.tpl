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

{{/* The names of the shards to run, as JSON. The default shard's is empty. */}}
{{- define "pawl.shards" -}}
{{- $v := .Values -}}
{{- if not $v.defaultShard -}}
  {{- if not $v.shards }}{{ fail "with defaultShard=false, give shards" }}{{ end -}}
  {{- if or $v.shoots.enabled $v.packages.enabled $v.webhookWiring.enabled }}{{ fail "shoots, packages and webhookWiring are fleet-wide, so they need defaultShard" }}{{ end -}}
{{- end -}}
{{- range $v.shards -}}
  {{- if gt (len (printf "%s-listener-%s" (include "pawl.name" $) .)) 63 }}{{ fail (printf "shards: %s makes a Service's name too long; shorten it or the release's name" .) }}{{ end -}}
{{- end -}}
{{- ternary (prepend $v.shards "") $v.shards $v.defaultShard | toJson -}}
{{- end -}}

{{/* Takes a role and a shard. A Deployment's selector cannot change, so the default shard's stays the bare role. */}}
{{- define "pawl.component" -}}
{{- compact . | join "-" -}}
{{- end -}}

{{- define "pawl.image" -}}
{{- $image := .Values.image -}}
{{- $repository := required "give image.repository" $image.repository -}}
{{- if $image.digest }}{{ printf "%s@%s" $repository $image.digest }}{{ else }}{{ printf "%s:%s" $repository ($image.tag | default .Chart.AppVersion) }}{{ end -}}
{{- end -}}
