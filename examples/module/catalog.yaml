# What `pawl module publish -c module-config.yaml --channel regular,fast` prints, with comments.
apiVersion: operator.kyma-project.io/v1beta2
kind: ModuleTemplate
metadata:
  name: hello-1.0.0 # must be <moduleName>-<version>
  namespace: kcp-system
  labels: { operator.kyma-project.io/module-name: hello }
  annotations: { operator.kyma-project.io/is-cluster-scoped: 'false' }
spec:
  moduleName: hello
  version: 1.0.0
  requiresDowntime: false # true makes upgrades wait for a maintenance window
  data: # the default CR
    apiVersion: hello.example.com/v1
    kind: Greeting
    metadata: { name: default }
    spec: { text: Hello }
  manager: { group: apps, version: v1, kind: Deployment, name: hello, namespace: hello-system }
  descriptor: {} # Pawl reads it from the registry
---
apiVersion: operator.kyma-project.io/v1beta2
kind: ModuleReleaseMeta
metadata: { name: hello, namespace: kcp-system }
spec:
  moduleName: hello
  ocmComponentName: example.com/module/hello
  channels:
    - { channel: regular, version: 1.0.0 }
    - { channel: fast, version: 1.0.0 }
