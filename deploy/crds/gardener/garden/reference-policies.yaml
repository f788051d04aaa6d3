# Pawl reads a binding's Secret with its own rights, so whoever points at another namespace must be able to read it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: binding-references.pawl.dev
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [core.gardener.cloud, security.gardener.cloud]
        apiVersions: ['*']
        resources: [secretbindings, credentialsbindings]
        operations: [CREATE]
  variables:
    - name: target
      expression: 'has(object.secretRef) ? object.secretRef : object.credentialsRef'
    - name: home
      expression: "'namespace' in variables.target ? variables.target['namespace'] : request.namespace"
  validations:
    - expression: >-
        variables.home == request.namespace ||
        authorizer.group('').resource('secrets').namespace(variables.home).name(variables.target.name).check('get').allowed()
      reason: Forbidden
      message: a binding may only refer to a Secret in another namespace that you can read yourself
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: binding-references.pawl.dev
spec:
  policyName: binding-references.pawl.dev
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: managed-seeds.pawl.dev
spec:
  matchConstraints:
    resourceRules:
      - {
          apiGroups: [seedmanagement.gardener.cloud],
          apiVersions: ['*'],
          resources: [managedseeds],
          operations: [CREATE],
        }
  validations:
    - expression: request.namespace == 'garden'
      message: a ManagedSeed must be in the namespace garden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: managed-seeds.pawl.dev
spec:
  policyName: managed-seeds.pawl.dev
  validationActions: [Deny]
