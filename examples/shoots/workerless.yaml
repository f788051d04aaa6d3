# A cluster with an API server and no nodes. Pawl fills in the seed, version, domain and Service range.
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata:
  name: notes
  namespace: garden-local
spec:
  cloudProfile: { name: local }
  region: local
  provider: { type: local }
