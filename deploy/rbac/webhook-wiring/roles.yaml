# What WebhookWirings need on top of ../pawl.yaml. Without these rights Pawl runs, and wires nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: pawl-webhook-wiring }
rules:
  - apiGroups: [pawl.dev]
    resources: [webhookwirings]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [pawl.dev]
    resources: [webhookwirings/status]
    verbs: [patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: ['']
    resources: [namespaces]
    verbs: [get]
---
# Bind this in each namespace that has a wiring, as is done below for Pawl's own.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: pawl-webhook-wiring-namespace }
rules:
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: ['']
    resources: [services]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ['']
    resources: [pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: pawl-webhook-wiring }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pawl-webhook-wiring }
subjects: [{ kind: ServiceAccount, name: pawl, namespace: kcp-system }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: pawl-webhook-wiring, namespace: kcp-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pawl-webhook-wiring-namespace }
subjects: [{ kind: ServiceAccount, name: pawl, namespace: kcp-system }]
