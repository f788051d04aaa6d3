# A Crossplane configuration from the sandbox's registry. It depends on the provider in provider.yaml,
# and says so in its conditions until that is installed.
apiVersion: pkg.crossplane.io/v1
kind: Configuration
metadata:
  name: configuration-demo
spec:
  package: pawl/configuration-demo:v1.0.0
