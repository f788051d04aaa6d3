{{- $v := .Values }}
{{- if $v.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "pawl.serviceAccount" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "pawl.labels" . | nindent 4 }}
  annotations: {{- toYaml $v.serviceAccount.annotations | nindent 4 }}
{{- end }}

{{- /* Each entry of rules.yaml that is granted, and in which namespaces. "" is the whole cluster. */}}
{{- $cluster := list "" }}
{{- $grants := dict "kyma" (list "kcp-system") "crds" $cluster }}
{{- if $v.watcher.enabled }}
  {{- $_ := set $grants "watcher" (list "kcp-system") }}
  {{- $_ := set $grants "certificates" (list "istio-system") }}
  {{- with get (dict "cert-manager.io/v1" "cert-manager" "cert.gardener.cloud/v1alpha1" "gardener-certificates") $v.watcher.certManagement }}
    {{- $_ := set $grants . (list "istio-system") }}
  {{- end }}
{{- end }}
{{- if $v.rollouts.enabled }}
  {{- $_ := set $grants "rollouts" (list "kcp-system") }}
{{- end }}
{{- if $v.shoots.enabled }}
  {{- $_ := set $grants "garden" $cluster }}
  {{- if not $v.shoots.seedKubeconfigSecret.name }}{{ $_ := set $grants "seed" $cluster }}{{ end }}
{{- end }}
{{- if $v.packages.enabled }}
  {{- $_ := set $grants "packages" $cluster }}
  {{- $_ := set $grants "package-runtimes" (list $v.packages.namespace) }}
{{- end }}
{{- if $v.webhookWiring.enabled }}
  {{- $_ := set $grants "webhook-wiring" $cluster }}
  {{- /* Pawl's own, with the validator off too: unwiring it takes the same rights. */}}
  {{- $_ := set $grants "wired-namespace" (append $v.webhookWiring.namespaces .Release.Namespace | uniq) }}
{{- end }}

{{- $rules := .Files.Get "rules.yaml" | fromYaml }}
{{- range $grant, $namespaces := ternary $grants (dict) $v.rbac.create }}
{{- range $namespace := $namespaces }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $name := printf "%s-%s" (include "pawl.name" $) $grant }}
{{- $metadata := dict "name" $name "labels" (include "pawl.labels" $ | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- get $rules $grant | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ include "pawl.serviceAccount" $ | quote }}, namespace: {{ $.Release.Namespace | quote }} }
{{- end }}
{{- end }}
