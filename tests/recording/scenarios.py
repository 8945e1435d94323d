"""What the user asks and the model replies. Arguments and results are in no question or answer, so that finding
one in a trace proves that it was recorded."""

import json
from functools import partial
from typing import NamedTuple

from tests.support.model_server import Call, Reply


class Scenario(NamedTuple):
    question: str
    steps: list[Reply]
    answer: str | None  # None: the user's request fails
    thinking: str | None = None  # before the answer
    earlier_turns: int = 0  # played first, and left out of the recording
    side: tuple[Reply, ...] = ()  # the replies of the small model, which may be asked at the same time as the main one
    after: tuple[Reply, ...] = ()  # the main model's replies after the answer
    is_run: bool = True


def calls(*tool_calls, text=None, thinking=None):
    return Reply(text, list(tool_calls), thinking=thinking)


ASIDE = "Let me look that up."
FIND = Call("find_order", {"reference": "G-5521"})
FIND_OTHER = Call("find_order", {"reference": "G-8830"})
LOCATE = Call("locate_parcel", {"parcel": "PX-30417"})
COUNT = Call("count_stock", {"article": "RAKE-77", "wanted": 4})
CANCEL = Call("cancel_order", {"reference": "G-8830"})
DELEGATE = Call("warehouse", {"task": "Count four of the steel rake."})
HANDOFFS = ("transfer_to_agent", "handoff_to_agent")  # the frameworks' own tools
OVERLOADED = Reply("The model is overloaded.", status=503, headers={"X-Should-Retry": "false"})
SAFE, TITLE = Reply("SAFE"), Reply("Garden order query")
FOLLOW_UPS = Reply('["Can I change the address?", "What does delivery cost?"]')


def back_office(*forms):
    return [calls(Call("back_office", {"form": f"form-{form}"})) for form in forms]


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
    # The rest need an application of apps/service.py.
    "chat_turn1": Scenario("Hello, did my bulbs go out?", [calls(FIND)], "They went out today."),
    "chat_turn2": Scenario("Thanks!", [], "You are welcome."),
    "chat_turn3": Scenario("And where are they now?", [calls(LOCATE)], "At a hub near you."),
    "screened_turn1": Scenario("Do you stock rakes?", [calls(COUNT)], "We do stock them.", side=(SAFE, TITLE)),
    "screened_turn2": Scenario("And is my hose on its way?", [calls(FIND_OTHER)], "Not quite yet.", side=(SAFE,)),
    "quoting_1": Scenario("Mail from Ana: when do the bulbs come?", [calls(FIND)], "Your bulbs come on Thursday."),
    "quoting_2": Scenario(
        'Mail from Bo: you told my sister "Your bulbs come on Thursday." Does my hose come too?',
        [calls(FIND_OTHER)],
        "The hose follows next week.",
    ),
    "quoting_3": Scenario("Mail from Cy: send me my full history.", [], None),
    "digest_1": Scenario("Review: the rake broke at once.", [calls(COUNT)], "We will send a new rake."),
    "digest_2": Scenario("Review: lovely tulips.", [], "Thank you for the kind words."),
    "digest_3": Scenario("Review: my parcel is late.", [calls(LOCATE)], "Sorry, it is nearly there."),
    "digest_summary": Scenario(
        "Sum up these replies:\nWe will send a new rake.\nThank you for the kind words.\nSorry, it is nearly there.",
        [],
        "One replacement, one thanks and one apology.",
    ),
    "guard_before": Scenario("Has my order been sent?", [calls(FIND)], "It was sent today.", side=(SAFE,)),
    "guard_after": Scenario("Is the hose ready?", [calls(FIND_OTHER)], "It is nearly ready.", side=(SAFE,)),
    "guard_inside": Scenario("Could I have four rakes?", [calls(COUNT)], "You can have four.", side=(SAFE,)),
    "router": Scenario("I need news of my bulbs.", [Reply("orders"), calls(FIND)], "They are with the carrier."),
    "title": Scenario("What became of my hose?", [calls(FIND_OTHER)], "We are packing it.", side=(TITLE,)),
    "suggestions": Scenario("Do you deliver on Saturdays?", [], "Yes, until noon.", after=(FOLLOW_UPS,)),
    "all_side_calls": Scenario(
        "Track my bulbs for me.",
        [Reply("orders"), calls(FIND), calls(LOCATE)],
        "They reached the hub last night.",
        side=(SAFE, TITLE),
        after=(FOLLOW_UPS,),
    ),
    "transfer": Scenario(
        "Can the warehouse find four rakes?",
        [calls(Call("transfer_to_agent", {"agent_name": "warehouse"})), calls(COUNT)],
        "Warehouse speaking: four rakes are here.",
    ),
    "swarm": Scenario(
        "Who can tell me about four rakes?",
        [
            calls(Call("handoff_to_agent", {"agent_name": "warehouse", "message": "Count the steel rakes."})),
            Reply("I have passed this on."),
            calls(COUNT),
        ],
        "This is the warehouse: four are in stock.",
    ),
    "retry_feedback": Scenario(
        "When will my bulbs be here?", [calls(FIND), Reply("Soonish, maybe.")], "They will be here on Friday."
    ),
    "answer_retry": Scenario(
        "Sum up my hose order.", [calls(FIND_OTHER), Reply("It is in hand.")], '{"summary":"Hose in hand","days":5}'
    ),
    "fallback": Scenario("Are my bulbs en route?", [calls(FIND)], "Yes, they are en route.", side=(OVERLOADED,) * 2),
    "pause_turn1": Scenario("I want four rakes put aside.", [calls(COUNT)], "Shall I put four aside until Monday?"),
    "pause_turn2": Scenario("Yes, until Monday is fine.", [], "They are put aside for you."),
    "pause_in_tool": Scenario(
        "Look up my hose, if you may.", [calls(FIND_OTHER)], "I was allowed: it is being picked."
    ),
    "error_values": Scenario(
        "Refund, rebook or call me.", back_office("refund", "rebook", "callback"), "None of that worked, sorry."
    ),
    "harmless_values": Scenario(
        "Check my address, claims and notes.", back_office("address", "claims", "notes"), "All is in order."
    ),
    "mcp": Scenario("Follow my bulbs, please.", [calls(FIND), calls(LOCATE)], "They have passed the hub."),
    "mcp_error": Scenario("Call off my hose.", [calls(CANCEL)], "I was not able to call it off."),
    "fails_after_agent": Scenario("Note that I asked about bulbs.", [calls(FIND), Reply("I have noted it.")], None),
    "fails_before_model": Scenario("Is anybody there?", [], None),
    "unauthorised": Scenario("Let me in.", [], None, is_run=False),
    "other_route": Scenario("Stock list", [], None, is_run=False),
}
# Scenarios that share a trace: the name of the application's span, and the scenarios under it.
GROUPS = {
    "batch": ("nightly_tickets", ["batch_1", "batch_2", "batch_3"]),
    "chat": ("websocket /ws", ["chat_turn1", "chat_turn2", "chat_turn3"]),
    "screened": ("websocket /ws", ["screened_turn1", "screened_turn2"]),
    "quoting": ("drain_mailbox", ["quoting_1", "quoting_2", "quoting_3"]),
    "digest": ("answer_reviews", ["digest_1", "digest_2", "digest_3", "digest_summary"]),
}
USUAL = list(SCENARIOS)[: list(SCENARIOS).index("sub_agent")]
WITHOUT_CONTENT = ["plain", "sequential_tools", "tool_error", "model_error", "streamed"]


def group_of(name):
    return next((group for group in GROUPS.values() if name in group[1]), (None, [name]))


def native(steps, answer):
    return [*steps, Reply(answer)] if answer else steps


def answering_through(tool, steps, answer, argument="answer"):
    """The answer is a call of the framework's own tool."""
    return [*steps, calls(Call(tool, {argument: answer}))] if answer else steps


smolagents = partial(answering_through, "final_answer")
dspy = partial(answering_through, "submit")
beeai = partial(answering_through, "final_answer", argument="response")


def output_tool(steps, answer, tool="final_result"):
    """Structured output is the arguments of a tool; the default is Pydantic AI's."""
    structured = answer and answer.startswith("{")
    return [*steps, calls(Call(tool, json.loads(answer)))] if structured else native(steps, answer)


schema_tool = partial(output_tool, tool="Summary")
adk = partial(output_tool, tool="set_model_response")


def semantic_kernel(steps, answer):
    """Tools are offered under their plugin's name."""
    return native(
        [calls(*(Call(f"shop-{c.name}", c.arguments) for c in s.tool_calls), text=s.text) for s in steps], answer
    )
