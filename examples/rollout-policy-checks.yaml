# A policy for a real fleet. Put in your own modules and addresses: see docs/reference/rollouts.md.
apiVersion: pawl.dev/v1alpha1
kind: RolloutPolicy
metadata: { name: keda-regular, namespace: kcp-system }
spec:
  modules: [keda]
  channels: [regular]
  after: [istio]
  autoRollback: true
  workingHours: { days: [Mon, Tue, Wed, Thu], start: '09:00', end: '16:00', timeZone: Europe/Berlin }
  maxFailures: 0.5%
  waves:
    - name: canary
      selector: { matchLabels: { tier: canary } }
      soak: 1h
      checks:
        - &errors
          name: errors
          interval: 5m
          failureLimit: 1
          prometheus:
            address: http://prometheus.monitoring:9090
            query: sum(rate(errors_total{module="{{module}}", cluster=~"{{clusters}}"}[5m]))
            max: 0.1
        - name: smoke
          secretRef: { name: smoke-tests }
          http: { url: 'https://smoke.example.com/{{module}}/{{version}}', field: passed, equals: 'true' }
    - { name: few, percent: 0.5, soak: 2d, checks: [*errors] }
    - { name: trials, selector: { matchLabels: { plan: trial } }, percent: 50, soak: 1d, checks: [*errors] }
    - { name: all, percent: 100, approval: manual }
