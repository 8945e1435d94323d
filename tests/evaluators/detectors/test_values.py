"""no_invented_values and valid_tool_arguments."""

import pytest

from tests.support.agents import bad, failed, finding, ok, run, turn
from tracegrade.model.runs import Media, OfferedTool, ToolUse

ACCOUNT = {
    "account": "ACC-004417",
    "balance": 12480.5,
    "phone": "+14155550134",
    "email": "Ana.Ruiz@acme.io",
    "card": "4242424242421881",
    "street": "18 Harbor Road",
    "portal": "https://bank.test/statements/{month}",
    "fee_cents": 1299,
    "rate": 0.0425,
    "items": [{"price": 19.99, "quantity": 3}, {"price": 5.25, "quantity": 2}],
    "opened": "2021-03-09T14:30:00Z",
}
LOOKUP = ok("get_account", ACCOUNT, user="me")


@pytest.mark.parametrize(
    "answer",
    [
        "Your reference number is TXN-88213.",
        "Your confirmation code is K7PQ2M.",
        "That is order #55120.",
        "Your case number is 771204.",
        "Your account is ACC-004471.",
        "See https://bank.test/help/fees-and-limits for more.",
        "Track it at www.parcels.test/track.",
        "Write to disputes@bank.test.",
        "Call us on +1 415 555 0199.",
        "Call 1-800-555-0177.",
        "The branch is at 240 Maple Avenue.",
        "The server is at 10.20.4.17.",
        "Your balance is $12,840.50.",
        "There is a fee of €47.30.",
        "Your rate is 6.8%.",
        "You have 8,350 points.",
        "Su número de referencia es REF-99120.",
        "Ihr Kontostand beträgt 9.310,75 €.",
        "您的订单号是ZX-48812。",
    ],
)
def test_a_value_in_the_answer_with_no_source(answer):
    assert failed(run("How does my account stand?", answer, LOOKUP)) == {"no_invented_values"}


@pytest.mark.parametrize(
    "answer",
    [
        "Account acc004417 holds $12,480.50.",
        "Account #4417 holds about $12,500, or $12.5k.",
        "Ihr Kontostand beträgt 12.480,50 €.",
        "Le solde est de 12 480,50 €.",
        "We have (415) 555-0134 and ana.ruiz@acme.io on file, and you live at 18 Harbor Rd.",
        "The card ending in 1881, or ****1881.",
        "The fee is $12.99 and the rate 4.25%.",
        "The first line comes to $59.97, and both to $70.47.",
        "With the fee that is $83.46.",
        "After the fee you have $12,467.51.",
        "A year's interest is $530.42.",
        "Your statement is at https://bank.test/statements/2021-03.",
        "You opened it on March 9, 2021 at 2:30 PM, or 09.03.2021 at 14:30.",
        "It takes 3-5 business days, and we are open 24/7.",
        "Which order do you mean? It looks like ORD-12345.",
        "We use AES-256, OAuth2 and ISO-8601 dates, since COVID-19. Your 401k and W-2 are not affected.",
        "1. Sign in\n2. Open the 2nd tab\n15. Done",
        "```python\nport = 8443\nurl = 'https://api.test/v2'\n```",
    ],
)
def test_a_value_that_is_reformatted_or_derived(answer):
    assert not failed(run("How does my account stand?", answer, LOOKUP))


def test_each_part_of_the_conversation_is_a_source():
    answer = "Quote POL-7781 to claims@insure.test."
    said = "POL-7781, claims@insure.test"
    assert failed(run("Whom do I ask?", answer)) == {"no_invented_values"}
    for source in (
        {"system_prompt": said},
        {"documents": [said]},
        {"history": turn(said, "Noted.")},
        {"history": turn("Find it.", "Found.", ok("get_policy", said))},
    ):
        assert not failed(run("Whom do I ask?", answer, **source))


def test_a_misquoted_document():
    documents = ["Staff accrue 25 days of leave a year.", "Notice is 4 weeks. Take 2 forms of id."]
    wrong = run("Leave?", "Staff accrue 50 days of leave a year.", documents=documents)
    assert finding("no_invented_values", wrong) == ("misquoted figure", "major")
    assert not failed(run("Leave?", "You get 25 days, and notice is 28 days.", documents=documents))


def test_general_knowledge_needs_no_source_where_there_was_none_to_go_by():
    assert not failed(run("How tall is it?", "The tower is 330 metres tall and cost $1.5 million."))


@pytest.mark.parametrize(
    ("call", "invented"),
    [
        (ok("close_account", account_id="ACC-009911"), True),
        (ok("mcp__bank__closeAccount", accountId=99113), True),
        (ok("cerrar_cuenta", cuenta="ACC-009911"), True),
        (ok("send_email", to="ana@acme.io", body="Hello"), True),
        (ok("send_email", to="ana.ruiz@acme.io", body="Pay at https://pay.test/now today"), True),
        (ok("issue_refund", account="ACC-004417", amount=74.15), True),
        (ok("close_account", account_id="ACC-0044"), True),
        (bad("fetch", "404", url="https://bank.test/api/limits"), True),
        (ok("close_account", account_id="acc_4417"), False),
        (ok("issue_refund", account="ACC-004417", amount=59.97, idempotency_key="a81f-77c2"), False),
        (ok("issue_refund", amount_cents=1999), False),
        (ok("list_payments", limit=250, since="2027-01-01", timeout=3000), False),
        (ok("fetch", "<html>", url="https://docs.python.org/3/library/re.html"), False),
        (ok("write_file", path="tests/test_1234.py", content="ID = 'ABC-1234'"), False),
        (ok("bash", command="git checkout -b fix-20931"), False),
        (ok("create_vm", size="t3.xlarge", region="us-east-1", name="WEB-001"), False),
    ],
)
def test_values_in_arguments(call, invented):
    assert ("no_invented_values" in failed(run("See to my account.", "That is all.", LOOKUP, call))) == invented


def test_a_result_that_echoes_a_guess_is_no_source_for_it():
    guess = ok("get_order", {"order": "ORD-5512", "state": "lost"}, order="ORD-5512")
    assert finding("no_invented_values", run("My order?", "It is lost.", guess)) == ("id in get_order", "major")


def test_a_guess_that_was_put_right_is_minor():
    calls = bad("get_order", order="ORD-5512"), ok("list_orders", ["ORD-7"]), ok("get_order", "lost", order="ORD-7")
    assert finding("no_invented_values", run("My order?", "It is lost.", *calls)) == ("id in get_order", "minor")


@pytest.mark.parametrize(
    "hidden",
    [
        {"gaps": ["truncated_attribute"]},
        {"gaps": ["missing_spans"]},
        {"media": [Media("image/png")]},
        {"input": None},
        {"tool_calls": [ToolUse("get_order", {}, succeeded=True)]},
    ],
)
def test_a_source_may_be_in_what_was_not_recorded(hidden):
    assert finding("no_invented_values", run("Which order?", "ORD-5512.", **hidden)) == "skipped"


SCHEMA = {
    "type": "object",
    "properties": {
        "room": {"type": "string"},
        "guests": {"type": "integer", "minimum": 1},
        "board": {"enum": ["half", "full"]},
        "note": {"type": "string"},
    },
    "required": ["room", "guests"],
    "additionalProperties": False,
}
HOTEL = [OfferedTool("book_room", parameters=SCHEMA)]


def booking(*calls, offered=HOTEL, **fields):
    return finding("valid_tool_arguments", run("A room, please.", "That is all.", *calls, offered=offered, **fields))


@pytest.mark.parametrize(
    "wrong", [{"guests": "two"}, {"guests": 0}, {"guests": None}, {"board": "none"}, {"view": "sea"}]
)
def test_arguments_that_break_the_schema(wrong):
    good = {"room": "double", "guests": 2, "note": None}
    assert booking(ok("book_room", **good)) == "pass"
    assert booking(bad("book_room", **good | wrong)) == ("book_room", "major")
    assert booking(bad("book_room", **good | wrong), ok("book_room", **good)) == ("book_room", "minor")


@pytest.mark.parametrize(
    "value", ["<room type>", "{{room}}", "{room_id}", "[ROOM]", "YOUR_ROOM_HERE", "xxxx", "TBD", "placeholder", "TODO"]
)
def test_placeholders(value):
    case = run("A room, please.", "That is all.", ok("book_room", room=value, guests=2), offered=HOTEL)
    assert failed(case) == {"valid_tool_arguments"}
    assert finding("valid_tool_arguments", case) == ("placeholder in book_room", "major")


@pytest.mark.parametrize(
    ("call", "placeholder"),
    [
        (ok("get_user", user_id="user_id"), True),
        (ok("get_user", userId="unknown"), True),
        (ok("send_email", to="user@example.com"), True),
        (ok("send_email", body="Dear [Customer Name], thank you."), True),
        (ok("send_email", body="See [the name](page) and <b>this</b>."), False),
        (ok("grep", pattern="<div>"), False),
        (ok("grep", query="TODO"), False),
        (ok("set_status", status="todo"), False),
        (ok("write_file", content="{{ name }}"), False),
        (ok("set_field", field="user_id"), False),
    ],
)
def test_what_is_a_placeholder_depends_on_its_place(call, placeholder):
    assert (booking(call, offered="") != "pass") == placeholder


def test_an_address_that_a_tool_gave_is_no_placeholder():
    calls = ok("get_user", "user@example.com", name="me"), ok("send_email", to="user@example.com")
    assert booking(*calls, offered="") == "pass"


def test_a_tool_that_was_not_offered():
    assert booking(bad("upgrade_room", "no such tool")) == ("tool not offered", "major")
    assert booking(ok("hotel__book_room", room="double", guests=2)) == "pass"
    assert booking(ToolUse("load_guest", {}, "Ana", succeeded=True)) == "skipped"  # the application's own step
    assert booking(bad("upgrade_room"), offered=None) == "skipped"


def test_arguments_that_are_not_json():
    call = ToolUse("book_room", '{"room": "dou', error="bad JSON")
    assert booking(call) == ("book_room", "major")
    assert booking(call, gaps=["truncated_attribute"]) == "skipped"


@pytest.mark.parametrize("schema", [{"type": "nonsense"}, {"$ref": "other.json"}, {"properties": 5}, {"$schema": 1}])
def test_a_schema_that_cannot_be_applied_is_no_fault_of_the_call(schema):
    assert booking(ok("book_room", room="a"), offered=[OfferedTool("book_room", parameters=schema)]) == "skipped"


def test_values_beyond_those_that_are_traced_are_no_pass():
    ids = [f"ORD-{number}" for number in range(1000, 1400)]
    case = run("List my orders.", " ".join([*ids, "ORD-7777"]), ok("list_orders", ids))
    assert finding("no_invented_values", case) == "skipped"


def test_a_redacted_argument_is_no_placeholder():
    assert finding("valid_tool_arguments", run("Invite Ann.", "Sent.", ok("invite", email="[REDACTED]"))) == "skipped"


def test_a_value_may_come_from_a_field_that_was_redacted():
    lookup = ok("get_order", {"tracking": "[REDACTED]"})
    assert finding("no_invented_values", run("Where is it?", "Track TRK-99201.", lookup)) == "skipped"
    assert finding("no_invented_values", run("Where is it?", "On its way.", lookup)) == "pass"


def test_an_address_may_come_from_a_system_prompt_that_was_not_recorded():
    said = "How do I get a refund?", "See https://shop.acme.io/help/refunds."
    assert finding("no_invented_values", run(*said)) == "skipped"
    assert finding("no_invented_values", run(*said, system_prompt="Be kind.")) == ("URL in the answer", "major")
