# What --enable-packages needs on top of pawl.yaml. Installing providers means writing CRDs and webhooks
# and granting roles, so this is as good as being the cluster's administrator.
apiVersion: v1
kind: Namespace
metadata: { name: crossplane-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: pawl-packages }
rules:
  - apiGroups: [pkg.crossplane.io, apiextensions.crossplane.io, ops.crossplane.io]
    resources: ['*']
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, create, update, patch, delete]
  # A package may define any kind, and its deletion looks for resources of that kind and for their owners.
  - apiGroups: ['*']
    resources: ['*']
    verbs: [get, list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [get, list, create, update, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    verbs: [get, list, create, update, patch, delete, bind, escalate]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: pawl-packages, namespace: crossplane-system }
rules:
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get, create, update, patch, delete]
  - apiGroups: ['']
    resources: [services, serviceaccounts]
    verbs: [get, list, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: pawl-packages }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pawl-packages }
subjects: [{ kind: ServiceAccount, name: pawl, namespace: kcp-system }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: pawl-packages, namespace: crossplane-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: pawl-packages }
subjects: [{ kind: ServiceAccount, name: pawl, namespace: kcp-system }]
