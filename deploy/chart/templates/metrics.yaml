{{- $metrics := .Values.metrics }}
apiVersion: v1
kind: Service
metadata: {{- include "pawl.metadata" (list . "metrics") | nindent 2 }}
    app.kubernetes.io/component: metrics
spec:
  # Each pod has figures of its own, and they matter most when it is not ready.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "pawl.selector" . | nindent 4 }}
  ports:
    - { name: http-metrics, port: 8080, targetPort: metrics }
{{- $found := dict "name" (include "pawl.name" .) "namespace" .Release.Namespace "labels" (merge (dict) $metrics.labels (include "pawl.labels" . | fromYaml)) }}
{{- if $metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- toYaml $found | nindent 2 }}
spec:
  # Makes the job's name "pawl".
  jobLabel: app.kubernetes.io/name
  podTargetLabels: [app.kubernetes.io/component]
  selector:
    matchLabels: {{- include "pawl.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - { port: http-metrics, interval: {{ $metrics.serviceMonitor.interval }} }
{{- end }}
{{- with $metrics.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- toYaml $found | nindent 2 }}
spec:
  groups: {{- (fromYaml .).groups | required "metrics.alerts is not a Prometheus rule file: give it with --set-file" | toYaml | nindent 4 }}
{{- end }}
{{- with $metrics.dashboard }}
{{- $_ := (fromJson .).panels | required "metrics.dashboard is not a Grafana dashboard: give it with --set-file" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "pawl.metadata" (list $ "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  pawl.json: {{ toJson . }}
{{- end }}
