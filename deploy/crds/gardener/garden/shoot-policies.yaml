# A deletion timestamp cannot be taken back, so the confirmation is asked for before it is set.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shoot-deletion.pawl.dev
spec:
  matchConstraints:
    resourceRules:
      - {
          apiGroups: [core.gardener.cloud],
          apiVersions: [v1beta1],
          resources: [shoots],
          operations: [DELETE],
        }
  validations:
    - expression: >-
        has(oldObject.metadata.deletionTimestamp) ||
        oldObject.metadata.?annotations[?'confirmation.gardener.cloud/deletion'].orValue('')
          in ['1', 't', 'T', 'true', 'True', 'TRUE']
      reason: Forbidden
      message: annotate the shoot with confirmation.gardener.cloud/deletion=true before deleting it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shoot-deletion.pawl.dev
spec:
  policyName: shoot-deletion.pawl.dev
  validationActions: [Deny]
---
# What may be asked of a shoot in the state that it is in.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shoot-requests.pawl.dev
spec:
  matchConstraints:
    resourceRules:
      - {
          apiGroups: [core.gardener.cloud],
          apiVersions: [v1beta1],
          resources: [shoots],
          operations: [CREATE, UPDATE],
        }
  variables:
    - name: truthy
      expression: "['1', 't', 'T', 'true', 'True', 'TRUE']"
    - name: old
      expression: 'oldObject == null ? dyn({}) : oldObject'
    - name: requests
      expression: >-
        object.metadata.?annotations[?'gardener.cloud/operation'].orValue('').split(';').map(r, r.trim())
    - name: earlierRequests
      expression: >-
        variables.old.?metadata.?annotations[?'gardener.cloud/operation'].orValue('').split(';').map(r, r.trim())
    - name: added
      expression: variables.requests.filter(r, r != '' && !(r in variables.earlierRequests))
    - name: deleting
      expression: variables.old.?metadata.?deletionTimestamp.hasValue()
    - name: forced
      expression: >-
        object.metadata.?annotations[?'confirmation.gardener.cloud/force-deletion'].orValue('') in variables.truthy
    - name: wasForced
      expression: >-
        variables.old.?metadata.?annotations[?'confirmation.gardener.cloud/force-deletion'].orValue('')
          in variables.truthy
    - name: running
      expression: variables.old.?metadata.?annotations[?'pawl.dev/kubernetes-version'].orValue('')
    - name: from
      expression: "variables.running.matches('^1[.][0-9]+[.][0-9]+$') ? variables.running.split('.').map(n, int(n)) : []"
    - name: lastRun
      expression: variables.old.?metadata.?annotations[?'pawl.dev/kubernetes-version-last-run'].orValue('')
    - name: to
      expression: >-
        object.spec.kubernetes.?version.orValue('') == variables.old.?spec.?kubernetes.?version.orValue('') ? [] :
        object.spec.kubernetes.?version.orValue('').split('.').filter(n, n != '').map(n, int(n))
  validations:
    # shoot-credentials.pawl.dev judges the rotations.
    - expression: variables.added.all(r, r in ['reconcile', 'retry', 'maintain'] || r.startsWith('rotate-'))
      message: gardener.cloud/operation takes reconcile, retry, maintain or a rotation
    - expression: '!variables.deleting || object.spec == oldObject.spec'
      message: the spec cannot change once deletion has begun
    - expression: variables.forced || !variables.wasForced
      message: confirmation.gardener.cloud/force-deletion cannot be removed
    - expression: >-
        !variables.forced || variables.wasForced || (variables.deleting &&
          variables.old.?status.?lastErrors.orValue([]).exists(e, e.?codes.orValue([]).exists(code, code in [
            'ERR_INFRA_UNAUTHENTICATED', 'ERR_INFRA_UNAUTHORIZED', 'ERR_INFRA_DEPENDENCIES',
            'ERR_CONFIGURATION_PROBLEM', 'ERR_CLEANUP_CLUSTER_RESOURCES'])))
      message: >-
        force deletion is only for a shoot whose deletion fails with ERR_INFRA_UNAUTHENTICATED,
        ERR_INFRA_UNAUTHORIZED, ERR_INFRA_DEPENDENCIES, ERR_CONFIGURATION_PROBLEM or ERR_CLEANUP_CLUSTER_RESOURCES
    - expression: >-
        !object.spec.?hibernation.?enabled.orValue(false) || variables.old.?spec.?hibernation.?enabled.orValue(false) ||
        !variables.old.?status.?constraints.orValue([]).exists(c, c.type == 'HibernationPossible' && c.status != 'True')
      message: the shoot cannot hibernate while its constraint HibernationPossible is not True
    # The CRD compares with the previous spec, which may never have been rolled out. These compare with what runs.
    - expression: size(variables.from) < 3 || size(variables.to) < 2 || variables.to[1] <= variables.from[1] + 1
      messageExpression: >-
        'kubernetes version upgrade cannot skip a minor version: the shoot still runs ' + variables.running
    - expression: >-
        !variables.lastRun.matches('^1[.][0-9]+[.][0-9]+$') || size(variables.to) < 2 ||
        variables.to[1] <= int(variables.lastRun.split('.')[1]) + 1
      messageExpression: >-
        'kubernetes version upgrade cannot skip a minor version: the shoot last ran ' + variables.lastRun +
        ', so it must first be awake on ' + variables.running
    - expression: >-
        size(variables.from) < 3 || size(variables.to) < 2 || variables.to[1] > variables.from[1] ||
        (variables.to[1] == variables.from[1] && (size(variables.to) < 3 || variables.to[2] >= variables.from[2]))
      messageExpression: "'kubernetes version downgrade is not supported: the shoot runs ' + variables.running"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shoot-requests.pawl.dev
spec:
  policyName: shoot-requests.pawl.dev
  validationActions: [Deny]
---
# Rules for the spec that need the namespace, or that are too costly for a CRD's static budget.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shoot-spec.pawl.dev
spec:
  matchConstraints:
    resourceRules:
      - {
          apiGroups: [core.gardener.cloud],
          apiVersions: [v1beta1],
          resources: [shoots],
          operations: [CREATE, UPDATE],
        }
  matchConditions:
    - { name: spec-changes, expression: oldObject == null || object.spec != oldObject.spec }
  variables:
    - name: project
      expression: namespaceObject.metadata.?labels[?'project.gardener.cloud/name'].orValue('')
    - name: window
      expression: >-
        (has(object.spec.maintenance.timeWindow) ?
          [object.spec.maintenance.timeWindow.begin, object.spec.maintenance.timeWindow.end] : []
        ).map(t, int(t.substring(0, 2)) * 3600 + int(t.substring(2, 4)) * 60 + int(t.substring(4, 6)) -
          (t.charAt(6) == '+' ? 1 : -1) * (int(t.substring(7, 9)) * 3600 + int(t.substring(9, 11)) * 60))
    - name: windowSeconds
      expression: 'size(variables.window) == 0 ? 3600 : (variables.window[1] - variables.window[0] + 3 * 86400) % 86400'
    - name: schedules
      expression: object.spec.?hibernation.?schedules.orValue([])
    - name: crons
      expression: variables.schedules.map(s, has(s.start), s.start) + variables.schedules.map(s, has(s.end), s.end)
    - name: version
      expression: object.spec.kubernetes.?version.orValue('').split('.').filter(n, n != '').map(n, int(n))
    - name: poolVersions
      expression: >-
        object.spec.provider.?workers.orValue([])
          .map(w, w.?kubernetes.?version.hasValue(), w.kubernetes.version.split('.').map(n, int(n)))
  validations:
    - expression: oldObject != null || size(variables.project) + size(object.metadata.name) <= 21
      message: the names of project and shoot may have at most 21 characters together
    - expression: object.spec.purpose != 'infrastructure' || request.namespace == 'garden'
      message: purpose infrastructure is only for shoots in the namespace garden
    - expression: variables.windowSeconds >= 1800 && variables.windowSeconds <= 21600
      message: the maintenance time window must last between 30 minutes and 6 hours
    - expression: variables.crons.all(cron, variables.crons.exists_one(other, other == cron))
      message: the hibernation schedules hold a duplicate cron expression
    - expression: >-
        size(variables.version) < 3 || variables.poolVersions.all(pool, pool[1] < variables.version[1] ||
          (pool[1] == variables.version[1] && pool[2] <= variables.version[2]))
      message: a worker pool's kubernetes version may not exceed the control plane's
    - expression: size(variables.version) < 2 || variables.poolVersions.all(pool, pool[1] + 3 >= variables.version[1])
      message: a worker pool's kubernetes version may trail the control plane's by at most three minor versions
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shoot-spec.pawl.dev
spec:
  policyName: shoot-spec.pawl.dev
  validationActions: [Deny]
