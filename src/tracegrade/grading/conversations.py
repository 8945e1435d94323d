"""The runs of one conversation: what each knows of those before it, and the turn that is graded for the whole."""

from collections.abc import Sequence
from copy import copy

from tracegrade.grading.executions import Execution
from tracegrade.model.runs import AgentRun, Turn

MAX_EARLIER_RUNS = 50
"""An application that gives all its traffic one conversation id must not cost quadratic time."""


def add_history(runs: Sequence[AgentRun]) -> None:
    """Complete the history of each run of a conversation. Runs come in order."""
    for position, run in enumerate(runs):
        run.history = completed_history(run, runs[max(0, position - MAX_EARLIER_RUNS) : position])


def completed_history(run: AgentRun, before: Sequence[AgentRun]) -> list[Turn]:
    """A run's prompt may hold the runs before it in part, or without their tool calls."""
    unplaced = [earlier for earlier in before if earlier.input is not None]
    history: list[Turn] = []
    asked: AgentRun | None = None
    for turn in run.history:
        if turn["role"] == "user":
            at = next((at for at, earlier in enumerate(unplaced) if earlier.input == turn["content"]), -1)
            history += _unanswered(asked) + _turns(unplaced[: max(at, 0)])
            asked, unplaced = unplaced[at] if at >= 0 else None, unplaced[at + 1 :]
        elif asked and turn["role"] == "assistant":
            turn, asked = _answer(asked, turn), None
        history.append(turn)
    return history + _unanswered(asked) + _turns(unplaced)


def _unanswered(run: AgentRun | None) -> list[Turn]:
    """The prompt may lack an answer, as after a crash, and that run's calls still happened."""
    return _turns([run])[1:] if run and run.tool_calls else []


def _turns(runs: Sequence[AgentRun]) -> list[Turn]:
    turns: list[Turn] = []
    for run in runs:
        said = Turn(role="assistant", content=run.output or "")
        turns += Turn(role="user", content=run.input or ""), _answer(run, said)
    return turns


def _answer(run: AgentRun, said: Turn) -> Turn:
    """An empty list says that the run made no calls, which only a whole record shows."""
    if run.tool_calls or (run.tool_calls is not None and run.all_calls_seen and not said.get("tool_calls")):
        return Turn(role="assistant", content=said["content"], tool_calls=run.tool_calls)
    return said


def link_turns(turns: Sequence[Execution]) -> None:
    """Have a conversation graded as a whole at its last answer, and its other turns share that verdict."""
    answered = [turn for turn in turns if turn.answered and turn.model_error is None]
    ending = (answered or turns)[-1]
    ending.verdicts = {}
    for turn in turns:
        turn.ending = None if turn is ending else ending


def link_conversations(executions: Sequence[Execution]) -> None:
    """`add_history` and `link_turns` for each conversation among executions that are all in memory."""
    conversations: dict[tuple[str | None, str], list[tuple[AgentRun, Execution]]] = {}
    for execution in executions:
        if (run := execution.case.run) and run.conversation_id:
            conversations.setdefault((run.service, run.conversation_id), []).append((copy(run), execution))
    for turns in conversations.values():
        turns.sort(key=lambda turn: turn[0].started_at or "")
        add_history([run for run, _ in turns])
        for run, execution in turns:
            execution.add_history(run)
        link_turns([execution for _, execution in turns])
