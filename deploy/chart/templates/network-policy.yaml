{{- if .Values.networkPolicy.enabled }}
# Probes need no rule: a pod's own node can always reach it. Only starters have the last two ports open.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "pawl.metadata" (list . "ingress") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "pawl.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8080 }]
      from: {{ toJson .Values.networkPolicy.scrapers }}
    {{- if .Values.watcher.enabled }}
    - ports: [{ port: 8082 }]
      {{- if not .Values.watcher.listener.mtls }}
      from: {{ toJson .Values.networkPolicy.gateway }}
      {{- end }}
    {{- end }}
    {{- if .Values.validator.enabled }}
    # An API server is seldom a pod that a selector could name.
    - ports: [{ port: 9443 }]
    {{- end }}
{{- end }}
