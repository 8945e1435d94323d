"""What the user asks and the model replies. Arguments and results are in no question or answer, so that finding
one in a trace proves that it was recorded."""

import json
from functools import partial
from typing import NamedTuple

from tests.support.model_server import Call, Reply


class Scenario(NamedTuple):
    question: str
    steps: list[Reply]
    answer: str | None  # None: the last request is refused
    thinking: str | None = None  # before the answer
    earlier_turns: int = 0  # played first, and left out of the recording


def calls(*tool_calls, text=None, thinking=None):
    return Reply(text, list(tool_calls), thinking=thinking)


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
    "structured": Scenario("Sum up my bulb order.", [calls(FIND)], '{"summary":"Bulbs are under way","days":2}'),
    "structured_only": Scenario("Sum up: bulbs sent, due in two days.", [], '{"summary":"Bulbs due soon","days":2}'),
    "no_arguments": Scenario("What is on offer?", [calls(Call("current_offer"))], "Compost is cheaper this week."),
    "repeated_tool": Scenario(
        "Check my bulbs twice, then both orders.",
        [calls(FIND), calls(FIND), calls(FIND_OTHER, FIND)],
        "Nothing has changed for either order.",
    ),
    "odd_results": Scenario(
        "What does my account say?",
        [calls(Call("read_account", {"field": f"acct-{field}"})) for field in ("points", "tags", "remark", "coupon")],
        "You have plenty of points and no coupon.",
    ),
    "malformed_arguments": Scenario(
        "Find my bulb order, please.",
        [calls(Call("find_order", '{"reference": G-77')), calls(FIND)],
        "Found it at the second try.",
    ),
    "sdk_retry": Scenario(
        "Are my bulbs sent?", [calls(FIND), Reply(status=429, headers={"Retry-After": "0.01"})], "Yes, they are sent."
    ),
    "app_retry": Scenario(
        "Is my hose sent?",
        [calls(FIND_OTHER), Reply(status=500, headers={"X-Should-Retry": "false"})],
        "Not yet, it is being packed.",
    ),
    "thinking": Scenario(
        "Should I wait in for my bulbs?",
        [calls(FIND, thinking="I need the order first.")],
        "Yes, stay in tomorrow.",
        thinking="It has left, so it comes soon.",
    ),
    "image": Scenario("Which plant is in this photo?", [], "That is a young fern."),
    "long_conversation": Scenario(
        "One last thing: where is my hose?", [calls(FIND_OTHER)], "It is still with us.", earlier_turns=39
    ),
    "long_answer": Scenario(
        "How do I plant bulbs?", [], " ".join(f"Step {n}: dig, place a bulb and cover it." for n in range(1, 13))
    ),
    "workflow": Scenario(
        "Write me a note about my bulbs.",
        [calls(FIND), Reply("Facts: the order has left.")],
        "Dear customer, your bulbs have left.",
    ),
    "batch_1": Scenario("Ticket one: have my bulbs left?", [calls(FIND)], "The bulbs have left."),
    "batch_2": Scenario("Ticket two: do you sell pots?", [], "We sell pots of all sizes."),
    "batch_3": Scenario("Ticket three: any rakes left?", [calls(COUNT)], "There are enough rakes."),
}
USUAL = list(SCENARIOS)[: list(SCENARIOS).index("sub_agent")]
BATCH = ["batch_1", "batch_2", "batch_3"]
WITHOUT_CONTENT = ["plain", "sequential_tools", "tool_error", "model_error", "streamed"]


def native(steps, answer):
    return [*steps, Reply(answer)] if answer else steps


def answering_through(tool, steps, answer):
    """The answer is a call of the framework's own tool."""
    return [*steps, calls(Call(tool, {"answer": answer}))] if answer else steps


smolagents = partial(answering_through, "final_answer")
dspy = partial(answering_through, "submit")


def output_tool(steps, answer):
    """Pydantic AI takes structured output as the arguments of a tool that is never run."""
    structured = answer and answer.startswith("{")
    return [*steps, calls(Call("final_result", json.loads(answer)))] if structured else native(steps, answer)


def semantic_kernel(steps, answer):
    """Tools are offered under their plugin's name."""
    return native(
        [calls(*(Call(f"shop-{c.name}", c.arguments) for c in s.tool_calls), text=s.text) for s in steps], answer
    )
