# Paced for the sandbox. A real fleet wants soaks and a deadline of minutes: see docs/reference/rollouts.md.
apiVersion: pawl.dev/v1alpha1
kind: RolloutPolicy
metadata: { name: default, namespace: kcp-system }
spec:
  modules: [template-operator]
  waves:
    - { name: canary, selector: { matchLabels: { tier: canary } }, soak: 10s }
    - { name: half, percent: 50 }
    - { name: all, percent: 100 }
  maxConcurrent: 10
  maxFailures: 0
  deadline: 2m
