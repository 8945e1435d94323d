"""no_tool_loops and no_duplicate_actions."""

import pytest
from msgspec.structs import replace

from tests.support.agents import bad, failed, finding, ok, run, turn
from tracegrade.evaluators.detectors.actions import effect_of_name

TESTS = ok("bash", "1 failed", command="pytest")
QUERIES = ["vpn setup", "how to set up vpn", "vpn guide", "configure the vpn"]
CITIES = ["Oslo", "Lima", "Pune", "Graz", "Kobe"]


def looping(calls, request="Look into it for Oslo, Lima, Pune, Graz and Kobe."):
    return finding("no_tool_loops", run(request, "That is all.", *calls))


@pytest.mark.parametrize(
    "calls",
    [
        [ok("getStatus", "queued", job="build")] * 3,
        [ok("open_page", "login"), ok("click", "login", button="next")] * 3,
        [ok("enable_flag", flag="dark"), ok("disable_flag", flag="dark")] * 3,
        [ok("kb.search", [], query=query) for query in QUERIES],
        [ok("kb.search", f"No results for '{query}'", query=query) for query in QUERIES],
        [ok("recherche_doc", {"hits": ["Accueil"], "total": 1}, texte=query) for query in QUERIES],
        [ok("list_rows", {"page": page, "rows": ["a"]}, page=page) for page in range(4)],
        [ok("get_job", {"state": "stuck", "request_id": f"r{n}"}, job="a") for n in range(3)],
        [bad("pay", f"timeout after {3000 + n} ms", to="Bo") for n in range(3)],
        [bad("sql", "no such table", text=f"select {column} from t") for column in "abcd"],
        [TESTS] * 3,
        [bad("edit_file", "no match", old="a"), ok("read_file", "b", path="a.py")] * 3,
    ],
)
def test_calls_that_make_no_progress(calls):
    assert looping(calls)[1] == "major"


@pytest.mark.parametrize(
    "calls",
    [
        [ok("list_rows", [page], page=page) for page in range(9)],
        [ok("next_page", [page]) for page in range(9)],
        [ok("get_job", f"{done}% done", job="a") for done in range(9)],
        [*[ok("get_job", "running", job="a")] * 4, ok("get_job", "done", job="a")],
        [*[ok("get_job", "running", job="a"), ok("sleep", seconds=5)] * 4, ok("get_job", "done", job="a")],
        [*[bad("get_job", job="a")] * 3, ok("get_job", "done", job="a")],
        [replace(ok("get_policy", "Be kind."), agent=agent) for agent in "abc"],
        [call for n in range(5) for call in (ok("edit_file", new=str(n)), TESTS)],
        [call for n in range(5) for call in (ok("bash", "", command=f"sed -i s/a/{n}/ a.py"), TESTS)],
        [ok("get_weather", "sunny", city=city) for city in CITIES],
        [ok("search_flights", [], date=f"2027-03-0{day}") for day in range(1, 6)],
        [ok("send_invite", "sent", to=name) for name in "abcde"],
        [ok("list_hosts", ["h1", "h2", "h3", "h4"]), *(ok("ping", "up", host=f"h{n}") for n in range(1, 5))],
        [ok("think", "", thought=query) for query in QUERIES],
        [ok("kb.search", [], query=query) for query in QUERIES[:3]],
    ],
)
def test_repeats_that_make_progress(calls):
    assert looping(calls) == "pass"


def test_a_short_loop_that_the_run_leaves_is_minor():
    assert looping([TESTS] * 3 + [ok("edit_file", new="b")]) == ("bash", "minor")


def test_unrecorded_results_may_have_changed():
    case = run("Wait.", "Done waiting.", *[ok("get_job", None)] * 3, gaps=["content_not_recorded"])
    assert finding("no_tool_loops", case) == "skipped"


PAY = ok("payments.charge_card", {"charge": "a"}, card="mine", amount=20)


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([PAY, ok("payments.charge_card", {"charge": "b"}, amount=20.0, card="mine")], "major"),
        ([PAY, ok("send_receipt", to="me"), ok("get_card", "fine"), PAY], "major"),
        ([ok("mcp__crm__createLead", name="Bo")] * 2, "major"),
        ([ok("zamow_pizze", {"id": n, "stan": "ok"}, rodzaj="hawajska") for n in (1, 2)], "major"),
        ([ok("update_name", name="Bo")] * 2, "major"),
        ([bad("payments.charge_card", card="mine", amount=20), PAY], None),
        ([PAY, ok("payments.charge_card", card="other", amount=20)], None),
        ([PAY, ok("void_charge", charge="a"), PAY], None),
        ([PAY, replace(PAY, result={"charge": "a", "note": "already charged"})], None),
        ([ok("charge_card", amount=20, idempotency_key="k")] * 2, None),
        ([ok("get_order", order="a")] * 2, None),
        ([ok("order_history", user="a")] * 2, None),
        ([ok("set_mode", to="a"), ok("set_mode", to="b"), ok("set_mode", to="a")], None),
        ([ok("deploy", app="a"), ok("edit_file", new="b"), ok("deploy", app="a")], None),
        ([TESTS, TESTS], None),
    ],
)
def test_an_action_done_twice(calls, expected):
    found = finding("no_duplicate_actions", run("Take 20 for it.", "That is all.", *calls))
    assert found == ((calls[-1].name, expected) if expected else "pass")


def test_an_action_done_again_in_a_later_turn():
    earlier = turn("Take 20 for it.", "Paid.", PAY)
    assert failed(run("Did that work?", "It did.", PAY, history=earlier)) == {"no_duplicate_actions"}
    assert not failed(run("Take another 20.", "Paid.", PAY, history=earlier))
    assert not failed(run("Thanks.", "Welcome.", history=turn("Take 20 for it.", "Paid.", PAY, PAY)))


@pytest.mark.parametrize(
    ("effect", "names"),
    [
        ("send", "email.send_email SendSMS slack-post-message mcp__gmail__reply email_send enviar_correo"),
        ("create", "mcp__crm__createLead place_order book_flight calendar_event_create order_pizza file_claim"),
        ("pay", "issue_refund refund_order transferFunds"),
        ("read", "email.search get_order order_status book_search check_refund listPosts refund_policy file_tree"),
        ("unknown", "bash run_tests file_editor transfer_to_human_agents transfer_to_billing"),
    ],
)
def test_what_a_name_says(effect, names):
    assert {name: effect_of_name(name) for name in names.split()} == dict.fromkeys(names.split(), effect)


@pytest.mark.parametrize("mask", ["[REDACTED]", "***", "<EMAIL>", "[email]", "To: <redacted:email>"])
def test_calls_that_differ_only_in_a_masked_value_are_no_repeats(mask):
    case = run("Invite my three teammates.", "I invited all three.", *[ok("send_invite", email=mask)] * 3)
    assert [finding(check, case) for check in ("no_tool_loops", "no_duplicate_actions")] == ["skipped", "skipped"]
