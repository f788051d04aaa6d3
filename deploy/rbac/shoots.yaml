# What --enable-shoots needs besides pawl.yaml. If the seed is another cluster, the garden needs only the first
# role, and the seed only the second, bound to the user of --seed-kubeconfig.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: pawl-garden }
rules:
  - apiGroups: [core.gardener.cloud]
    resources: [shoots]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [core.gardener.cloud]
    resources: [shoots/status, seeds/status]
    verbs: [update]
  - apiGroups: [core.gardener.cloud, security.gardener.cloud, seedmanagement.gardener.cloud]
    resources: [seeds, projects, cloudprofiles, secretbindings, credentialsbindings, managedseeds]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [namespaces]
    verbs: [get]
  # Accounts and domains are read. CA bundles, SSH keys and Kymas' kubeconfigs are written.
  - apiGroups: ['']
    resources: [secrets, configmaps]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # For "pawl kubeconfig".
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [get, list, watch, patch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval, certificatesigningrequests/status]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [shoots.pawl.dev/*]
    verbs: [approve, sign]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: pawl-seed }
rules:
  - apiGroups: ['']
    resources: [namespaces, secrets, configmaps, services]
    verbs: [get, list, create, patch, delete]
  - apiGroups: ['']
    resources: [pods]
    verbs: [list]
  # A Secret is deleted only if no pod template names it.
  - apiGroups: [apps, batch]
    resources: [replicasets, daemonsets, jobs, cronjobs]
    verbs: [list]
  - apiGroups: [apps, autoscaling]
    resources: [deployments, statefulsets, horizontalpodautoscalers]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [extensions.gardener.cloud]
    resources: [clusters]
    verbs: [get, create, update, delete]
  - apiGroups: [extensions.gardener.cloud]
    resources:
      [controlplanes, dnsrecords, extensions, infrastructures, networks, operatingsystemconfigs, workers]
    verbs: [get, list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: pawl-garden }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pawl-garden }
subjects: [{ kind: ServiceAccount, name: pawl, namespace: kcp-system }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: pawl-seed }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pawl-seed }
subjects: [{ kind: ServiceAccount, name: pawl, namespace: kcp-system }]
