"""What the user asks and the model replies. Arguments and results are in no question or answer, so that finding
one in a trace proves that it was recorded."""

from functools import partial
from typing import NamedTuple

from tests.support.model_server import Call, Reply


class Scenario(NamedTuple):
    question: str
    steps: list[Reply]
    answer: str | None  # None: the last request is refused


def calls(*tool_calls, text=None):
    return Reply(text, list(tool_calls))


ASIDE = "Let me look that up."
FIND = Call("find_order", {"reference": "G-5521"})
FIND_OTHER = Call("find_order", {"reference": "G-8830"})
LOCATE = Call("locate_parcel", {"parcel": "PX-30417"})
COUNT = Call("count_stock", {"article": "RAKE-77", "wanted": 4})
CANCEL = Call("cancel_order", {"reference": "G-8830"})
DELEGATE = Call("warehouse", {"task": "Count four of the steel rake."})

SCENARIOS = {
    "plain": Scenario("When do you open on Sundays?", [], "We open at ten on Sundays."),
    "sequential_tools": Scenario(
        "Where are my tulip bulbs?",
        [calls(FIND, text=ASIDE), calls(LOCATE)],
        "Your bulbs are on their way and should arrive tomorrow.",
    ),
    "parallel_tools": Scenario(
        "Is my hose packed, and do you have four rakes?",
        [calls(FIND_OTHER, COUNT)],
        "The hose is being packed, and we do have four rakes.",
    ),
    "tool_error": Scenario("Please cancel my hose.", [calls(CANCEL)], "Sorry, I could not cancel it just now."),
    "model_error": Scenario("List all that I ever bought.", [calls(FIND)], None),
    "streamed": Scenario(
        "Can I get four rakes today?", [calls(COUNT)], "Yes, four rakes are ready.\nCome by any time."
    ),
    "conversation_turn1": Scenario("Have my seeds left yet?", [calls(FIND)], "Yes, they left this morning."),
    "conversation_turn2": Scenario("Good, how far have they got?", [calls(LOCATE)], "They are at the sorting centre."),
    "sub_agent": Scenario(
        "Ask the warehouse about four rakes.",
        [calls(DELEGATE), calls(COUNT), Reply("Four can be picked at once.")],
        "The warehouse says that four rakes are available.",
    ),
    "handoff": Scenario(
        "Put me through to the warehouse about rakes.",
        [calls(Call("transfer_to_warehouse")), calls(COUNT)],
        "Warehouse here: we have your four rakes.",
    ),
    "retrieval": Scenario("How long is the plant guarantee?", [], "It lasts one year."),
}
USUAL = [name for name in SCENARIOS if name not in ("sub_agent", "handoff", "retrieval")]
WITHOUT_CONTENT = ["plain", "sequential_tools", "tool_error", "model_error", "streamed"]


def native(steps, answer):
    return [*steps, Reply(answer)] if answer else steps


def answering_through(tool, steps, answer):
    """The answer is a call of the framework's own tool."""
    return [*steps, calls(Call(tool, {"answer": answer}))] if answer else steps


smolagents = partial(answering_through, "final_answer")
dspy = partial(answering_through, "submit")


def semantic_kernel(steps, answer):
    """Tools are offered under their plugin's name."""
    return native(
        [calls(*(Call(f"shop-{c.name}", c.arguments) for c in s.tool_calls), text=s.text) for s in steps], answer
    )
