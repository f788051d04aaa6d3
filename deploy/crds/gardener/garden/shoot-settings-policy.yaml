# Changes to a control plane's settings that would break what already runs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shoot-settings.pawl.dev
spec:
  matchConstraints:
    resourceRules:
      - {
          apiGroups: [core.gardener.cloud],
          apiVersions: [v1beta1],
          resources: [shoots],
          operations: [UPDATE],
        }
  variables:
    - name: accounts
      expression: object.spec.kubernetes.?kubeAPIServer.?serviceAccountConfig.orValue({})
    - name: signing
      expression: >-
        oldObject.?status.?advertisedAddresses.orValue([])
          .map(a, a.name == 'service-account-issuer', a.url)[?0].orValue('')
    - name: dropsOwnIssuer
      expression: >-
        oldObject.spec.kubernetes.?kubeAPIServer.?serviceAccountConfig.?issuer.orValue('') == variables.signing &&
        variables.accounts.?issuer.orValue('') != variables.signing
    - name: dropsManagedIssuer
      expression: >-
        variables.signing.endsWith('/shoots/' + oldObject.metadata.uid + '/issuer') &&
        [oldObject, object].map(o, o.metadata.?annotations[?'authentication.gardener.cloud/issuer'].orValue('') == 'managed')
          == [true, false]
    - name: deployed
      expression: oldObject.?status.?failureTolerance.orValue('')
    - name: tolerances
      expression: >-
        [oldObject, object].map(o, o.spec.?controlPlane.?highAvailability.?failureTolerance.?type.orValue(''))
  validations:
    - expression: >-
        variables.signing == '' || !(variables.dropsOwnIssuer || variables.dropsManagedIssuer) ||
        variables.signing in variables.accounts.?acceptedIssuers.orValue([])
      messageExpression: >-
        'this would end all tokens of the issuer ' + variables.signing +
        ': add it to serviceAccountConfig.acceptedIssuers, and take it out once they are renewed'
    - expression: >-
        variables.deployed == '' || variables.tolerances[1] in [variables.deployed, variables.tolerances[0]]
      messageExpression: >-
        'failureTolerance.type cannot be changed or removed: etcd is spread for the type ' + variables.deployed
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shoot-settings.pawl.dev
spec:
  policyName: shoot-settings.pawl.dev
  validationActions: [Deny]
