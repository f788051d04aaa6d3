# Holds a Shoot to its CloudProfile: a mistyped version could otherwise never be taken back. The API server
# needs up to half a minute to learn of a new parameter kind. Until then Shoots pass, and Pawl's own check of
# the same rules fails their operation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shoot-catalogue.pawl.dev
spec:
  matchConstraints:
    resourceRules:
      - {
          apiGroups: [core.gardener.cloud],
          apiVersions: [v1beta1],
          resources: [shoots],
          operations: [CREATE, UPDATE],
        }
  failurePolicy: Ignore
  paramKind: { apiVersion: core.gardener.cloud/v1beta1, kind: CloudProfile }
  matchConditions:
    - name: its-own-profile
      expression: params.metadata.name == object.spec.?cloudProfile.?name.orValue(object.spec.?cloudProfileName.orValue(''))
  variables:
    - name: version
      expression: object.spec.kubernetes.?version.orValue('')
    - name: offers
      expression: params.spec.kubernetes.versions.filter(v, (v.version + '.').startsWith(variables.version + '.'))
    - name: oldMachines
      expression: 'oldObject == null ? [] : oldObject.spec.provider.?workers.orValue([]).map(w, w.machine.type)'
  validations:
    - expression: oldObject != null || object.spec.provider.type == params.spec.type
      messageExpression: "'CloudProfile ' + params.metadata.name + ' is for provider type ' + params.spec.type"
    - expression: oldObject != null || params.spec.regions.exists(r, r.name == object.spec.region)
      messageExpression: "'CloudProfile ' + params.metadata.name + ' does not offer region ' + object.spec.region"
    - expression: >-
        variables.version == '' || size(variables.offers) > 0 ||
        (oldObject != null && (oldObject.spec.kubernetes.?version.orValue('') + '.').startsWith(variables.version + '.'))
      messageExpression: >-
        'CloudProfile ' + params.metadata.name + ' does not offer kubernetes version ' + variables.version
    - expression: >-
        oldObject != null || size(variables.offers) == 0 || variables.offers.exists(v,
          !has(v.expirationDate) || timestamp(v.expirationDate) > timestamp(object.metadata.creationTimestamp))
      messageExpression: "'kubernetes version ' + variables.version + ' has expired'"
    - expression: >-
        object.spec.provider.?workers.orValue([]).all(w, w.machine.type in variables.oldMachines ||
          params.spec.?machineTypes.orValue([]).exists(m, m.name == w.machine.type && m.usable))
      messageExpression: "'CloudProfile ' + params.metadata.name + ' does not offer the machine type of every worker pool'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shoot-catalogue.pawl.dev
spec:
  policyName: shoot-catalogue.pawl.dev
  validationActions: [Deny]
  paramRef: { selector: {}, parameterNotFoundAction: Allow }
