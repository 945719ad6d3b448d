# Prometheus rules. Every indexer reports the same gauges, hence `max` and `min`.
groups:
  - name: knockon
    rules:
      - alert: KnockonDown
        expr: absent(knockon_watcher_deltas_total) or absent(knockon_indexer_deltas_total)
        for: 5m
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
      - alert: KnockonOperatorBlocked
        expr: max by (namespace, operator) (knockon_indexer_operator_ready) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No run of an operator can start.
          description: "The inputs of {{ $labels.operator }} are not synced. See the status of its OperatorInputs."
      - alert: KnockonBacklog
        expr: min by (namespace, operator) (knockon_indexer_oldest_due_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Due primaries are not being run.
          description: "A primary of {{ $labels.operator }} has waited {{ $value | humanizeDuration }}. Its reconcilers are down or too few."
      - alert: KnockonPrimariesFailing
        expr: max by (namespace, operator) (knockon_indexer_failing_primaries) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Runs keep failing.
          description: "{{ $labels.operator }} has {{ $value }} failing primaries. `knockon status` shows their errors."
      - alert: KnockonFight
        expr: max by (namespace, operators, type, object) (knockon_indexer_fight) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Operators keep overwriting each other.
          description: "{{ $labels.operators }} take turns at writing {{ $labels.type }} {{ $labels.object }}."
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
