# Example alert rules for Prometheus. docs/monitoring.md describes the metrics.
# Every gateway reports the same figures from the store, so rules take their maximum.
groups:
  - name: sluice
    rules:
      - alert: SluiceGatewayDown
        expr: up{job="sluice"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Gateway {{ $labels.instance }} cannot be scraped."
          description: "It is down, or it cannot reach the store to check the scraper's key."

      - alert: SluiceStoreDown
        expr: sluice_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Gateway {{ $labels.instance }} cannot reach the store."
          description: "It refuses new messages, and delivers none."

      - alert: SluiceStoreSlow
        expr: histogram_quantile(0.99, rate(sluice_store_round_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The store answers {{ $labels.instance }} slowly."
          description: "Check its disk, its memory and the network to it."

      - alert: SluiceTargetDown
        expr: max by (queue, target) (sluice_target_state{state=~"down|gone"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Target {{ $labels.target }} of queue {{ $labels.queue }} takes no messages."
          description: "Its messages wait. `gateway inspect` on the queue says why."

      - alert: SluiceTargetMisconfigured
        expr: max by (queue, target) (sluice_target_state{state="misconfigured"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "Target {{ $labels.target }} of queue {{ $labels.queue }} is misconfigured."
          description: "Its messages wait until someone acts. `gateway inspect` on the queue says what to do."

      - alert: SluiceConnectionDown
        expr: max by (connection, state) (sluice_connection_state{state=~"down|misconfigured"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A connection to n8n is {{ $labels.state }}."
          description: "The runs that it follows keep their slots. `gateway connection list` says why."

      - alert: SluiceQueueStuck
        expr: |
          max by (queue) (sluice_queue_oldest_ready_age_seconds) > 900
          unless max by (queue) (sluice_queue_paused{queue!=""}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The next message of queue {{ $labels.queue }} has waited over 15 minutes."
          description: "`gateway inspect` on the queue says why."

      - alert: SluiceLimitSaturated
        expr: max by (limit) (sluice_limit_waiting_queues) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Queues have been waiting for limit {{ $labels.limit }} for an hour."
          description: "`gateway limit show` says which queues and groups are using it."

      - alert: SluiceManyWaitingCallers
        expr: sluice_waiting_callers > 4500
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Over 4,500 callers wait for results on {{ $labels.instance }}."
          description: "At 5,000, the next ones get 503. Add a gateway, or shorten their waitMs."

      - alert: SluiceQueueLeftPaused
        expr: |
          max by (queue) (sluice_queue_paused{queue!=""}) > 0
          and max by (queue) (sluice_queue_messages{state="ready"}) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} has been paused for 6 hours, with messages waiting."
          description: "`gateway resume` starts it again."

      - alert: SluiceQueueNearlyFull
        expr: |
          max by (queue) (sum without (state) (sluice_queue_messages{state!="dead", queue!=""}))
          / max by (queue) (sluice_queue_max_depth > 0) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} is above 90% of its maxDepth."
          description: "At the limit, publishers get 429."

      - alert: SluiceAttemptsFailing
        expr: |
          max by (queue) (rate(sluice_queue_failed_total[10m]))
          / max by (queue) (rate(sluice_queue_delivered_total[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a quarter of the attempts in queue {{ $labels.queue }} fail."
          description: "`gateway inspect` on a delayed message shows the receiver's answers."

      - alert: SluiceDeadMessages
        expr: max by (queue) (sluice_queue_messages{state="dead"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} holds dead messages."
          description: "Fix the cause, and then run `gateway replay --all` on the queue."
