# Prometheus rules. Give the workers of each `name` a job of their own.
groups:
  - name: stream-miner
    rules:
      - alert: StreamMinerAbsent
        expr: absent(stream_miner_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is running
          description: The last line of its log gives the cause.
      - alert: StreamMinerNotReady
        expr: stream_miner_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A worker is not at work
          description: /readyz says why.
      - alert: StreamMinerRestarting
        expr: changes(process_start_time_seconds[30m]) > 3 and on (job, instance) stream_miner_ready
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A worker keeps restarting
          description: Look for an error in its log, or for too low a memory limit.
      - alert: StreamMinerClockBehind
        expr: stream_miner_event_clock_delay_seconds > on (job, instance) group_left 300 + 2 * stream_miner_slide_length_seconds
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Patterns are over five minutes late
          description: With lag, add workers. Without, the feed is silent, or a source has old times.
      - alert: StreamMinerLagGrowing
        expr: stream_miner_lag_records > 10000 and deriv(stream_miner_lag_records[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The workers fall behind
          description: If the partition is held, mining is the limit. Otherwise decoding is.
      - alert: StreamMinerSlidesTooSlow
        expr: rate(stream_miner_slide_seconds_sum[15m]) / rate(stream_miner_slide_seconds_count[15m]) > 0.5 * stream_miner_slide_length_seconds
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Mining takes over half of each slide
          description: Lengthen window.slide, raise thresholds, or use split_by.
      - alert: StreamMinerNoInput
        expr: sum by (job, topic) (rate(stream_miner_points_total[15m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An input topic has no usable points
          description: Check its producers, and stream-miner subscribe --rejected.
      - alert: StreamMinerRejecting
        expr: sum by (job, reason) (rate(stream_miner_rejections_total{reason!~"duplicate|not_a_point"}[15m])) > on (job) group_left 0.05 * sum by (job) (rate(stream_miner_points_total[15m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the input is rejected for one reason
          description: stream-miner subscribe --rejected shows examples.
      - alert: StreamMinerLosingInput
        expr: increase(stream_miner_lost_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: Retention deleted input before it was read
          description: Lengthen the topic's retention, or add workers.
      - alert: StreamMinerIncomplete
        expr: stream_miner_overloaded > 0 or stream_miner_truncated > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A miner leaves patterns out
          description: Raise its thresholds or max_patterns.
