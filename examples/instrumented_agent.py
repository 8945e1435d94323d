"""An instrumented support agent, evaluated live. It needs no key: a few rules stand in for the model.

python examples/instrumented_agent.py traces.jsonl
tracegrade runs traces.jsonl
"""

import re
import sys

from tracegrade import Contains, EvalCase, EvalSuite, MaxCost, NoToolErrors, OTelTracer, ToolCallAccuracy

ORDERS = {7: "ships today", 12: "was delivered on Monday"}

# Without a file to write, the spans stay in this process and the suite still sees them.
tracer = OTelTracer.setup("shop", file=sys.argv[1], capture_content=True) if sys.argv[1:] else OTelTracer()


@tracer.tool
def find_order(order_id: int) -> dict[str, str]:
    return {"status": ORDERS[order_id]}


@tracer.retrieval("help-pages")
def search_help(query: str) -> list[str]:
    return ["Returns are free within 30 days."]


def ask_model(question: str, facts: str) -> str:
    with tracer.model_call("gpt-4o-mini", provider="openai", input=question) as call:
        answer = f"Thanks for asking. {facts}"
        # Made-up counts. With a real client, copy them from its response or let its instrumentor record the call.
        call.set_usage(input_tokens=len(question + facts) // 4, output_tokens=len(answer) // 4)
        call.set_output(answer)
    return answer


@tracer.agent
def support(question: str) -> str:
    if order := re.search(r"order (\d+)", question):
        return ask_model(question, f"Your order {find_order(int(order[1]))['status']}.")
    return ask_model(question, search_help(question)[0])


if __name__ == "__main__":
    suite = EvalSuite("Support agent").add_cases(
        [
            EvalCase("Where is order 7?", expected_tool_calls=["find_order"]),
            EvalCase("Has order 12 arrived?", expected_tool_calls=["find_order"]),
            EvalCase("Can I send a kettle back?", expected_tool_calls=[]),
        ]
    )
    suite.add_evaluators(Contains(["Thanks"]), ToolCallAccuracy(), NoToolErrors(), MaxCost(max_usd=0.001))
    report = suite.run(support, tracer=tracer, workers=3)
    sys.exit(report.passed != report.total)
