# Prometheus rules. Every indexer reports the same gauges, hence `max` and `min`.
groups:
  - name: knockon
    rules:
      - alert: KnockonDown
        expr: absent(knockon_watcher_deltas_total) or absent(knockon_indexer_deltas_total)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No watcher or no indexer reports.
          description: Either no operator is being woken, or Prometheus cannot scrape Knockon.
      - alert: KnockonNotReady
        expr: knockon_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A Knockon process lacks something that it needs.
          description: "{{ $labels.instance }} is not ready. Its /readyz and its log say what it waits for."
      - alert: KnockonStalled
        expr: max by (namespace) (knockon_indexer_current) == 0
        for: 10s
        labels: {severity: critical}
        annotations:
          summary: No change reaches any operator.
          description: No indexer hears from a watcher. The status of each OperatorInputs has the cause.
      # These two have lasted 10 s by the time that they are reported.
      - alert: KnockonOperatorStalled
        expr: min by (namespace, operator, reason) (knockon_indexer_trouble{reason=~"Stale|NoReplica"}) > 0
        labels: {severity: critical}
        annotations:
          summary: Changes are not reaching an operator.
          description: "{{ $labels.operator }} is in trouble: {{ $labels.reason }}. The status of its OperatorInputs has the cause."
      - alert: KnockonOperatorBlocked
        expr: min by (namespace, operator, reason) (knockon_indexer_trouble{reason=~"Invalid|Forbidden|Failing|Syncing"}) > 0
        for: 10s
        labels: {severity: critical}
        annotations:
          summary: No run of an operator can start.
          description: "The inputs of {{ $labels.operator }} are not synced: {{ $labels.reason }}. The status of its OperatorInputs has the cause."
      - alert: KnockonOperatorBehind
        expr: min by (namespace, operator, reason) (knockon_indexer_trouble{reason=~"OtherRevision|Backlog"}) > 0
        labels: {severity: info}
        annotations:
          summary: Some changes wait for an operator.
          description: "{{ $labels.operator }} is in trouble: {{ $labels.reason }}. A rollout does this for a while."
      - alert: KnockonBacklog
        expr: min by (namespace, operator, reason) (knockon_indexer_trouble{reason=~"OtherRevision|Backlog"}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Due primaries are not being run.
          description: "{{ $labels.operator }} is in trouble: {{ $labels.reason }}. Its rollout is stuck, or its reconcilers are too few or too slow."
      - alert: KnockonPrimariesFailing
        expr: min by (namespace, operator, reason) (knockon_indexer_trouble{reason=~"RunsFailing|Conflicts|Restless|SlowCleanup"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Primaries do not settle.
          description: "{{ $value }} primaries of {{ $labels.operator }} are in trouble: {{ $labels.reason }}. `knockon status` names them."
      - alert: KnockonFight
        expr: max by (namespace, operators, type, object) (knockon_indexer_fight) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Operators keep overwriting each other.
          description: "{{ $labels.operators }} take turns at writing {{ $labels.type }} {{ $labels.object }}."
      # What is paused has no backlog and no failures, so only this keeps a pause from being forgotten.
      - alert: KnockonLongPause
        expr: max by (namespace, operator) (knockon_indexer_operator_paused + knockon_indexer_paused_primaries) > 0
        for: 24h
        labels: {severity: info}
        annotations:
          summary: Something has been paused for a day.
          description: "{{ $labels.operator }}, or some of its primaries, are paused. `knockon status` says by whom, and why."
      - alert: KnockonHistoryLost
        expr: sum by (namespace) (increase(knockon_indexer_history_dropped_total[10m])) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Runs keep missing from history.
          description: NATS does not take them. The runs themselves are not affected, and the indexers' logs have the cause.
      - alert: KnockonDeltasLate
        expr: histogram_quantile(0.99, sum by (namespace, le) (rate(knockon_indexer_delta_lag_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Changes reach the index late.
          description: "Some changes take {{ $value | humanizeDuration }}. NATS or an indexer is overloaded, or the nodes' clocks differ."
      - alert: KnockonStateDamaged
        expr: sum by (namespace) (increase(knockon_watcher_repairs_total[1h])) > 3
        labels: {severity: warning}
        annotations:
          summary: NATS keeps losing messages.
          description: The STATE stream has been repaired several times within an hour. Check the storage of NATS.
