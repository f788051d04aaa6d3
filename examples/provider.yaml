# A Crossplane provider. The sandbox's registry has this one at v1.0.0 and v1.1.0, and at v2.0.0, an
# upgrade that the API server refuses. Elsewhere, name the registry too.
apiVersion: pkg.crossplane.io/v1
kind: Provider
metadata:
  name: provider-demo
spec:
  package: pawl/provider-demo:v1.0.0
  revisionActivationPolicy: Automatic
  revisionHistoryLimit: 1
  commonLabels:
    team: platform
