# For live traffic: the last hour against the day before it. A CI run has its exit code instead.
groups:
  - name: tracegrade
    rules:
      # A correction adds to the new outcome, and takes from the one that it was.
      - record: outcome:tracegrade_results:increase1h
        expr: |
          sum by (suite, service, evaluator, outcome) (
            increase({__name__=~"tracegrade_results(_corrected)?_total", source="live"}[1h])
            or label_replace(
              -sum without (outcome) (increase(tracegrade_results_corrected_total{source="live"}[1h])),
              "outcome", "$1", "was", "(.*)"
            )
          )
      - record: outcome:tracegrade_results:increase_day_before
        expr: |
          sum by (suite, service, evaluator, outcome) (
            increase({__name__=~"tracegrade_results(_corrected)?_total", source="live"}[1d] offset 1h)
            or label_replace(
              -sum without (outcome) (increase(tracegrade_results_corrected_total{source="live"}[1d] offset 1h)),
              "outcome", "$1", "was", "(.*)"
            )
          )
      - record: outcome:tracegrade_detections:increase1h
        expr: |
          sum by (suite, service, release, check, outcome) (
            increase({__name__=~"tracegrade_detections(_corrected)?_total", source="live"}[1h])
            or label_replace(
              -sum without (outcome) (increase(tracegrade_detections_corrected_total{source="live"}[1h])),
              "outcome", "$1", "was", "(.*)"
            )
          )
      - record: outcome:tracegrade_detections:increase_day_before
        expr: |
          sum by (suite, service, check, outcome) (
            increase({__name__=~"tracegrade_detections(_corrected)?_total", source="live"}[1d] offset 1h)
            or label_replace(
              -sum without (outcome) (increase(tracegrade_detections_corrected_total{source="live"}[1d] offset 1h)),
              "outcome", "$1", "was", "(.*)"
            )
          )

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

      # The next four hold each release against the whole service's day before, so that a canary is not drowned out.
      - alert: TracegradeProblemRose
        expr: |
          (
            sum without (outcome) (outcome:tracegrade_detections:increase1h{outcome="fail"})
            / (sum without (outcome) (outcome:tracegrade_detections:increase1h{outcome=~"pass|fail"}) >= 50)
          ) - ignoring (release) group_left () (
            (
              sum without (outcome) (outcome:tracegrade_detections:increase_day_before{outcome="fail"})
              or 0 * sum without (outcome) (outcome:tracegrade_detections:increase_day_before)
            )
            / (sum without (outcome) (outcome:tracegrade_detections:increase_day_before{outcome=~"pass|fail"}) >= 50)
          ) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.check }} finds over 5 points more problems in {{ $labels.service }} {{ $labels.release }} than the day before."

      - alert: TracegradeCostRose
        expr: |
          (
            sum by (suite, service, release) (increase(tracegrade_run_cost_sum{source="live"}[1h]))
            / (sum by (suite, service, release) (increase(tracegrade_run_cost_count{source="live"}[1h])) >= 50)
          ) > ignoring (release) group_left () 1.5 * (
            sum by (suite, service) (increase(tracegrade_run_cost_sum{source="live"}[1d] offset 1h))
            / (sum by (suite, service) (increase(tracegrade_run_cost_count{source="live"}[1d] offset 1h)) >= 50)
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A run of {{ $labels.service }} {{ $labels.release }} costs over half as much again as the day before."

      # Many instrumentations leave a count of no cache reads out, so its absence counts where there were reads before.
      - alert: TracegradeCacheShareFell
        expr: |
          (
            (
              sum by (suite, service, release) (increase(tracegrade_tokens_total{source="live", type="cache_read"}[1h]))
              or 0 * sum by (suite, service, release) (increase(tracegrade_tokens_total{source="live", type="input"}[1h]))
            )
            / (sum by (suite, service, release) (increase(tracegrade_tokens_total{source="live", type="input"}[1h])) >= 50000)
          ) - ignoring (release) group_left () (
            sum by (suite, service) (increase(tracegrade_tokens_total{source="live", type="cache_read"}[1d] offset 1h))
            / (sum by (suite, service) (increase(tracegrade_tokens_total{source="live", type="input"}[1d] offset 1h)) >= 50000)
          ) < -0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} {{ $labels.release }} reads over 20 points less of its input from cache than the day before."

      - alert: TracegradeFeedbackFell
        expr: |
          (
            sum by (suite, service, release, name) (increase(tracegrade_feedback_total{source="live", rating="bad"}[1h]))
            / (sum by (suite, service, release, name) (increase(tracegrade_feedback_total{source="live", rating=~"good|bad"}[1h])) >= 50)
          ) - ignoring (release) group_left () (
            (
              sum by (suite, service, name) (increase(tracegrade_feedback_total{source="live", rating="bad"}[1d] offset 1h))
              or 0 * sum by (suite, service, name) (increase(tracegrade_feedback_total{source="live"}[1d] offset 1h))
            )
            / (sum by (suite, service, name) (increase(tracegrade_feedback_total{source="live", rating=~"good|bad"}[1d] offset 1h)) >= 50)
          ) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} is bad over 10 points more often for {{ $labels.service }} {{ $labels.release }} than the day before."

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
