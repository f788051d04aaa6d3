# The admission webhook of Open Cluster Management's channel controller, under the names that it uses itself:
#
#   Service                          channels-apps-open-cluster-management-webhook-svc, 443 to 9443
#   Secrets                          that name followed by -ca and -signed-ca
#   ValidatingWebhookConfiguration   channels.apps.open.cluster.management.webhook.validator
#
# The configuration is written once one of the controller's pods is ready. In the sandbox, stand in for them:
#
#   kubectl -n open-cluster-management create deployment multicluster-operators-channel --image=stand-in
apiVersion: v1
kind: Namespace
metadata:
  name: open-cluster-management
---
apiVersion: pawl.dev/v1alpha1
kind: WebhookWiring
metadata:
  name: channels
  namespace: open-cluster-management
spec:
  baseName: channels-apps-open-cluster-management-webhook
  service:
    selector: { app: multicluster-operators-channel }
  path: /duplicate-validation
  rules:
    - apiGroups: [apps.open-cluster-management.io]
      apiVersions: [v1]
      resources: [channels]
      operations: [CREATE]
  admissionReviewVersions: [v1, v1beta1]
  owners:
    deployment: multicluster-operators-channel
    customResourceDefinition: channels.apps.open-cluster-management.io
  legacyConfiguration: channel-webhook-validator
  certificates:
    caCommonName: multicluster-channel-webhook
    keyType: RSA-2048
  # For a hosted cluster, create the wiring with:
  # hosted:
  #   kubeconfigSecret: { name: hosted-cluster }
