schema: multivon.policy/v1
min_cases: 50
checks:
  - {evaluator: not_empty}
  - {evaluator: no_tool_errors, min_pass_rate: 0.95}
  - {evaluator: tool_call_accuracy, min_pass_rate: 0.95}
  - {evaluator: max_cost}
  - {evaluator: refunds_are_capped, critical: true}
