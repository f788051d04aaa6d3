{{- $image := .Values.image }}
{{- $pod := .Values.pod }}
{{- $secrets := include "pawl.secretFolders" . | fromYaml }}
{{- $restricted := dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 "fsGroup" 65532 "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- range $shard := include "pawl.shards" . | fromJsonArray }}
{{- range $role := list "worker" "starter" }}
{{- $component := include "pawl.component" (list $role $shard) }}
{{- $validates := and (eq $role "starter") $.Values.validator.enabled (not $shard) }}
{{- $own := get $.Values $role }}
{{- $selector := set (include "pawl.selector" $ | fromYaml) "app.kubernetes.io/component" $component }}
{{- $annotations := deepCopy $pod.annotations }}
{{- if $validates }}
  {{- /* The API server is outside the mesh, so Istio's sidecar must not stand between it and the validator. */}}
  {{- $key := "traffic.sidecar.istio.io/excludeInboundPorts" }}
  {{- $_ := set $annotations $key (append (get $annotations $key | toString | nospace | splitList ",") "9443" | compact | uniq | join ",") }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "pawl.metadata" (list $ $component) | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  # An old pod goes only once its successor is ready, so wrong credentials or a worker that cannot run stop no work.
  strategy: { type: RollingUpdate, rollingUpdate: { maxUnavailable: 0, maxSurge: 100% } }
  minReadySeconds: 10
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) $selector $pod.labels | toYaml | nindent 8 }}
      annotations: {{- toYaml $annotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "pawl.serviceAccount" $ | quote }}
      automountServiceAccountToken: true
      # A Service named temporal would otherwise add TEMPORAL_* variables of its own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext: {{- mergeOverwrite (deepCopy $restricted) $pod.securityContext | toYaml | nindent 8 }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $pod $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with $image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
      containers:
        - name: pawl
          image: {{ include "pawl.image" $ | quote }}
          imagePullPolicy: {{ $image.pullPolicy }}
          args:
            - {{ $role }}
            {{- include "pawl.args" (list $ $shard) | trim | nindent 12 }}
          env: {{- include "pawl.env" $ | nindent 12 }}
          ports:
            - { name: metrics, containerPort: 8080 }
            - { name: probes, containerPort: 8081 }
            {{- if and (eq $role "starter") $.Values.watcher.enabled }}
            - { name: listener, containerPort: 8082 }
            {{- end }}
            {{- if $validates }}
            - { name: validator, containerPort: 9443 }
            {{- end }}
          startupProbe: { httpGet: { path: /healthz, port: probes }, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 60 }
          # Patient, since a busy process answers late, and a restart only adds to its work.
          livenessProbe: { httpGet: { path: /healthz, port: probes }, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6 }
          # It waits up to 2 s for Temporal.
          readinessProbe: { httpGet: { path: /readyz, port: probes }, periodSeconds: 10, timeoutSeconds: 5 }
          {{- if eq $role "starter" }}
          # Goes on answering until Services have stopped sending it traffic.
          lifecycle: { preStop: { exec: { command: [sleep, "5"] } } }
          {{- end }}
          resources: {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            {{- range $name, $_ := $secrets }}
            - { name: {{ $name }}, mountPath: /etc/pawl/{{ $name }}, readOnly: true }
            {{- end }}
            {{- if $.Values.maintenancePolicyConfigMap }}
            - { name: maintenance-policy, mountPath: /etc/maintenance-policy, readOnly: true }
            {{- end }}
            {{- range $pod.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- range $name, $secret := $secrets }}
        - { name: {{ $name }}, secret: {{ set $secret "defaultMode" 0440 | toJson }} }
        {{- end }}
        {{- with $.Values.maintenancePolicyConfigMap }}
        - { name: maintenance-policy, configMap: { name: {{ toJson . }} } }
        {{- end }}
        {{- range $pod.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "pawl.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: {{ $own.maxUnavailable }}
  # No pod is ready while Temporal is down, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
{{- end }}
{{- end }}
