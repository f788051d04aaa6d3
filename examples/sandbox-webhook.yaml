# A webhook that really answers in the sandbox, where a stand-in plays this image. Once it is Ready, a ConfigMap
# in this namespace that is annotated with sandbox.pawl.dev/deny is refused. Its CA is replaced every two minutes.
apiVersion: v1
kind: Namespace
metadata:
  name: guarded
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: guard
  namespace: guarded
spec:
  selector: { matchLabels: { app: guard } }
  template:
    metadata: { labels: { app: guard } }
    spec:
      containers:
        - name: webhook
          image: stand-in.invalid/webhook
          volumeMounts: [{ name: certs, mountPath: /certs }]
      volumes:
        - { name: certs, secret: { secretName: guard-svc-signed-ca } }
---
apiVersion: pawl.dev/v1alpha1
kind: WebhookWiring
metadata:
  name: guard
  namespace: guarded
spec:
  service:
    selector: { app: guard }
    port: 8443 # The stand-in listens on the Service's own port, and 443 needs root.
  rules:
    - { apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE] }
  namespaceSelector:
    matchLabels: { kubernetes.io/metadata.name: guarded }
  failurePolicy: Fail
  timeoutSeconds: 10
  owners: { deployment: guard }
  certificates: { caDuration: 3m, trustDelay: 5s }
