# A Crossplane configuration from the sandbox's registry. It depends on the provider in provider.yaml.
# Apply that first, or Pawl installs the provider's highest version under another name.
apiVersion: pkg.crossplane.io/v1
kind: Configuration
metadata:
  name: configuration-demo
spec:
  package: pawl/configuration-demo:v1.0.0
