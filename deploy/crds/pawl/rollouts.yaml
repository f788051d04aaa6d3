apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rollouts.pawl.dev
spec:
  group: pawl.dev
  scope: Namespaced
  names: { kind: Rollout, listKind: RolloutList, plural: rollouts, singular: rollout }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      # There is no status subresource: a record is created whole, and a backup restores all of it.
      additionalPrinterColumns:
        - { name: State, type: string, jsonPath: .status.state }
        - { name: Target, type: string, jsonPath: .status.target }
        - { name: Last good, type: string, jsonPath: .status.lastGood }
        - { name: Wave, type: string, jsonPath: .status.wave }
        - { name: Ready, type: string, jsonPath: .status.progress }
        - { name: Message, type: string, jsonPath: .status.message, priority: 1 }
      schema:
        openAPIV3Schema:
          description: Pawl's record of one module in one channel. Change it with "pawl rollout".
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [module, channel]
              properties:
                module: { type: string }
                channel: { type: string }
            status:
              type: object
              required:
                [state, startedAt, target, rejected, epoch, message, waves, failed, deferred, releases]
              properties:
                state:
                  type: string
                  enum: [Progressing, Paused, Halted, Succeeded, Aborted, RollingBack, RolledBack, NoPolicy]
                message: { type: string }
                target: { type: string, description: The version of the latest rollout. }
                lastGood: { type: string, description: The version that new clusters get. }
                previous: { type: string, description: The version that a rollback returns to. }
                rejected: { type: array, items: { type: string } }
                startedAt: { type: string }
                endedAt: { type: string }
                dueAt: { type: string, description: When a maintenance window or working hours next begin. }
                epoch: { type: integer, description: How often the rollout has been resumed or unfrozen. }
                frozen: { type: boolean }
                wave: { type: string }
                awaiting: { type: string, enum: [Approval, Proof] }
                waitsFor: { type: string, enum: [Check, Predecessor, WorkingHours] }
                progress: { type: string }
                waves:
                  type: array
                  items:
                    type: object
                    properties:
                      name: { type: string }
                      total: { type: integer }
                      ready: { type: integer }
                      updating: { type: integer }
                      failed: { type: integer }
                      deferred: { type: integer }
                      approved: { type: boolean }
                      waived: { type: boolean }
                      soakingSince: { type: string }
                      passedAt: { type: string }
                      checks:
                        type: array
                        items:
                          type: object
                          properties:
                            name: { type: string }
                            outcome: { type: string, enum: [Passed, Failed, Unknown] }
                            message: { type: string }
                            at: { type: string }
                            failures: { type: integer }
                            digest: { type: string }
                failed: &clusters
                  description: The first 50. The waves have the full counts.
                  type: array
                  items:
                    type: object
                    properties:
                      cluster: { type: string }
                      reason: { type: string }
                      message: { type: string }
                deferred: *clusters
                lastOrder:
                  type: object
                  properties:
                    verb: { type: string }
                    by: { type: string }
                    at: { type: string }
                    reason: { type: string }
                orders:
                  description: The last 20 orders that took effect, and the last 5 signals that were refused.
                  type: array
                  items:
                    type: object
                    properties:
                      verb: { type: string }
                      by: { type: string }
                      at: { type: string }
                      reason: { type: string }
                      version: { type: string }
                      wave: { type: string }
                      refused: { type: string }
                outbox:
                  description: What the policy's webhook has not taken yet.
                  type: object
                  required: [pending]
                  properties:
                    pending:
                      { type: array, items: { type: object, x-kubernetes-preserve-unknown-fields: true } }
                    error: { type: string, description: Why the last attempt failed. }
                    dropped:
                      { type: integer, description: How many were dropped because 50 later ones waited. }
                policy:
                  description: A copy of the policy that the rollout follows, which outlives it.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                releases:
                  description: The templates and pinned digests of the target, last good and previous versions.
                  type: array
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
