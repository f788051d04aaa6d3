# docs/how-to/publish-a-module.md releases this module in the sandbox.
name: example.com/module/hello
version: 1.0.0
manifest: manifests
defaultCR: default-cr.yaml
manager: { group: apps, version: v1, kind: Deployment, name: hello, namespace: hello-system }
