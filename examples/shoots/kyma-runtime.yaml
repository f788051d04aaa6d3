# From nothing to a Ready module: Pawl creates the cluster, writes the Kyma's access Secret, and installs the
# module inside. Until the Secret exists, the Kyma reports that it has no access.
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata:
  name: shop
  namespace: garden-local
  labels:
    operator.kyma-project.io/kyma-name: shop
spec:
  cloudProfile: { name: local }
  credentialsBindingName: local
  region: local
  networking: { type: calico }
  provider:
    type: local
    workers:
      - name: general
        machine: { type: local }
        minimum: 1
        maximum: 3
---
apiVersion: operator.kyma-project.io/v1beta2
kind: Kyma
metadata:
  name: shop
  namespace: kcp-system
  labels:
    kyma-project.io/runtime-id: shop
    kyma-project.io/instance-id: shop
    operator.kyma-project.io/managed-by: lifecycle-manager
  annotations:
    # The Shoot's label alone is not enough to make it this Kyma's runtime.
    pawl.dev/runs-on: garden-local/shop
    skr-domain: shop.local.external.local.gardener.cloud
spec:
  channel: regular
  modules:
    - name: template-operator
