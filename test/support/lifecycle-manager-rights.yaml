# An account with Lifecycle Manager's rights and no more, which must be enough for Pawl to serve Kymas.
apiVersion: v1
kind: ServiceAccount
metadata: { name: pawl, namespace: kcp-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: pawl, namespace: kcp-system }
rules:
  # Others create and delete these.
  - apiGroups: [operator.kyma-project.io]
    resources: [kymas, moduletemplates, watchers]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [operator.kyma-project.io]
    resources: [modulereleasemetas]
    verbs: [get, list, watch, update]
  - apiGroups: [operator.kyma-project.io]
    resources: [manifests]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [operator.kyma-project.io]
    resources: [kymas/status, manifests/status, watchers/status]
    verbs: [get, update, patch]
  # Needed to set owner references that block their owner's deletion.
  - apiGroups: [operator.kyma-project.io]
    resources:
      - kymas/finalizers
      - manifests/finalizers
      - moduletemplates/finalizers
      - modulereleasemetas/finalizers
      - watchers/finalizers
    verbs: [update]
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: ['']
    resources: [configmaps, services]
    verbs: [get, list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
  - apiGroups: [networking.istio.io]
    resources: [gateways]
    verbs: [get, list]
  - apiGroups: [networking.istio.io]
    resources: [virtualservices]
    verbs: [get, list, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: pawl-certificates, namespace: istio-system }
rules:
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [cert-manager.io]
    resources: [certificates]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cert-manager.io]
    resources: [certificates/status]
    verbs: [update]
  - apiGroups: [cert.gardener.cloud]
    resources: [certificates]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: pawl-crds }
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions/status]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: pawl, namespace: kcp-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: pawl }
subjects: [{ kind: ServiceAccount, name: pawl, namespace: kcp-system }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: pawl-certificates, namespace: istio-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: pawl-certificates }
subjects: [{ kind: ServiceAccount, name: pawl, namespace: kcp-system }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: pawl-crds }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pawl-crds }
subjects: [{ kind: ServiceAccount, name: pawl, namespace: kcp-system }]
