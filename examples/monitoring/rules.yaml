# Every instance reports a database's figures, hence the max.
groups:
  - name: outboxd
    rules:
      - alert: OutboxdInstanceDown
        expr: up{job="outboxd"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} does not answer scrapes."}

      - alert: OutboxdAllInstancesDown
        expr: absent(up{job="outboxd"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No instance answers, so nothing may be delivered."}

      - alert: OutboxdDatabaseUnreachable
        expr: max by (database) (outboxd_database_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No instance can read database {{ $labels.database }}."}

      - alert: OutboxdNoStandby
        expr: max by (database) (outboxd_instances) < 2
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Database {{ $labels.database }} has fewer than two instances."}

      - alert: OutboxdSequencerStalled
        expr: max by (database) (outboxd_sequencer_lag_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Committed messages in {{ $labels.database }} are not reaching the log."}

      - alert: OutboxdRouteNotDelivering
        expr: max by (database, route, state) (outboxd_route_state{state=~"throttled|unserved"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Route {{ $labels.route }} is {{ $labels.state }}."}

      - alert: OutboxdBacklogIsOld
        expr: |
          max by (database, route) (outboxd_route_oldest_age_seconds) > 300
          unless on (database, route) outboxd_route_state{state="paused"} == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Messages on route {{ $labels.route }} have waited over five minutes."}

      - alert: OutboxdAttemptsFail
        expr: |
          sum by (route) (rate(outboxd_attempts_total{outcome!="acknowledged"}[5m]))
          / sum by (route) (rate(outboxd_attempts_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over a tenth of the attempts on route {{ $labels.route }} fail."}

      - alert: OutboxdFeedStopped
        expr: max by (feed) (outboxd_feed_consuming) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No instance consumes feed {{ $labels.feed }}."}

      # One Kafka partition can be stuck while another instance consumes the rest.
      - alert: OutboxdFeedFails
        expr: sum by (feed, side) (rate(outboxd_feed_failures_total[3m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Feed {{ $labels.feed }} keeps failing at its {{ $labels.side }}."}

      - alert: OutboxdDeadLetters
        expr: max by (database, route) (outboxd_route_dead_messages) > 0
        labels: {severity: warning}
        annotations: {summary: "Route {{ $labels.route }} has dead letters."}

      - alert: OutboxdUnroutedMessages
        expr: max by (database) (outboxd_unrouted_messages) > 0
        labels: {severity: warning}
        annotations: {summary: "Database {{ $labels.database }} has messages that no route takes."}

      - alert: OutboxdHalfMessagesUnanswered
        expr: max by (database) (outboxd_half_unanswered_messages) > 0
        labels: {severity: warning}
        annotations: {summary: "Half messages in {{ $labels.database }} need an operator's decision."}

      - alert: OutboxdTransactionInDoubt
        expr: max by (database) (outboxd_transaction_oldest_age_seconds) > 120
        labels: {severity: critical}
        annotations: {summary: "A transaction logged in {{ $labels.database }} has not finished, and may hold locks."}
