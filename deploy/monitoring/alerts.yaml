# A Prometheus rule file. docs/how-to/runbook.md has an entry for each alert.
# The rules assume one control plane for each Prometheus, and a --task-queue that contains "pawl".
# They take the maximum of what a shard's starters report, because two may report during a change of leader.
groups:
  - name: pawl-operations
    rules:
      - alert: PawlOperationsStuck
        # The range bridges the backoffs of a run that goes back and forth between Waiting and Retrying.
        expr: max by (pawl_shard, kind, state, error_class) (max_over_time(pawl_operations_stuck[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} {{ $labels.kind }} operations are stuck in {{ $labels.state }} {{ $labels.error_class }}'
          runbook: docs/how-to/runbook.md#pawloperationsstuck

      - alert: PawlManyOperationsFailing
        expr: |
          sum by (error_class) (
            max by (pawl_shard, kind, state, error_class) (pawl_operations_open{state=~"Retrying|Blocked"})
          ) >= 20
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: '{{ $value }} operations are failing with {{ $labels.error_class }}'
          runbook: docs/how-to/runbook.md#pawlmanyoperationsfailing

      - alert: PawlRolloutHalted
        expr: max(pawl_operations_open{error_class="RolloutHalted"}) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} rollouts have halted, and the clusters that failed still run the new version'
          runbook: docs/how-to/runbook.md#pawlrollouthalted

      - alert: PawlHeldTooLong
        expr: max by (kind) (pawl_operations_longest_in_state_seconds{state="Held"}) > 24 * 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'A {{ $labels.kind }} has been held for {{ $value | humanizeDuration }}, with no repairs or upgrades'
          runbook: docs/how-to/runbook.md#pawlheldtoolong

  - name: pawl-processes
    rules:
      - alert: PawlOpenRunsUnread
        # The range remembers a shard whose starters have all gone, so removing one fires this for an hour.
        expr: |
          time() - max by (pawl_shard) (max_over_time(pawl_operations_read_timestamp_seconds[1h])) > 300
          or absent(pawl_operations_read_timestamp_seconds)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No starter leads, or the leader cannot read Temporal. The alerts on operations are blind
          runbook: docs/how-to/runbook.md#pawlopenrunsunread

      - alert: PawlNoWorker
        # The second part finds a shard without workers while others have some.
        expr: |
          absent(sum(temporal_num_pollers{task_queue=~".*pawl.*"}) > 0)
          or (
            max by (task_queue) (max_over_time(temporal_num_pollers{task_queue=~".*pawl.*", task_queue!~".*-waits"}[1h])) > 0
            unless sum by (task_queue) (temporal_num_pollers) > 0
          ) and on () sum(temporal_num_pollers{task_queue=~".*pawl.*"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker is polling Temporal, so no operation moves
          runbook: docs/how-to/runbook.md#pawlnoworker

      - alert: PawlWorkersSaturated
        expr: |
          histogram_quantile(0.95, sum by (task_queue, le) (
            rate(temporal_activity_schedule_to_start_latency_seconds_bucket{task_queue=~".*pawl.*"}[5m])
          )) > 5
          or
          histogram_quantile(0.95, sum by (task_queue, le) (
            rate(temporal_workflow_task_schedule_to_start_latency_seconds_bucket{task_queue=~".*pawl.*"}[5m])
          )) > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Tasks on {{ $labels.task_queue }} wait {{ $value | humanizeDuration }} for a worker'
          runbook: docs/how-to/runbook.md#pawlworkerssaturated

      - alert: PawlWorkflowTasksFailing
        expr: |
          sum by (workflow_type) (
            rate(temporal_workflow_task_execution_failed_total{task_queue=~".*pawl.*"}[10m])
          ) > 0
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: 'Workers cannot run some {{ $labels.workflow_type }} workflows, which take no retry or cancel either'
          runbook: docs/how-to/runbook.md#pawlworkflowtasksfailing

  - name: pawl-watcher-and-certificates
    rules:
      - alert: PawlWatcherSilent
        expr: max by (kyma_name) (pawl_watcher_silent) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The watcher of {{ $labels.kyma_name }} did not report a change, so edits there wait for the sweep'
          runbook: docs/how-to/runbook.md#pawlwatchersilent

      - alert: PawlHeldCertificateExpiring
        expr: min by (object) (pawl_held_certificate_expiry_timestamp_seconds) - time() < 7 * 86400 >= 86400
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.object }} is held, and its certificate expires in {{ $value | humanizeDuration }}'
          runbook: docs/how-to/runbook.md#pawlheldcertificateexpiring

      - alert: PawlHeldCertificateExpiring
        expr: min by (object) (pawl_held_certificate_expiry_timestamp_seconds) - time() < 86400
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.object }} is held, and its certificate has expired or will within a day'
          runbook: docs/how-to/runbook.md#pawlheldcertificateexpiring

      - alert: PawlCertificateNotRenewed
        expr: max by (kyma_name) (lifecycle_mgr_self_signed_cert_not_renew) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The watcher certificate of {{ $labels.kyma_name }} is overdue for renewal'
          runbook: docs/how-to/runbook.md#pawlcertificatenotrenewed

      - alert: PawlGatewayCertificateExpiring
        expr: max(lifecycle_mgr_gateway_secret_server_cert_close_to_expiry) == 1
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: The gateway's certificate nears its expiry, after which no watcher can report
          runbook: docs/how-to/runbook.md#pawlgatewaycertificateexpiring

  - name: pawl-shoots
    rules:
      - alert: PawlShootBackupFailing
        expr: max by (object) (pawl_shoot_backup_ready) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The backups of {{ $labels.object }} are missing, failing or overdue'
          runbook: docs/how-to/runbook.md#pawlshootbackupfailing
