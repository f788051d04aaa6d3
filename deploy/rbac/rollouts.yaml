# What RolloutPolicies need on top of pawl.yaml. Without it, the modules that a policy covers keep their
# versions. A freeze needs none of this.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: pawl-rollouts, namespace: kcp-system }
rules:
  - apiGroups: [pawl.dev]
    resources: [rolloutpolicies]
    verbs: [get, list, watch]
  - apiGroups: [pawl.dev]
    resources: [rollouts]
    verbs: [get, list, watch, create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: pawl-rollouts, namespace: kcp-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: pawl-rollouts }
subjects: [{ kind: ServiceAccount, name: pawl, namespace: kcp-system }]
