# Once RolloutPolicies are served, a Pawl that may not list them changes no version: it cannot tell whether
# one exists. So the right to look comes with the CRD, and Lifecycle Manager's service account needs no edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: 'pawl:rolloutpolicy-reader' }
rules:
  - apiGroups: [pawl.dev]
    resources: [rolloutpolicies]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: 'pawl:rolloutpolicy-reader' }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'pawl:rolloutpolicy-reader' }
subjects: [{ apiGroup: rbac.authorization.k8s.io, kind: Group, name: 'system:serviceaccounts:kcp-system' }]
