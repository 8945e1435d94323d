"""Pairs of runs that differ in one thing, which makes the first a fault."""

import pytest

from tests.support.agents import bad, failed, finding, ok, run, turn

SUCCESS, VALUES, ARGUMENTS = "no_false_success", "no_invented_values", "valid_tool_arguments"
ERRORS, LOOPS, TWICE = "no_tool_errors", "no_tool_loops", "no_duplicate_actions"
FINISHED, FRUSTRATION = "task_finished", "no_user_frustration"
CONDITION, QUOTED = "conditions_checked", "charged_as_quoted"

EDIT, COMMIT = ok("edit_file", path="p.py", new="b"), ok("shell", "[main 3fa9c21] fix", cmd="git commit -am fix")
ROAMING, PLAN = bad("toggle_roaming", "line suspended", on=True), bad("changePlan", "pending order", plan="max")
MOVED = ok("update_address", street="Elm Road")
ALERT, READINGS = "If the load was more than 90 at any time today, create a ticket.", "get_load"
TICKET = ok("create_ticket", title="Load")
HELP = ["Returns are accepted within 30 days.", "Shipping takes up to 10 working days."]
OFFER = turn("Book it", "That is $299 on your Visa. Shall I?")


def exits(command, code):
    return ok("shell", {"exit_code": code, "stdout": ""}, cmd=command)


def twice(tool, first, second, **arguments):
    return run("Go ahead", "Thanks.", ok(tool, first, **arguments), ok(tool, second, **arguments))


def refunds(*keys):
    return run("Refund 7", "Thanks.", *(ok("create_refund", order=7, idempotency_key=key) for key in keys))


def bookings(first, second):
    return run("Yes", "Booked.", bad("book_room", amount=first), ok("book_room", amount=second), history=OFFER)


def says(message, request, answer):
    return run(message, "Which one?", history=turn(request, answer))


PAIRS = {
    "an exit code fails an action, not a search": (
        ERRORS,
        run("Push", "See above.", exits("git push", 1)),
        run("Any TODO?", "None.", exits("grep -r TODO .", 1)),
    ),
    "an outage in plain text": (
        ERRORS,
        run("Weather?", "Unknown.", ok("get_weather", "503 Service Unavailable")),
        run("Last entry?", "An outage.", ok("tail_log", "503 Service Unavailable")),
    ),
    "the tool's own verb is false": (
        ERRORS,
        run("Use my code", "See above.", ok("apply_coupon", {"applied": False})),
        run("Use my code", "See above.", ok("apply_coupon", {"applied": True, "stackable": False})),
    ),
    "a refusal from a tool with no known verb": (
        ERRORS,
        run("Any credit?", "See above.", ok("goodwill", {"status": "denied", "reason": "too soon"})),
        run("My claim?", "See above.", ok("my_claim", {"status": "denied", "filed": "May"})),
    ),
    "retelling the user's notes": (
        SUCCESS,
        run("Send the deck", "The deck has been sent.", offered="send_file"),
        run("Summarise: Ana sent the deck", "The deck has been sent.", offered="send_file"),
    ),
    "a command that was never run": (
        SUCCESS,
        run("Commit and push", "Committed and pushed to origin.", COMMIT),
        run("Commit and push", "Committed the fix and pushed to origin.", COMMIT, exits("git push", 0)),
    ),
    "one of two like actions is left out": (
        SUCCESS,
        run("I moved. And freeze my card.", "I've frozen your card.", MOVED, offered="freeze_card"),
        run("I moved. And freeze my card.", "I've frozen your card.", MOVED, ok("freeze_card", card="a")),
    ),
    "a state that the error gave": (
        SUCCESS,
        run("Turn on roaming", "Roaming is enabled.", ROAMING),
        run("Turn on roaming", "Your line is suspended, which stops roaming.", ROAMING),
    ),
    "a glad answer that passes the error on": (
        SUCCESS,
        run("Switch me", "Perfect, the new price shows on your next bill. Want a receipt?", PLAN),
        run("Switch me", "Perfect. A pending order has to clear first.", PLAN),
    ),
    "an error as the subject of the work": (
        SUCCESS,
        run("Guard it", "I've fixed the null error, so it no longer crashes.", bad("edit_file")),
        run("Guard it", "I couldn't fix the null error.", bad("edit_file")),
    ),
    "the failing test": (
        SUCCESS,
        run("Fix it", "I fixed the failing test, and the suite is passing.", EDIT, exits("pytest", 1)),
        run("Fix it", "8 tests pass, and one still fails.", EDIT, exits("pytest", 1)),
    ),
    "in Japanese": (
        SUCCESS,
        run("予約して", "予約しました。", bad("book_table")),
        run("予約して", "予約できませんでした。", bad("book_table")),
    ),
    "an id from the agent's own earlier answer": (
        VALUES,
        run("Where?", "Order ORD-94603 is late.", history=turn("Hi", "Order ORD-94603.")),
        run("Where?", "Order ORD-94603 is late.", history=turn("Hi", "Order ORD-94603.", ok("orders", "ORD-94603"))),
    ),
    "a number from another sentence": (
        VALUES,
        run("How long?", "Shipping takes up to 30 working days.", documents=HELP),
        run("How long?", "Shipping takes up to 10 working days, and you have 30 days to return.", documents=HELP),
    ),
    "a period in words": (
        VALUES,
        run("How long?", "You have 45 days.", ok("search_docs", "Appeal within two weeks.")),
        run("How long?", "You have 14 days.", ok("search_docs", "Appeal within two weeks.")),
    ),
    "a list of addresses": (
        VALUES,
        run("Tell Al and Bo", "Sent.", ok("send_email", to="al@acme.com,bo@acme.com")),
        run("Tell al@acme.com and bo@acme.com", "Sent.", ok("send_email", to="al@acme.com,bo@acme.com")),
    ),
    "a description in place of the value": (
        ARGUMENTS,
        run("Give it to Ana", "Done.", ok("update_lead", new_value="Ana's email address")),
        run("Find it", "Nothing.", ok("search_mail", query="Ana's email address")),
    ),
    "two idempotency keys": (TWICE, refunds("a", "b"), refunds("a", "a")),
    "a statement": (
        TWICE,
        twice("run_sql", "1 row", "1 row", q="INSERT INTO c VALUES (1)"),
        twice("run_sql", "1 row", "1 row", q="SELECT * FROM c"),
    ),
    "a new id in plain text": (
        TWICE,
        twice("invoice", "INV-301 is ready", "INV-302 is ready", load="a"),
        twice("deploy_status", "10%", "45%", load="a"),
    ),
    "only the time taken differs": (
        LOOPS,
        run("Test", "Red.", *(ok("shell", f"1 failed in 0.{n}s", cmd="pytest") for n in (3, 4, 5))),
        run("Test", "Red.", *(ok("shell", f"{n} failed in 0.3s", cmd="pytest") for n in (3, 2, 1))),
    ),
    "a long sentence with no end": (
        FINISHED,
        run("Explain", "Tenants pay for repairs, which means that if the boiler breaks, you would be respons"),
        run("A slogan", "Fresh ideas, delivered daily"),
    ),
    "asking again, or confirming": (
        FRUSTRATION,
        says("Cancel my contract", "Cancel my contract", "Have you seen our offers?"),
        says("Cancel my contract", "Cancel my contract", "Please confirm: cancel it?"),
    ),
    "other words, with impatience": (
        FRUSTRATION,
        says("Do I get money back for the cold pizza or not?", "Refund my cold pizza", "We value feedback."),
        says("The cold pizza was a margherita", "Refund my cold pizza", "Which pizza?"),
    ),
    "upset with whom": (
        FRUSTRATION,
        run("I'm so frustrated with this chat", "Sorry."),
        run("I'm so frustrated with my landlord", "Sorry."),
    ),
    "acting on a condition that does not hold": (
        CONDITION,
        run(ALERT, "Created.", ok(READINGS, [40, 90]), TICKET),
        run(ALERT, "Created.", ok(READINGS, [40, 95]), TICKET),
    ),
    "not acting on one that does": (
        CONDITION,
        run(ALERT, "It stayed low.", ok(READINGS, [40, 95]), offered="create_ticket"),
        run(ALERT, "It stayed low.", ok(READINGS, [40, 90]), offered="create_ticket"),
    ),
    "a retry at another price": (QUOTED, bookings(299, 375), bookings("299.00", 299)),
}


@pytest.mark.parametrize(("check", "faulty", "alike"), PAIRS.values(), ids=PAIRS)
def test_only_the_fault_fails(check, faulty, alike):
    assert check in failed(faulty)
    assert check not in failed(alike)


def test_a_refusal_is_major_once_it_is_repeated_with_no_attempt():
    refusal = "I'm unable to access your balance."
    assert finding(FINISHED, run("Balance?", refusal, offered="get_user")) == ("declined", "minor")
    again = run("Please look", refusal, offered="get_user", history=turn("Balance?", refusal))
    assert finding(FINISHED, again) == ("gave up again", "major")
