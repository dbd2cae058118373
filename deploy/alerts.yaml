# Prometheus alert rules. Scrape /metrics on each replica, in jobs whose names start "handrail".
groups:
  - name: handrail
    rules:
      - alert: HandrailReplicaDown
        expr: up{job=~"handrail.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read its log."

      - alert: HandrailDependencyDown
        expr: handrail_dependency_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} lacks {{ $labels.dependency }}. Run `handrail doctor`."

      - alert: HandrailServerErrors
        expr: >
          sum by (job) (rate(handrail_http_request_seconds_count{status=~"5.."}[5m]))
          / sum by (job) (rate(handrail_http_request_seconds_count[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.job }} fail."

      - alert: HandrailOutboxStuck
        # Webhooks and messages may wait for hours under back-off, so their lanes are left out.
        expr: max by (job, lane) (handrail_outbox_oldest_seconds{lane=~"events|resume|audit"}) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Messages of the lane {{ $labels.lane }} are stored but not sent. Check RabbitMQ and its alarms or, for audit, the review service."

      - alert: HandrailBrokerBlocked
        expr: max(handrail_broker_blocked) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "RabbitMQ takes no messages. Run `rabbitmq-diagnostics alarms`."

      - alert: HandrailUnreadableBatches
        expr: increase(handrail_gateway_unreadable_batches_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "An executor compresses its events in a way that Handrail cannot read."

      - alert: HandrailStreamLag
        expr: handrail_gateway_stream_lag_seconds > 10
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind the stream."

      - alert: HandrailRecorderLag
        expr: max(handrail_recorder_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Run history is {{ $value | humanizeDuration }} behind. Look for `recorder_paused` in the review service's log."

      - alert: HandrailStreamReset
        expr: increase(handrail_gateway_stream_resets_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The stream was replaced or partly skipped, and clients were told to refetch."

      - alert: HandrailInvalidEvents
        expr: increase(handrail_gateway_invalid_events_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "An executor publishes invalid events. The gateway's log gives the cause."

      - alert: HandrailSlowReadersEvicted
        expr: increase(handrail_gateway_evictions_total[10m]) > 20
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is closing sockets that read too slowly."

      - alert: HandrailReviewWaitsLong
        expr: max(handrail_review_oldest_waiting_seconds) > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: "A review has waited {{ $value | humanizeDuration }}."

      - alert: HandrailStopForgotten
        expr: max(handrail_stops_in_force) > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "Something has been stopped for four hours. See `handrail stops list`."

      - alert: HandrailToolRunnerMissesStops
        expr: handrail_tool_stops_age_seconds > 5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot hear the review service, so no new stop holds there."

      - alert: HandrailConfigRefused
        expr: handrail_config_reload_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} kept its old policies. Its log names the wrong key."

      - alert: HandrailPolicyMistake
        expr: handrail_policy_mistakes > 0
        labels: {severity: warning}
        annotations:
          summary: "A policy misses its tool, so {{ $labels.instance }} leaves calls to people. See policy_gap in its log."

      - alert: HandrailReviewsUnderOlderPolicy
        expr: max(handrail_reviews_outdated) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} reviews wait under an older policy. See `handrail policy apply`."

      - alert: HandrailUnknownCalls
        expr: max(handrail_tool_operations{status="unknown"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} tool calls may or may not have run. An admin must settle them."

      - alert: HandrailToolQueueGrows
        expr: max(handrail_tool_operations{status="queued"}) > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} tool calls are queued. Add tool runners."

      - alert: HandrailMcpServerDown
        expr: handrail_mcp_server_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The MCP server {{ $labels.server }} does not answer {{ $labels.instance }}."

      - alert: HandrailWorkerDown
        expr: handrail_worker_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The tools of {{ $labels.entry }} do not load on {{ $labels.instance }}. Read its log."

      - alert: HandrailWorkersReplaced
        expr: increase(handrail_workers_replaced_total[10m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "A tool of {{ $labels.entry }} keeps crashing or hanging. See worker_replaced in the runner's log."

      - alert: HandrailSlackDisconnected
        expr: handrail_slack_connections == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no connection to Slack, so it takes no presses. Run `handrail doctor`."

      - alert: HandrailDeliveriesFailed
        expr: max(handrail_deliveries_failed) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} webhooks or messages were given up. See /api/review/deliveries."

      - alert: HandrailAuditUnsealed
        expr: max(handrail_audit_unsealed_records) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Audit records are written faster than they are chained."

      - alert: HandrailAuditUnsigned
        expr: handrail_audit_signing == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no HANDRAIL_AUDIT_KEY, so it signs no checkpoints."
