# Lets a user hand in the request behind `pawl kubeconfig`. By itself it opens no shoot: Pawl signs only
# for those who may create shoots/adminkubeconfig or shoots/viewerkubeconfig. Pawl binds it to Projects' members.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl:kubeconfig-requester
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [create, get]
