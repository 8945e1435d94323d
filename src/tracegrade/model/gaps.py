"""What a trace can fail to record, and how to close each gap. The codes are stable."""

REMEDIES = {
    "content_not_recorded": "Prompts or answers are missing. Turn on content capture in the instrumentation.",
    "missing_spans": "Part of the trace is absent. Include every service's files, and sample by whole traces.",
    "truncated_attribute": (
        "An attribute was cut or dropped. Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_ATTRIBUTE_COUNT_LIMIT."
    ),
    "unfinished": "The trace stops before a final answer. Wrap each request in one span, and flush before exit.",
    "usage_not_recorded": "A model call has no token counts. When streaming, ask the provider to include usage.",
    "unpriced_model": "A model has no known price. Add its input and output rates under prices: in the config file.",
    "partial_cost": "A call's audio, tier, speed or tool fee has no known rate or count. Add it under prices:.",
    "tool_calls_not_recorded": "The trace cannot tell which tools ran. Trace the tools, or turn on content capture.",
    "tool_status_not_recorded": (
        "Tool calls appear only in messages, which do not say if they failed. Give each tool a span (@tracer.tool)."
    ),
    "invalid_tool_arguments": "A tool's arguments are not a JSON object. Use the provider's strict tool mode.",
    "ambiguous_run": "Where this run begins and ends was a guess. Name its span with run_span: in the config file.",
    "ambiguous_answer": (
        "Which text the user got is in doubt, so none is taken. Record it on the request's span (@tracer.agent)."
    ),
    "answer_blocked": "A guardrail stopped the run. Record what the user got on the request's span (@tracer.agent).",
    "answer_differs": "The application's answer is not the model's last reply. The application's is the one graded.",
    "usage_differs": "An agent reports more tokens than its calls, so some are absent. Trace every model client.",
    "unreadable_span": "A span's attributes have an unexpected form. Upgrade its instrumentation, or add a dialect.",
}
