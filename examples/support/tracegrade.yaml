name: shop-support
cases: golden.jsonl
evaluators:
  - not_empty
  - no_tool_errors
  - tool_call_accuracy: {require_order: true}
  - max_cost: {max_usd: 0.001}
  - python: refund_checks.py:refunds_are_capped
tags: [service.version]
policy: policy.yaml
