{{- if .Values.watcher.enabled }}
{{- $listener := .Values.watcher.listener }}
{{- if and (not $listener.mtls) (ne $listener.service.type "ClusterIP") }}
{{- fail "without watcher.listener.mtls the listener believes a header, so its Service must be a ClusterIP" }}
{{- end }}
{{- $shards := include "pawl.shards" . | fromJsonArray }}
# Any shard takes any runtime's events, so runtimes that dial this Service need no other.
apiVersion: v1
kind: Service
metadata: {{- include "pawl.metadata" (list . "listener") | nindent 2 }}
  annotations: {{- toYaml $listener.service.annotations | nindent 4 }}
spec:
  type: {{ $listener.service.type }}
  selector: {{- include "pawl.selector" . | nindent 4 }}
    app.kubernetes.io/component: {{ include "pawl.component" (list "starter" (first $shards)) }}
  ports:
    # Istio tells the protocol from the name.
    - { name: {{ ternary "tls" "http" $listener.mtls }}-listener, port: {{ $listener.service.port }}, targetPort: listener }
{{- range $shard := .Values.shards }}
---
apiVersion: v1
kind: Service
metadata: {{- include "pawl.metadata" (list $ (printf "listener-%s" $shard)) | nindent 2 }}
spec:
  selector: {{- include "pawl.selector" $ | nindent 4 }}
    app.kubernetes.io/component: {{ include "pawl.component" (list "starter" $shard) }}
  ports:
    - { name: {{ ternary "tls" "http" $listener.mtls }}-listener, port: {{ $listener.service.port }}, targetPort: listener }
{{- end }}
{{- if and .Values.watcher.watchKymas .Values.defaultShard }}
---
apiVersion: operator.kyma-project.io/v1beta2
kind: Watcher
metadata:
  name: klm-watcher
  namespace: kcp-system
  labels: {{- include "pawl.labels" . | nindent 4 }}
  # After an uninstall, nobody would be left to remove its finalizer.
  annotations: { helm.sh/resource-policy: keep }
spec:
  manager: lifecycle-manager
  labelsToWatch: { operator.kyma-project.io/watched-by: kyma }
  resourceToWatch: { group: operator.kyma-project.io, version: "*", resource: kymas }
  field: spec
  serviceInfo:
    name: {{ include "pawl.name" . }}-listener
    namespace: {{ .Release.Namespace | quote }}
    port: {{ $listener.service.port }}
  gateway: { selector: { matchLabels: { operator.kyma-project.io/watcher-gateway: default } } }
{{- end }}
{{- end }}
