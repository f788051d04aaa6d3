# A finalizer would let the deletion begin, and that cannot be taken back. Pawl keeps the label.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: in-use.pawl.dev
spec:
  matchConstraints:
    objectSelector: { matchLabels: { pawl.dev/in-use: 'true' } }
    resourceRules:
      - apiGroups: ['', core.gardener.cloud, security.gardener.cloud]
        apiVersions: ['*']
        resources: [secrets, secretbindings, credentialsbindings, cloudprofiles, projects, seeds]
        operations: [DELETE]
  validations:
    - expression: 'false'
      reason: Forbidden
      message: it is in use by a Shoot, and can be deleted once no Shoot depends on it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: in-use.pawl.dev
spec:
  policyName: in-use.pawl.dev
  validationActions: [Deny]
---
# Whoever manages a Project's members may edit it, but the whitelist is the garden's operators' to set.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: project-tolerations.pawl.dev
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [core.gardener.cloud], apiVersions: ['*'], resources: [projects], operations: [UPDATE] }
  validations:
    - expression: >-
        object.?spec.?tolerations.?whitelist == oldObject.?spec.?tolerations.?whitelist ||
        authorizer.requestResource.check('modify-spec-tolerations-whitelist').allowed()
      reason: Forbidden
      message: changing tolerations.whitelist takes the verb modify-spec-tolerations-whitelist
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: project-tolerations.pawl.dev
spec:
  policyName: project-tolerations.pawl.dev
  validationActions: [Deny]
---
# Errors are ignored for the reason given in shoot-catalogue-policy.yaml.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hidden-seeds.pawl.dev
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [core.gardener.cloud]
        apiVersions: [v1beta1]
        resources: [shoots]
        operations: [CREATE, UPDATE]
  failurePolicy: Ignore
  paramKind: { apiVersion: core.gardener.cloud/v1beta1, kind: Seed }
  matchConditions:
    - name: names-this-seed
      expression: >-
        object.spec.?seedName.orValue('') == params.metadata.name &&
        (oldObject == null || !has(oldObject.spec.seedName))
  validations:
    - expression: >-
        params.spec.?settings.?scheduling.?visible.orValue(true) ||
        authorizer.group('core.gardener.cloud').resource('shoots').subresource('binding')
          .namespace(request.namespace).name(object.metadata.name).check('update').allowed()
      reason: Forbidden
      message: naming a Seed that is not visible for scheduling takes the right to update shoots/binding
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hidden-seeds.pawl.dev
spec:
  policyName: hidden-seeds.pawl.dev
  validationActions: [Deny]
  paramRef: { selector: {}, parameterNotFoundAction: Allow }
