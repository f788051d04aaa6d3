# Pawl binds these to a Project's members in its namespace. None may write a status, or choose a seed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl:project-admin
rules:
  - apiGroups: [core.gardener.cloud, security.gardener.cloud]
    resources: [shoots, secretbindings, credentialsbindings]
    verbs: &all [get, list, watch, create, update, patch, delete]
  - { apiGroups: [''], resources: [secrets, configmaps], verbs: *all }
  - apiGroups: [core.gardener.cloud]
    resources: [shoots/adminkubeconfig, shoots/viewerkubeconfig]
    verbs: [create]
  - { apiGroups: ['', events.k8s.io], resources: [events, serviceaccounts], verbs: [get, list, watch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl:project-viewer
rules:
  - apiGroups: [core.gardener.cloud, security.gardener.cloud]
    resources: [shoots, secretbindings, credentialsbindings]
    verbs: &read [get, list, watch]
  - { apiGroups: ['', events.k8s.io], resources: [configmaps, events, serviceaccounts], verbs: *read }
  - { apiGroups: [core.gardener.cloud], resources: [shoots/viewerkubeconfig], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl:project-serviceaccountmanager
rules:
  - apiGroups: ['']
    resources: [serviceaccounts]
    verbs: [get, list, watch, create, update, patch, delete]
  - { apiGroups: [''], resources: [serviceaccounts/token], verbs: [create] }
