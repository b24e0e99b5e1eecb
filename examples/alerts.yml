# Prometheus alert rules for `pg_upkeep status --format=prometheus`.
# docs/status.md says how to collect the metrics, and docs/wraparound.md what to do.
groups:
  - name: pg_upkeep
    rules:
      - alert: PostgresRefusesWrites
        expr: pg_upkeep_limit_used_ratio >= 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has reached its {{ $labels.resource }} limit"
          description: Run `pg_upkeep rescue`.

      - alert: PostgresWraparoundImminent
        expr: >
          pg_upkeep_limit_used_ratio > 0.85
          or (pg_upkeep_limit_time_left_seconds < 12 * 3600 and pg_upkeep_limit_used_ratio > 0.25)
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is close to its {{ $labels.resource }} limit"
          description: Run `pg_upkeep status`, then `pg_upkeep rescue`.

      - alert: PostgresWraparoundApproaching
        expr: pg_upkeep_limit_used_ratio > 0.5
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has used {{ $value | humanizePercentage }} of its {{ $labels.resource }} limit"
          description: Autovacuum is not keeping up, or is held back. Run `pg_upkeep status`.

      - alert: PostgresHorizonHeld
        expr: pg_upkeep_holder_xid_age > 50e6
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "A {{ $labels.kind }} holds back VACUUM on {{ $labels.instance }}"
          description: "`pg_upkeep status` names it, with the command that removes it."

      - alert: PostgresUpkeepFinding
        # The findings left out have rules of their own.
        expr: pg_upkeep_finding{code!~"writes_refused|xid_age|multixact_age|members|time_left|replay_stopped|scheduler_failing"}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} reports {{ $labels.code }}"
          description: Run `pg_upkeep status`.

      - alert: PostgresStandbyStopped
        expr: pg_upkeep_finding{code="replay_stopped"}
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "The standby {{ $labels.instance }} gets no new WAL"
          description: "`pg_upkeep status` says whether it is cut off or has diverged."

      # This needs `status --cluster`. A node's own findings have the rules above.
      - alert: PostgresClusterFinding
        expr: pg_upkeep_cluster_finding{code!="node_unhealthy"}
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} reports {{ $labels.code }} for {{ $labels.node }}"
          description: Run `pg_upkeep status --cluster`.

      - alert: PostgresSchedulerBacklog
        expr: pg_upkeep_scheduler_longest_wait_seconds > 24 * 3600
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "A table on {{ $labels.instance }} has waited a day for pg_upkeep's scheduler"
          description: The view `upkeep.scheduler_queue` shows which, and why.

      - alert: PostgresSchedulerFailing
        expr: pg_upkeep_scheduler_tables_failing > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "pg_upkeep's scheduler keeps failing at a table on {{ $labels.instance }}"
          description: "`pg_upkeep status` names the table and the error."

      # A slow pace is what max_slowdown asks for. It is a problem only if tables wait meanwhile.
      # The counters tell of jobs that have ended, and the gauge of those that are running.
      - alert: PostgresSchedulerSlow
        expr: >
          pg_upkeep_scheduler_longest_wait_seconds > 3 * 3600
          and (avg_over_time(pg_upkeep_scheduler_pace_ratio[1h]) <= 0.1
            or sum without (source) (rate(pg_upkeep_work_paused_seconds_total{source="job"}[6h])
              / rate(pg_upkeep_work_seconds_total{source="job"}[6h])) >= 0.9)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Tables on {{ $labels.instance }} wait for hours, while the scheduler's jobs mostly pause"
          description: Raise `pg_upkeep.max_slowdown` or `pg_upkeep.max_wal_rate`, or set quiet hours.

      - alert: PostgresEarlyPassesHeldBack
        expr: pg_upkeep_early_passes_state{state="held back"}
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: "Early passes are held back on {{ $labels.instance }}"
          description: "`pg_upkeep status` says why. If that is to stay, set `pg_upkeep.early_vacuum = off`."

      - alert: PostgresEarlyPassesFailing
        expr: increase(pg_upkeep_early_passes_failures_total[1h]) > 3
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Early passes keep failing on {{ $labels.instance }}"
          description: The server's log has the error.

      # A failed check prints nothing, and silence must not pass for health. Prometheus
      # knows a server only by its past samples, so this lasts until they are 30 days old,
      # or have been deleted. Silence it for a server that you retire.
      - alert: PostgresUpkeepSilent
        expr: >
          absent(pg_upkeep_healthy)
          or (count_over_time(pg_upkeep_healthy[30d]) unless pg_upkeep_healthy)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "`pg_upkeep status` has stopped reporting {{ $labels.instance }}"

      # If the job that writes the file stops, node_exporter goes on serving the last report.
      - alert: PostgresUpkeepStale
        expr: time() - pg_upkeep_report_timestamp_seconds > 15 * 60
        labels:
          severity: warning
        annotations:
          summary: "The report of `pg_upkeep status` on {{ $labels.instance }} is out of date"
