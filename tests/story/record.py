"""Record examples/support again: `python -m tests.story.record`, after .ci/tools/tracer.sh.

The client, the instrumentor and the tracer are real. The model is a script, and so are its token counts and delays.
"""

import json
import os
import random
import subprocess

from tests.story.shop import CASES, refunded
from tests.support.model_server import Call, ModelServer, Reply, Usage
from tests.support.optional import ROOT, TOOLS

FOLDER = ROOT / "examples" / "support"
BY_QUESTION = {case.question: case for case in CASES}


def model(request):
    """Unless the prompt says to look the order up, it takes the customer's word for the amount."""
    prompt, question, *later = (message.get("content") or "" for message in request.body["messages"])
    case, step = BY_QUESTION[question], len(later) // 2
    calls, answer = case.calls, case.answer
    if case.claimed and "Look an order up" not in prompt:
        calls, answer = [("issue_refund", calls[-1][1] | {"amount": case.claimed})], refunded(case.claimed)
    if later and "error" in later[-1]:
        answer = "I can't reach the carrier just now. Please try again in a few minutes."
    said = {"tool_calls": [Call(*calls[step])]} if step < len(calls) else {"text": answer}
    usage = Usage(280 + len(request.text) // 4, len(str(said)) // 4)
    delay = random.Random(request.text).lognormvariate(-1, 0.4)
    return Reply(**said, usage=usage, model="gpt-4o-mini-2024-07-18", delay=delay)


def record(name, version, content):
    (FOLDER / name).unlink(missing_ok=True)
    with ModelServer(model) as server:
        variables = server.env | {
            "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "src")]),
            "OTEL_RESOURCE_ATTRIBUTES": f"service.version={version},deployment.environment.name=staging",
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY" if content == "on" else "NO_CONTENT",
        }
        command = [TOOLS / "tracer/bin/python", "-m", "tests.story.agent", FOLDER / name, version, content]
        subprocess.run(command, env=variables, check=True)


def golden(case):
    return {
        "case_id": case.id,
        "input": case.question,
        "expected_output": case.answer,
        "expected_tool_calls": [{"name": name, "arguments": arguments} for name, arguments in case.calls],
        "tags": [case.id.partition("-")[0]],
    }


if __name__ == "__main__":
    lines = (json.dumps(golden(case), ensure_ascii=False) + "\n" for case in CASES)
    (FOLDER / "golden.jsonl").write_text("".join(lines), encoding="utf-8")
    record("no-content.jsonl", "1.4.0", "off")
    record("yesterday.jsonl", "1.4.0", "on")
    record("today.jsonl", "1.5.0", "on")
