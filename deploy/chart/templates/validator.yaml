{{- if .Values.validator.enabled }}
# It has no webhooks. It owns the configuration that Pawl writes, so that one goes when Helm deletes this.
# Only a cluster-wide object can own another, and Pawl may read this kind already.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "pawl.validatorOwner" . }}
  labels: {{- include "pawl.labels" . | nindent 4 }}
{{- end }}
