# Who may move a shoot to another seed, and what must wait while it moves.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shoot-move.pawl.dev
spec:
  matchConstraints:
    resourceRules:
      - {
          apiGroups: [core.gardener.cloud],
          apiVersions: [v1beta1],
          resources: [shoots],
          operations: [UPDATE, DELETE],
        }
  variables:
    - name: phase
      expression: oldObject.?status.?move.?phase.orValue('')
    - name: ends
      expression: "variables.phase == '' ? [] : [oldObject.status.move['from'], oldObject.status.move['to']]"
    - name: rebinds
      expression: >-
        object != null && has(oldObject.spec.seedName) && object.spec.?seedName.orValue('') != oldObject.spec.seedName
  validations:
    - expression: >-
        !variables.rebinds || authorizer.group('core.gardener.cloud').resource('shoots').subresource('binding')
          .namespace(request.namespace).name(request.name).check('update').allowed()
      reason: Forbidden
      message: changing seedName moves the shoot, which takes the right to update shoots/binding
    # A move that has been turned round cannot be called off before it has saved the extensions' state.
    - expression: >-
        !variables.rebinds || !(variables.phase in ['Returning', 'Releasing'] ||
          (variables.phase == 'Leaving' && oldObject.status.move.?arrived.orValue(false)))
      messageExpression: "'seedName cannot change until the move has ended: it is in phase ' + variables.phase"
    - expression: >-
        !variables.rebinds || !(variables.phase in ['Leaving', 'HandedOver', 'Restoring', 'Serving']) ||
        object.spec.?seedName.orValue('') in variables.ends
      messageExpression: "'until the move has ended, seedName can only be ' + variables.ends[0] + ' or ' + variables.ends[1]"
    # Both decide which extension objects exist. One that the destination does not want would be orphaned.
    - expression: >-
        object == null || variables.phase in ['', 'Releasing'] ||
        (object.spec.?hibernation.?enabled.orValue(false) == oldObject.spec.?hibernation.?enabled.orValue(false) &&
          object.spec.?extensions.orValue([]).filter(e, !e.?disabled.orValue(false)).map(e, e.type) ==
          oldObject.spec.?extensions.orValue([]).filter(e, !e.?disabled.orValue(false)).map(e, e.type))
      message: hibernation and the list of extensions cannot change while the shoot moves
    - expression: >-
        object == null || variables.phase in ['', 'Releasing'] ||
        object.metadata.?annotations[?'pawl.dev/restore'].orValue('') == '' ||
        oldObject.metadata.?annotations[?'pawl.dev/restore'].orValue('') != ''
      message: a snapshot cannot be restored while the shoot moves
    - expression: >-
        object != null || has(oldObject.metadata.deletionTimestamp) || variables.phase in ['', 'Checking']
      reason: Forbidden
      messageExpression: "'the shoot cannot be deleted until its move has ended: it is in phase ' + variables.phase"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shoot-move.pawl.dev
spec:
  policyName: shoot-move.pawl.dev
  validationActions: [Deny]
