# Which rotations may be requested, now or for the next maintenance, and what may be encrypted.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shoot-credentials.pawl.dev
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
    - name: old
      expression: 'oldObject == null ? dyn({}) : oldObject'
    - name: now
      expression: >-
        object.metadata.?annotations[?'gardener.cloud/operation'].orValue('').split(';').map(r, r.trim())
    - name: addedLater
      expression: >-
        object.metadata.?annotations[?'maintenance.gardener.cloud/operation'].orValue('').split(';').map(r, r.trim())
          .filter(r, r != '' && !variables.old.?metadata.?annotations[?'maintenance.gardener.cloud/operation']
            .orValue('').split(';').exists(earlier, earlier.trim() == r))
    - name: added
      expression: >-
        (variables.addedLater + variables.now.filter(r,
          !variables.old.?metadata.?annotations[?'gardener.cloud/operation']
            .orValue('').split(';').exists(earlier, earlier.trim() == r))
        ).filter(r, r.startsWith('rotate-'))
    # From Kubernetes 1.34 on, the encryption key is rotated without a pause between the phases.
    - name: whole
      expression: "object.spec.kubernetes.?version.orValue('').matches('^1[.](3[4-9]|[4-9][0-9])')"
    - name: starts
      expression: >-
        {'rotate-credentials-start': ['certificateAuthorities', 'serviceAccountKey', 'etcdEncryptionKey'],
         'rotate-ca-start': ['certificateAuthorities'],
         'rotate-serviceaccount-key-start': ['serviceAccountKey'],
         'rotate-etcd-encryption-key': ['etcdEncryptionKey'],
         'rotate-etcd-encryption-key-start': ['etcdEncryptionKey'],
         'rotate-ssh-keypair': ['sshKeypair']}
    - name: completes
      expression: >-
        {'rotate-credentials-complete': variables.whole ? ['certificateAuthorities', 'serviceAccountKey'] :
           ['certificateAuthorities', 'serviceAccountKey', 'etcdEncryptionKey'],
         'rotate-ca-complete': ['certificateAuthorities'],
         'rotate-serviceaccount-key-complete': ['serviceAccountKey'],
         'rotate-etcd-encryption-key-complete': ['etcdEncryptionKey']}
    - name: phases
      expression: >-
        ['certificateAuthorities', 'serviceAccountKey', 'etcdEncryptionKey', 'sshKeypair'].map(name,
          [name, string(variables.old.?status.?credentials.?rotation[?name].?phase.orValue(''))])
    - name: busy
      expression: >-
        variables.phases.filter(p, !(p[1] in ['', 'Completed']) &&
          variables.added.exists(r, r in variables.starts && p[0] in variables.starts[r]))
    - name: unprepared
      expression: >-
        variables.phases.filter(p, p[1] != 'Prepared' &&
          variables.added.exists(r, r in variables.completes && p[0] in variables.completes[r]))
    - name: needsApiServer
      expression: "'^rotate-(credentials|serviceaccount-key|etcd-encryption-key)'"
    - name: sleeps
      expression: object.spec.?hibernation.?enabled.orValue(false)
    - name: lastType
      expression: variables.old.?status.?lastOperation.?type.orValue('')
    - name: workers
      expression: size(object.spec.provider.?workers.orValue([])) > 0
    - name: newlyEncrypted
      expression: >-
        object.spec.kubernetes.?kubeAPIServer.?encryptionConfig.?resources.orValue([]).filter(r,
          !(r in variables.old.?spec.?kubernetes.?kubeAPIServer.?encryptionConfig.?resources.orValue([])))
    # The API server takes any name in silence. A CRD's group has a dot, so the other groups' resources are known.
    - name: unencryptable
      expression: >-
        variables.newlyEncrypted.filter(r, r.endsWith('.') || r.matches('^[^.]+[.]events[.]k8s[.]io$') ||
          !r.matches('^[a-z]') || (size(r.split('.')) < 3 && !(r in [
            'configmaps', 'endpoints', 'events', 'limitranges', 'namespaces', 'nodes', 'persistentvolumeclaims',
            'persistentvolumes', 'pods', 'podtemplates', 'replicationcontrollers', 'resourcequotas', 'secrets',
            'serviceaccounts', 'services', 'controllerrevisions.apps', 'daemonsets.apps', 'deployments.apps',
            'replicasets.apps', 'statefulsets.apps', 'horizontalpodautoscalers.autoscaling', 'cronjobs.batch',
            'jobs.batch', 'poddisruptionbudgets.policy'])))
  validations:
    - expression: variables.addedLater.all(r, r == 'reconcile' || r.startsWith('rotate-'))
      message: maintenance.gardener.cloud/operation takes reconcile or a rotation
    - expression: variables.added.all(r, r in variables.starts || r in variables.completes)
      message: >-
        Pawl's rotations are rotate-credentials, rotate-ca, rotate-serviceaccount-key and rotate-etcd-encryption-key,
        each with -start or -complete, and rotate-etcd-encryption-key and rotate-ssh-keypair
    - expression: size(variables.added) == 0 || !variables.old.?metadata.?deletionTimestamp.hasValue()
      message: a rotation cannot be requested while the shoot is being deleted
    - expression: >-
        !variables.added.exists(r, r in variables.starts) || variables.lastType == 'Reconcile' ||
        (variables.lastType in ['Create', 'Restore'] && variables.old.status.lastOperation.state == 'Succeeded')
      message: a rotation cannot start before the shoot has been created successfully
    - expression: "!variables.whole || !variables.added.exists(r, r.startsWith('rotate-etcd-encryption-key-'))"
      message: from Kubernetes 1.34 on, request rotate-etcd-encryption-key, which runs both phases
    - expression: size(variables.busy) == 0
      messageExpression: >-
        'a rotation of ' + variables.busy[0][0] + ' cannot start while another is in phase ' + variables.busy[0][1]
    - expression: size(variables.unprepared) == 0
      messageExpression: "'a rotation of ' + variables.unprepared[0][0] + ' can only be completed in phase Prepared'"
    - expression: >-
        !('rotate-ssh-keypair' in variables.added) ||
        (variables.workers && object.spec.provider.?workersSettings.?sshAccess.?enabled.orValue(true))
      message: the shoot has no SSH key pair, as it has no workers or no SSH access
    - expression: >-
        variables.workers || !object.spec.?maintenance.?autoRotation.?credentials.?sshKeypair.hasValue() ||
        variables.old.?spec.?maintenance.?autoRotation.?credentials.?sshKeypair.hasValue()
      message: a workerless shoot has no SSH key pair for autoRotation
    - expression: >-
        !(variables.sleeps || variables.old.?status.?hibernated.orValue(false)) ||
        !variables.added.exists(r, r.matches(variables.needsApiServer))
      message: the service account key and the encryption key cannot be rotated while the shoot is hibernated or waking
    - expression: >-
        !variables.sleeps || variables.old.?spec.?hibernation.?enabled.orValue(false) || !(
          variables.now.exists(r, r.matches(variables.needsApiServer)) ||
          variables.old.?status.?credentials.?rotation.?etcdEncryptionKey.?autoCompleteAfterPrepared.orValue(false) ||
          variables.phases.exists(p, p[0] != 'certificateAuthorities' && p[1] in ['Preparing', 'Completing']))
      message: the shoot cannot hibernate while its service account key or encryption key is being rotated
    - expression: size(variables.unencryptable) == 0
      messageExpression: >-
        'encryptionConfig.resources: ' + variables.unencryptable[0] +
        ' is no stored resource; give a plural with its group, such as configmaps or deployments.apps'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shoot-credentials.pawl.dev
spec:
  policyName: shoot-credentials.pawl.dev
  validationActions: [Deny]
