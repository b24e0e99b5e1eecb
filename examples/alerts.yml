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
        expr: pg_upkeep_finding{code=~"negative_age|holders_unknown|members_unknown|dead_rows|counters_missing|replay_lag"}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} reports {{ $labels.code }}"
          description: Run `pg_upkeep status`.

      # A failed check prints nothing, and silence must not pass for health.
      - alert: PostgresUpkeepSilent
        expr: absent(pg_upkeep_healthy) or (pg_upkeep_healthy offset 1h unless pg_upkeep_healthy)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "`pg_upkeep status` has stopped reporting"
