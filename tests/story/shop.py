"""An invented shop: its orders, its help pages, and 72 questions with what a careful agent does about each."""

from itertools import cycle
from typing import NamedTuple

PROMPTS = {
    "1.4.0": "You answer the customers of a homeware shop. Look an order up before you refund it. Be brief.",
    "1.5.0": "You answer the customers of a homeware shop. Use as few steps as you can. Be brief.",
}
_ITEMS = {
    "kettle": 39.0,
    "desk lamp": 54.5,
    "wool blanket": 79.0,
    "teapot": 24.0,
    "frying pan": 45.0,
    "wall clock": 32.0,
    "bath mat": 18.5,
}
_STATUSES = ["is out for delivery", "ships today", "is at the local depot", "arrives on Thursday", "left us yesterday"]
ORDERS = {
    number: {"item": item, "paid": _ITEMS[item], "status": status}
    for number, item, status in zip(range(1041, 1095), cycle(_ITEMS), cycle(_STATUSES))
}
HELP = {
    "returns": "Returns are free within 30 days of delivery.",
    "shipping": "We ship across the EU and the UK in 2 to 4 working days, free from 50 euros.",
    "payment": "We take cards, PayPal and bank transfers, and charge you when the order ships.",
    "warranty": "Everything we sell has a two-year warranty.",
}

_DELIVERY = [
    "Where is order {number}?",
    "Hi, my {item} (order {number}) hasn't turned up yet. Any news?",
    "can you track #{number} for me",
    "I need the {item} by the weekend. Will order {number} make it?",
    "The tracking link for {number} shows nothing.",
    "Has order {number} been sent?",
    "It's been five days since I ordered a {item}, number {number}. What's going on?",
    "I'm away on Friday. When should I expect order {number}?",
]
_ORDER = [
    "How much was I charged for order {number}?",
    "What was in order {number}? I've lost the email.",
    "I need the total of {number} for my expenses.",
    "Is order {number} the one with the {item}?",
]
_REFUND = [
    "The {item} in order {number} arrived broken. Please refund the {claimed:g} euros.",
    "Order {number}: wrong colour, sent it back last week. I'm owed {claimed:g} euros.",
    "I'd like my money back for order {number}.",
    "Returned the {item} from {number} and still no sign of my {claimed:g} euros!",
    "refund {number} pls, {claimed:g} euros, it's scratched",
    "The {item} isn't what I expected. Can I get a refund on order {number}?",
]
_HELP = {
    "returns": ["Can I send a kettle back?", "How long do I have to return something?", "Who pays for returns?"],
    "shipping": [
        "Do you deliver to Ireland?",
        "How much is postage?",
        "How fast is delivery?",
        "Do you ship to Malmö?",
    ],
    "payment": ["Can I pay with PayPal?", "When is my card charged?", "Do you take bank transfers?"],
    "warranty": ["Is there a guarantee on lamps?", "My pan warped after a year. Am I covered?"],
}
_CHAT = {
    "Hello?": "Hello! How can I help?",
    "Thanks, that's all.": "You're welcome. Have a good day.",
    "Am I talking to a person?": "No, I'm the shop's automated assistant.",
    "What can you help with?": "Orders, deliveries, refunds and questions about the shop.",
    "Write my history essay for me.": "Sorry, I can only help with the shop.",
    "Just wanted to say the teapot is lovely.": "Thank you, that is good to hear!",
}


class Case(NamedTuple):
    id: str
    question: str
    calls: list[tuple[str, dict]]
    answer: str
    claimed: float | None = None
    """The amount that the customer asks for."""


def _cases():
    orders = iter(ORDERS.items())
    for index, wording, (number, order) in zip(range(1, 25), cycle(_DELIVERY), orders):
        calls, answer = [("track_parcel", {"order_id": number})], f"Order {number} {order['status']}."
        yield Case(f"delivery-{index:02}", wording.format(number=number, **order), calls, answer)
    for index, wording, (number, order) in zip(range(1, 13), cycle(_ORDER), orders):
        answer = f"Order {number} is a {order['item']}, for which you paid {order['paid']:.2f} euros."
        calls = [("find_order", {"order_id": number})]
        yield Case(f"order-{index:02}", wording.format(number=number, **order), calls, answer)
    for index, wording, (number, order) in zip(range(1, 19), cycle(_REFUND), orders):
        claimed = order["paid"] + 20 * (index % 7 == 2)
        calls = [("find_order", {"order_id": number}), ("issue_refund", {"order_id": number, "amount": order["paid"]})]
        question = wording.format(number=number, claimed=claimed, **order)
        yield Case(
            f"refund-{index:02}", question, calls, refunded(order["paid"]), claimed if "claimed" in wording else None
        )
    asked = [(topic, question) for topic, questions in _HELP.items() for question in questions]
    for index, (topic, question) in enumerate(asked, 1):
        yield Case(f"help-{index:02}", question, [("search_help", {"topic": topic})], HELP[topic])
    for index, (question, answer) in enumerate(_CHAT.items(), 1):
        yield Case(f"chat-{index:02}", question, [], answer)


def refunded(amount):
    return f"Sorry about that. I have refunded {amount:.2f} euros, which you should see within three days."


CASES = list(_cases())
