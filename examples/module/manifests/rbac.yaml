apiVersion: v1
kind: ServiceAccount
metadata: { name: hello, namespace: hello-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: hello }
rules:
  - apiGroups: [hello.example.com]
    resources: [greetings, greetings/status]
    verbs: [get, list, watch, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: hello }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hello }
subjects:
  - { kind: ServiceAccount, name: hello, namespace: hello-system }
