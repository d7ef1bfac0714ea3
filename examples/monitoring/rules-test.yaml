# Each alert is silent first, and then fires.
rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="outboxd", instance="a"}', values: 1x4 0x20}
    alert_rule_test:
      - {alertname: OutboxdInstanceDown, eval_time: 6m}
      - alertname: OutboxdInstanceDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: outboxd, instance: a, severity: warning}
            exp_annotations: {summary: "a does not answer scrapes."}

  - interval: 1m
    input_series:
      - {series: 'up{job="outboxd", instance="a"}', values: 1x4 0x20}
      - {series: 'up{job="outboxd", instance="b"}', values: 1x9 0x20}
    alert_rule_test:
      - {alertname: OutboxdAllInstancesDown, eval_time: 9m}
      - alertname: OutboxdAllInstancesDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No instance answers, so nothing may be delivered."}

  - interval: 1m
    input_series:
      - {series: 'outboxd_database_up{database="shop", instance="a"}', values: 0x20}
      - {series: 'outboxd_database_up{database="shop", instance="b"}', values: 1x4 0x20}
    alert_rule_test:
      - {alertname: OutboxdDatabaseUnreachable, eval_time: 4m}
      - alertname: OutboxdDatabaseUnreachable
        eval_time: 7m
        exp_alerts:
          - exp_labels: {database: shop, severity: critical}
            exp_annotations: {summary: "No instance can read database shop."}

  - interval: 1m
    input_series:
      - {series: 'outboxd_instances{database="shop"}', values: 2x4 1x30}
    alert_rule_test:
      - {alertname: OutboxdNoStandby, eval_time: 15m}
      - alertname: OutboxdNoStandby
        eval_time: 21m
        exp_alerts:
          - exp_labels: {database: shop, severity: warning}
            exp_annotations: {summary: "Database shop has fewer than two instances."}

  - interval: 1m
    input_series:
      - {series: 'outboxd_sequencer_lag_seconds{database="shop"}', values: 0x4 60+60x20}
    alert_rule_test:
      - {alertname: OutboxdSequencerStalled, eval_time: 6m}
      - alertname: OutboxdSequencerStalled
        eval_time: 9m
        exp_alerts:
          - exp_labels: {database: shop, severity: critical}
            exp_annotations: {summary: "Committed messages in shop are not reaching the log."}

  - interval: 1m
    input_series:
      - {series: 'outboxd_route_state{database="shop", route="sms", state="running"}', values: 1x9 0x20}
      - {series: 'outboxd_route_state{database="shop", route="sms", state="throttled"}', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: OutboxdRouteNotDelivering, eval_time: 12m}
      - alertname: OutboxdRouteNotDelivering
        eval_time: 16m
        exp_alerts:
          - exp_labels: {database: shop, route: sms, state: throttled, severity: critical}
            exp_annotations: {summary: "Route sms is throttled."}

  - interval: 1m
    input_series:
      - {series: 'outboxd_route_oldest_age_seconds{database="shop", route="sms"}', values: 0+60x30}
      - {series: 'outboxd_route_state{database="shop", route="sms", state="paused"}', values: 1x14 0x20}
    alert_rule_test:
      - {alertname: OutboxdBacklogIsOld, eval_time: 14m}
      - alertname: OutboxdBacklogIsOld
        eval_time: 18m
        exp_alerts:
          - exp_labels: {database: shop, route: sms, severity: warning}
            exp_annotations: {summary: "Messages on route sms have waited over five minutes."}

  - interval: 1m
    input_series:
      - {series: 'outboxd_attempts_total{route="sms", outcome="acknowledged"}', values: 0+100x50}
      - {series: 'outboxd_attempts_total{route="sms", outcome="rejected"}', values: 0+1x19 20+50x30}
    alert_rule_test:
      - {alertname: OutboxdAttemptsFail, eval_time: 20m}
      - alertname: OutboxdAttemptsFail
        eval_time: 36m
        exp_alerts:
          - exp_labels: {route: sms, severity: warning}
            exp_annotations: {summary: "Over a tenth of the attempts on route sms fail."}

  - interval: 1m
    input_series:
      - {series: 'outboxd_route_dead_messages{database="shop", route="sms"}', values: 0x4 3x5}
    alert_rule_test:
      - {alertname: OutboxdDeadLetters, eval_time: 4m}
      - alertname: OutboxdDeadLetters
        eval_time: 5m
        exp_alerts:
          - exp_labels: {database: shop, route: sms, severity: warning}
            exp_annotations: {summary: "Route sms has dead letters."}

  - interval: 1m
    input_series:
      - {series: 'outboxd_unrouted_messages{database="shop"}', values: 0x4 3x5}
    alert_rule_test:
      - {alertname: OutboxdUnroutedMessages, eval_time: 4m}
      - alertname: OutboxdUnroutedMessages
        eval_time: 5m
        exp_alerts:
          - exp_labels: {database: shop, severity: warning}
            exp_annotations: {summary: "Database shop has messages that no route takes."}

  - interval: 1m
    input_series:
      - {series: 'outboxd_half_unanswered_messages{database="shop"}', values: 0x4 3x5}
    alert_rule_test:
      - {alertname: OutboxdHalfMessagesUnanswered, eval_time: 4m}
      - alertname: OutboxdHalfMessagesUnanswered
        eval_time: 5m
        exp_alerts:
          - exp_labels: {database: shop, severity: warning}
            exp_annotations: {summary: "Half messages in shop need an operator's decision."}

  - interval: 1m
    input_series:
      - {series: 'outboxd_transaction_oldest_age_seconds{database="shop"}', values: 0+60x9}
    alert_rule_test:
      - {alertname: OutboxdTransactionInDoubt, eval_time: 2m}
      - alertname: OutboxdTransactionInDoubt
        eval_time: 3m
        exp_alerts:
          - exp_labels: {database: shop, severity: critical}
            exp_annotations: {summary: "A transaction logged in shop has not finished, and may hold locks."}

  - interval: 1m
    input_series:
      - {series: 'outboxd_feed_consuming{feed="in", instance="a"}', values: 0x20}
      - {series: 'outboxd_feed_consuming{feed="in", instance="b"}', values: 1x4 0x20}
    alert_rule_test:
      - {alertname: OutboxdFeedStopped, eval_time: 6m}
      - alertname: OutboxdFeedStopped
        eval_time: 8m
        exp_alerts:
          - exp_labels: {feed: in, severity: critical}
            exp_annotations: {summary: "No instance consumes feed in."}

  - interval: 1m
    input_series:
      - {series: 'outboxd_feed_failures_total{feed="in", side="database"}', values: 0 3x9 3+30x20}
    alert_rule_test:
      - {alertname: OutboxdFeedFails, eval_time: 7m}
      - alertname: OutboxdFeedFails
        eval_time: 20m
        exp_alerts:
          - exp_labels: {feed: in, side: database, severity: warning}
            exp_annotations: {summary: "Feed in keeps failing at its database."}
