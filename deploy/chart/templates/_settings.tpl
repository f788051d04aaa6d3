{{/* Takes the root and a shard. The same for its workers and starters, which must agree on them. */}}
{{- define "pawl.args" -}}
{{- $root := first . -}}
{{- $shard := last . -}}
{{- $v := $root.Values -}}
{{- if and $v.validator.enabled (not $v.webhookWiring.enabled) }}{{ fail "validator.enabled needs webhookWiring.enabled" }}{{ end -}}
{{- $listener := $v.watcher.listener -}}
{{- if and $v.watcher.enabled $listener.mtls (not $listener.address) }}{{ fail "watcher.listener.mtls needs watcher.listener.address" }}{{ end -}}

{{- $own := dict
  "shard" $shard
  "leader-elect" true
  "leader-election-namespace" "kcp-system"
  "metrics-bind-address" ":8080"
  "health-probe-bind-address" ":8081"
  "enable-kcp-watcher" $v.watcher.enabled
  "enable-shoots" $v.shoots.enabled
  "enable-packages" $v.packages.enabled
  "enable-webhook-wiring" $v.webhookWiring.enabled
  "enable-webhooks" $v.validator.enabled -}}
{{- if $v.watcher.enabled -}}
  {{- $_ := set $own "kyma-skr-listener-bind-address" ":8082" -}}
  {{- $_ := set $own "skr-watcher-image-tag" (required "give watcher.imageTag, or watcher.enabled=false" $v.watcher.imageTag) -}}
  {{- $_ := set $own "cert-management" $v.watcher.certManagement -}}
  {{- $_ := set $own "listener-address" $listener.address -}}
  {{- $_ := set $own "listener-mtls" $listener.mtls -}}
  {{- $service := printf "%s-listener-%s.%s:%d" (include "pawl.name" $root) $shard $root.Release.Namespace (int $listener.service.port) -}}
  {{- $_ := set $own "listener-service" (ternary "" $service (empty $shard)) -}}
{{- end -}}
{{- if $v.shoots.enabled -}}
  {{- $_ := set $own "seed-name" (required "shoots.enabled needs shoots.seedName" $v.shoots.seedName) -}}
  {{- if not (hasKey $v.flags "shoot-restore-image") }}{{ $_ := set $own "shoot-restore-image" (include "pawl.image" $root) }}{{ end -}}
  {{- $_ := set $own "seed-kubeconfig" (ternary "" "/etc/pawl/seed/kubeconfig" (empty $v.shoots.seedKubeconfigSecret.name)) -}}
{{- end -}}
{{- if $v.packages.enabled -}}
  {{- $_ := set $own "package-namespace" $v.packages.namespace -}}
{{- end -}}
{{- if $v.webhookWiring.enabled -}}
  {{- /* Also with the validator off: Pawl then removes the wiring that it left there. */ -}}
  {{- $_ := set $own "webhook-namespace" $root.Release.Namespace -}}
{{- end -}}
{{- if $v.validator.enabled -}}
  {{- $_ := set $own "webhook-bind-address" ":9443" -}}
  {{- $_ := set $own "webhook-owner" (include "pawl.validatorOwner" $root) -}}
  {{- $_ := set $own "webhook-pod-selector" (printf "app.kubernetes.io/name=pawl,app.kubernetes.io/instance=%s,app.kubernetes.io/component=starter" $root.Release.Name) -}}
{{- end -}}

{{- range $name, $_ := $v.flags -}}
  {{- if hasKey $own $name }}{{ fail (printf "flags.%s: the chart sets this flag, from its own values" $name) }}{{ end -}}
  {{- if and $v.rbac.create (has $name (list "in-kcp-mode" "is-kyma-managed" "istio-namespace" "istio-gateway-namespace")) -}}
    {{- fail (printf "flags.%s changes the rights that Pawl needs: grant them yourself, with rbac.create=false" $name) -}}
  {{- end -}}
{{- end -}}

{{- if $shard -}}
  {{- range $fleetWide := list "enable-shoots" "enable-packages" "enable-webhook-wiring" "enable-webhooks" }}{{ $_ := set $own $fleetWide false }}{{ end -}}
{{- end -}}

{{- range $flags := list $own $v.flags -}}
{{- range $name, $value := $flags }}
{{- /* As JSON, a large number has no exponent. Kubernetes would expand $(NAME) and halve $$. */}}
- {{ printf "--%s=%s" $name (ternary $value (toJson $value) (kindIs "string" $value)) | replace "$" "$$" | toJson }}
{{- end -}}
{{- end -}}
{{- end -}}

{{- define "pawl.env" -}}
{{- with .Values.temporal -}}
- { name: TEMPORAL_ADDRESS, value: {{ required "give temporal.address" .address | toJson }} }
- { name: TEMPORAL_NAMESPACE, value: {{ toJson .namespace }} }
{{- if or .tls.enabled .tls.serverName .tls.caSecret.name .tls.clientSecret.name .apiKeySecret.name }}
- { name: TEMPORAL_TLS, value: "true" }
{{- end }}
{{- with .tls.serverName }}
- { name: TEMPORAL_TLS_SERVER_NAME, value: {{ toJson . }} }
{{- end }}
{{- if .tls.caSecret.name }}
- { name: TEMPORAL_TLS_SERVER_CA_CERT_PATH, value: /etc/pawl/temporal-ca/ca.crt }
{{- end }}
{{- if .tls.clientSecret.name }}
- { name: TEMPORAL_TLS_CLIENT_CERT_PATH, value: /etc/pawl/temporal-client/tls.crt }
- { name: TEMPORAL_TLS_CLIENT_KEY_PATH, value: /etc/pawl/temporal-client/tls.key }
{{- end }}
{{- if .apiKeySecret.name }}
- { name: TEMPORAL_API_KEY_PATH, value: /etc/pawl/temporal-key/apiKey }
{{- end }}
{{- end }}
{{- with .Values.pod.env }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* The Secrets to mount, each by the name of its folder in /etc/pawl. */}}
{{- define "pawl.secretFolders" -}}
{{- with .Values.temporal.tls.caSecret }}{{ if .name }}
temporal-ca: { secretName: {{ toJson .name }}, items: [{ key: {{ toJson .key }}, path: ca.crt }] }
{{- end }}{{ end }}
{{- with .Values.temporal.tls.clientSecret.name }}
temporal-client: { secretName: {{ toJson . }}, items: [{ key: tls.crt, path: tls.crt }, { key: tls.key, path: tls.key }] }
{{- end }}
{{- with .Values.temporal.apiKeySecret }}{{ if .name }}
temporal-key: { secretName: {{ toJson .name }}, items: [{ key: {{ toJson .key }}, path: apiKey }] }
{{- end }}{{ end }}
{{- with .Values.shoots.seedKubeconfigSecret }}{{ if and .name $.Values.shoots.enabled }}
seed: { secretName: {{ toJson .name }}, items: [{ key: {{ toJson .key }}, path: kubeconfig }] }
{{- end }}{{ end }}
{{- end -}}
