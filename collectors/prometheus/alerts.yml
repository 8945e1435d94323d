# For live traffic: the last hour against the day before it. A CI run has its exit code instead.
groups:
  - name: tracegrade
    rules:
      - record: outcome:tracegrade_results:increase1h
        expr: sum by (suite, service, evaluator, outcome) (increase(tracegrade_results_total{source="live"}[1h]))
      - record: outcome:tracegrade_results:increase_day_before
        expr: sum by (suite, service, evaluator, outcome) (increase(tracegrade_results_total{source="live"}[1d] offset 1h))

      # Written with failures, because an evaluator that has never passed has no series of passes.
      - alert: TracegradePassRateFell
        expr: |
          (
            sum without (outcome) (outcome:tracegrade_results:increase1h{outcome="fail"})
            / (sum without (outcome) (outcome:tracegrade_results:increase1h{outcome=~"pass|fail"}) >= 50)
          ) - (
            (
              sum without (outcome) (outcome:tracegrade_results:increase_day_before{outcome="fail"})
              or 0 * sum without (outcome) (outcome:tracegrade_results:increase_day_before)
            )
            / (sum without (outcome) (outcome:tracegrade_results:increase_day_before{outcome=~"pass|fail"}) >= 50)
          ) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.evaluator }} passes over 5 points less often for {{ $labels.service }} than the day before."

      - alert: TracegradeCoverageFell
        expr: |
          (
            sum without (outcome) (outcome:tracegrade_results:increase1h{outcome=~"skipped|error"})
            / (sum without (outcome) (outcome:tracegrade_results:increase1h) >= 50)
          ) - (
            (
              sum without (outcome) (outcome:tracegrade_results:increase_day_before{outcome=~"skipped|error"})
              or 0 * sum without (outcome) (outcome:tracegrade_results:increase_day_before)
            )
            / (sum without (outcome) (outcome:tracegrade_results:increase_day_before) >= 50)
          ) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.evaluator }} measures over 10 points fewer runs of {{ $labels.service }} than the day before."

      - alert: TracegradeCostRose
        expr: |
          (
            sum by (suite, service) (increase(tracegrade_run_cost_sum{source="live"}[1h]))
            / (sum by (suite, service) (increase(tracegrade_run_cost_count{source="live"}[1h])) >= 50)
          ) > 1.5 * (
            sum by (suite, service) (increase(tracegrade_run_cost_sum{source="live"}[1d] offset 1h))
            / (sum by (suite, service) (increase(tracegrade_run_cost_count{source="live"}[1d] offset 1h)) >= 50)
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A run of {{ $labels.service }} costs over half as much again as the day before."

      - alert: TracegradeGradingStalled
        expr: |
          max by (instance) (tracegrade_server_grading_lag_seconds) > 300
          or max by (instance) (up{job="tracegrade"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down, or over five minutes behind with grading."

      - alert: TracegradeRefusingData
        expr: sum by (instance, reason) (increase(tracegrade_server_refused_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing requests: {{ $labels.reason }}."
