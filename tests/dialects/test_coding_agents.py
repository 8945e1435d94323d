"""Claude Code, Codex and Gemini CLI, in the shapes that their manuals and source give."""

import json

from tests.support.spans import TRACE, only_run, span, span_id
from tracegrade.model.spans import Event, LogRecord


def log(number, name, time_ns=1, **fields):
    return LogRecord(TRACE, span_id(number), Event(name, time_ns, fields))


def test_claude_codes_log_records_give_the_answer_and_the_arguments():
    def request(number, source, reason):
        counts = {"input_tokens": 5, "cache_read_tokens": 90, "output_tokens": 7, "stop_reason": reason}
        return span(
            number, 1, {"span.type": "llm_request", "model": "claude-haiku-4-5", "query_source": source, **counts}
        )

    run = only_run(
        [
            span(1, 0, {"span.type": "interaction", "user_prompt": "List the files"}, at=(0, 99)),
            request(2, "repl_main_thread", "tool_use"),
            span(
                3,
                1,
                {"span.type": "tool", "tool_name": "Bash", "tool_use_id": "t1"},
                events=[Event("tool.output", 0, {"output": "a.txt"})],
            ),
            request(4, "repl_main_thread", "end_turn"),
            request(5, "generate_session_title", "end_turn"),
            log(1, "tool_result", tool_use_id="t1", success="true", tool_input='{"command": "ls"}'),
            log(2, "assistant_response", 1, response="Let me look.", query_source="repl_main_thread"),
            log(4, "assistant_response", 2, response="There is one file.", query_source="repl_main_thread"),
            log(5, "assistant_response", 3, response="Listing files", query_source="generate_session_title"),
        ]
    )
    assert (run.input, run.output, run.usage.input_tokens, run.gaps) == (
        "List the files",
        "There is one file.",
        285,
        [],
    )
    assert [(use.arguments, use.result) for use in run.tool_calls] == [({"command": "ls"}, "a.txt")]
    assert [call.side for call in run.llm_calls] == [False, False, True]


def test_codexs_log_records_give_its_content():
    usage = {"gen_ai.usage.input_tokens": 50, "gen_ai.usage.output_tokens": 9, "codex.usage.reasoning_output_tokens": 4}
    ran = {"event.name": "codex.tool_result", "tool_name": "shell", "call_id": "c1", "success": "false"}
    run = only_run(
        [
            span(1, 0, {"model": "gpt-5.1-codex"}, name="session_task.turn", scope="codex_exec", at=(0, 99)),
            span(2, 1, usage, name="handle_responses", scope="codex_exec"),
            span(3, 1, scope="codex_exec", events=[Event("event", 0, ran)]),
            span(4, 1, usage, name="handle_responses", scope="codex_exec"),
            log(1, "codex.user_prompt", prompt="Run the tests"),
            log(3, "codex.tool_result", **ran, arguments='{"cmd": "make"}', output="No makefile"),
            log(4, "codex.agent_response", response="There are none."),
        ]
    )
    assert (run.input, run.output, run.usage.reasoning_tokens) == ("Run the tests", "There are none.", 8)
    assert [(use.arguments, use.error) for use in run.tool_calls] == [({"cmd": "make"}, "No makefile")]
    assert {call.model for call in run.llm_calls} == {"gpt-5.1-codex"}


def test_gemini_clis_tool_status():
    reply = {"functionResponse": {"name": "read", "response": {"error": "No such file"}}}
    attributes = {
        "gen_ai.operation.name": "tool_call",
        "gen_ai.input.messages": json.dumps({"name": "read", "args": {"path": "a"}}),
        "gen_ai.output.messages": json.dumps({"status": "error", "response": {"responseParts": [reply]}}),
    }
    [use] = only_run([span(1, 0, attributes, scope="gemini-cli")]).tool_calls
    assert (use.name, use.arguments, use.error) == ("read", {"path": "a"}, "No such file")
