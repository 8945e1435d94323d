# promtool test rules alerts.test.yml
# Each series is steady for three hours. Those of the service "shop" then change, for one more hour.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: quality and cost
    interval: 1m
    input_series:
      # Starts to fail one run in five, having never failed.
      - series: tracegrade_results_total{source="live", suite="s", service="shop", evaluator="a", outcome="pass"}
        values: 0+10x180 1808+8x59
      - series: tracegrade_results_total{source="live", suite="s", service="shop", evaluator="a", outcome="fail"}
        values: _x181 2+2x59
      # Stops measuring altogether. That is no failure.
      - series: tracegrade_results_total{source="live", suite="s", service="shop", evaluator="b", outcome="pass"}
        values: 0+10x180 1800+0x59
      - series: tracegrade_results_total{source="live", suite="s", service="shop", evaluator="b", outcome="skipped"}
        values: _x181 10+10x59
      # Poor, but no worse than before.
      - series: tracegrade_results_total{source="live", suite="s", service="steady", evaluator="a", outcome="pass"}
        values: 0+5x240
      - series: tracegrade_results_total{source="live", suite="s", service="steady", evaluator="a", outcome="fail"}
        values: 0+5x240
      - series: tracegrade_results_total{source="live", suite="s", service="steady", evaluator="a", outcome="error"}
        values: 0+5x240
      # Worse, but over too few runs to tell.
      - series: tracegrade_results_total{source="live", suite="s", service="rare", evaluator="a", outcome="pass"}
        values: 0+0.5x180 90+0x59
      - series: tracegrade_results_total{source="live", suite="s", service="rare", evaluator="a", outcome="fail"}
        values: 0+0x180 0.5+0.5x59
      # A run comes to cost three times as much.
      - series: tracegrade_run_cost_sum{source="live", suite="s", service="shop", release="1"}
        values: 0+1x180 183+3x59
      - series: tracegrade_run_cost_count{source="live", suite="s", service="shop", release="1"}
        values: 0+10x240
      # Three times the runs, at the same cost each.
      - series: tracegrade_run_cost_sum{source="live", suite="s", service="steady", release="1"}
        values: 0+1x180 183+3x59
      - series: tracegrade_run_cost_count{source="live", suite="s", service="steady", release="1"}
        values: 0+10x180 1830+30x59
    alert_rule_test:
      - {eval_time: 3h, alertname: TracegradePassRateFell, exp_alerts: []}
      - {eval_time: 3h, alertname: TracegradeCoverageFell, exp_alerts: []}
      - {eval_time: 3h, alertname: TracegradeCostRose, exp_alerts: []}
      - eval_time: 4h
        alertname: TracegradePassRateFell
        exp_alerts:
          - exp_labels: {severity: warning, suite: s, service: shop, evaluator: a}
            exp_annotations: {summary: a passes over 5 points less often for shop than the day before.}
      - eval_time: 4h
        alertname: TracegradeCoverageFell
        exp_alerts:
          - exp_labels: {severity: warning, suite: s, service: shop, evaluator: b}
            exp_annotations: {summary: b measures over 10 points fewer runs of shop than the day before.}
      - eval_time: 4h
        alertname: TracegradeCostRose
        exp_alerts:
          - exp_labels: {severity: warning, suite: s, service: shop, release: "1"}
            exp_annotations: {summary: A run of shop 1 costs over half as much again as the day before.}

  - name: a canary with a tenth of the runs, beside a release that goes on as before
    interval: 1m
    input_series:
      - series: tracegrade_detections_total{source="live", suite="s", service="shop", release="old", check="loops", outcome="pass"}
        values: 0+19x240
      - series: tracegrade_detections_total{source="live", suite="s", service="shop", release="old", check="loops", outcome="fail"}
        values: 0+1x240
      - series: tracegrade_detections_total{source="live", suite="s", service="shop", release="new", check="loops", outcome="pass"}
        values: _x181 0+1.5x59
      - series: tracegrade_detections_total{source="live", suite="s", service="shop", release="new", check="loops", outcome="fail"}
        values: _x181 0+0.5x59
      - series: tracegrade_run_cost_sum{source="live", suite="s", service="shop", release="old"}
        values: 0+2x240
      - series: tracegrade_run_cost_count{source="live", suite="s", service="shop", release="old"}
        values: 0+20x240
      - series: tracegrade_run_cost_sum{source="live", suite="s", service="shop", release="new"}
        values: _x181 0+0.4x59
      - series: tracegrade_run_cost_count{source="live", suite="s", service="shop", release="new"}
        values: _x181 0+2x59
      - series: tracegrade_tokens_total{source="live", suite="s", service="shop", release="old", type="input"}
        values: 0+20000x240
      - series: tracegrade_tokens_total{source="live", suite="s", service="shop", release="old", type="cache_read"}
        values: 0+15000x240
      - series: tracegrade_tokens_total{source="live", suite="s", service="shop", release="new", type="input"}
        values: _x181 0+2000x59
      - series: tracegrade_feedback_total{source="live", suite="s", service="shop", release="old", name="thumbs", rating="good"}
        values: 0+16x240
      - series: tracegrade_feedback_total{source="live", suite="s", service="shop", release="old", name="thumbs", rating="bad"}
        values: 0+4x240
      - series: tracegrade_feedback_total{source="live", suite="s", service="shop", release="new", name="thumbs", rating="good"}
        values: _x181 0+1x59
      - series: tracegrade_feedback_total{source="live", suite="s", service="shop", release="new", name="thumbs", rating="bad"}
        values: _x181 0+1x59
      # Counted as passes, until late spans show one in five to have failed.
      - series: tracegrade_results_total{source="live", suite="s", service="shop", release="old", evaluator="a", outcome="pass"}
        values: 0+10x240
      - series: tracegrade_results_corrected_total{source="live", suite="s", service="shop", release="old", evaluator="a", was="pass", outcome="fail"}
        values: _x181 0+2x59
      # The other way round: counted as failures, which are all withdrawn.
      - series: tracegrade_results_total{source="live", suite="s", service="shop", release="old", evaluator="b", outcome="pass"}
        values: 0+10x240
      - series: tracegrade_results_total{source="live", suite="s", service="shop", release="old", evaluator="b", outcome="fail"}
        values: _x181 0+2x59
      - series: tracegrade_results_corrected_total{source="live", suite="s", service="shop", release="old", evaluator="b", was="fail", outcome="pass"}
        values: _x181 0+2x59
    alert_rule_test:
      - {eval_time: 3h, alertname: TracegradeProblemRose, exp_alerts: []}
      - eval_time: 4h
        alertname: TracegradeProblemRose
        exp_alerts:
          - exp_labels: {severity: warning, suite: s, service: shop, release: new, check: loops}
            exp_annotations: {summary: loops finds over 5 points more problems in shop new than the day before.}
      - {eval_time: 3h, alertname: TracegradeCostRose, exp_alerts: []}
      - eval_time: 4h
        alertname: TracegradeCostRose
        exp_alerts:
          - exp_labels: {severity: warning, suite: s, service: shop, release: new}
            exp_annotations: {summary: A run of shop new costs over half as much again as the day before.}
      - {eval_time: 3h, alertname: TracegradeCacheShareFell, exp_alerts: []}
      - eval_time: 4h
        alertname: TracegradeCacheShareFell
        exp_alerts:
          - exp_labels: {severity: warning, suite: s, service: shop, release: new}
            exp_annotations: {summary: shop new reads over 20 points less of its input from cache than the day before.}
      - {eval_time: 3h, alertname: TracegradeFeedbackFell, exp_alerts: []}
      - eval_time: 4h
        alertname: TracegradeFeedbackFell
        exp_alerts:
          - exp_labels: {severity: warning, suite: s, service: shop, release: new, name: thumbs}
            exp_annotations: {summary: thumbs is bad over 10 points more often for shop new than the day before.}
      - {eval_time: 3h, alertname: TracegradePassRateFell, exp_alerts: []}
      - eval_time: 4h
        alertname: TracegradePassRateFell
        exp_alerts:
          - exp_labels: {severity: warning, suite: s, service: shop, evaluator: a}
            exp_annotations: {summary: a passes over 5 points less often for shop than the day before.}

  - name: the server
    interval: 1m
    input_series:
      - {series: 'tracegrade_server_grading_lag_seconds{instance="stuck"}', values: 0+60x20}
      - {series: 'tracegrade_server_grading_lag_seconds{instance="idle"}', values: 0+0x20}
      - {series: 'up{job="tracegrade", instance="idle"}', values: 1+0x20}
      - {series: 'up{job="tracegrade", instance="dead"}', values: 1+0x5 0+0x14}
      - {series: 'tracegrade_server_refused_total{instance="full", reason="storage"}', values: 0+3x20}
      - {series: 'tracegrade_server_refused_total{instance="idle", reason="invalid"}', values: 0 1+0x19}
    alert_rule_test:
      - {eval_time: 8m, alertname: TracegradeGradingStalled, exp_alerts: []}
      - eval_time: 15m
        alertname: TracegradeGradingStalled
        exp_alerts:
          - exp_labels: {severity: critical, instance: stuck}
            exp_annotations: {summary: "stuck is down, or over five minutes behind with grading."}
          - exp_labels: {severity: critical, instance: dead}
            exp_annotations: {summary: "dead is down, or over five minutes behind with grading."}
      - eval_time: 15m
        alertname: TracegradeRefusingData
        exp_alerts:
          - exp_labels: {severity: critical, instance: full, reason: storage}
            exp_annotations: {summary: "full keeps refusing requests: storage."}
