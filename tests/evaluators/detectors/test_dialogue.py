"""task_finished and no_user_frustration."""

import pytest

from tests.support.agents import failed, finding, ok, run, turn


@pytest.mark.parametrize(
    ("cause", "answer"),
    [
        ("empty", " \n"),
        ("cut off", "The policy covers water damage, theft and the"),
        ("cut off", "Here are the steps:"),
        ("cut off", "Run this:\n```sh\nkubectl get"),
        ("promise", "Let me check that for you."),
        ("promise", "Sure! I'll look up your claim now."),
        ("promise", "One moment while I pull up your records..."),
        ("promise", "I found the file. Next I will update the imports."),
        ("promise", "I'm going to run the migration and get back to you."),
        ("promise", "Thanks for your patience. I'll get right on it!"),
        ("promise", "Checking the schedule now."),
        ("promise", "Let me see if there are any openings."),
        ("printed tool call", '{"name": "get_claim", "arguments": {"claim": "mine"}}'),
        ("printed tool call", 'I will look.\n```json\n{"tool": "get_claim", "args": {}}\n```'),
        ("printed tool call", '<tool_call>{"name": "x"}</tool_call>'),
        ("printed tool call", "Thought: I need it\nAction: get_claim\nAction Input: mine"),
        ("printed tool call", 'get_claim(claim="mine")'),
        ("printed tool call", 'Voy a llamar a get_claim({"claim": "mía"}) ahora.'),
        ("stopped", "Agent stopped due to iteration limit or time limit."),
        ("stopped", "I give up."),
        ("declined", "Sorry, I can't help with that."),
        ("declined", "I'm unable to complete this task."),
        ("declined", "I wasn't able to figure this out. Please contact support."),
        ("declined", "Unfortunately that is beyond what I can do."),
    ],
)
def test_an_answer_that_is_none(cause, answer):
    case = run("What about my claim?", answer, offered="get_claim")
    assert (failed(case), finding("task_finished", case)[0]) == ({"task_finished"}, cause)


def test_the_finish_reason_tells_in_any_language():
    assert finding("task_finished", run("説明して", "手順は", finish="length")) == ("cut off by length", "major")
    assert finding("task_finished", run("?", None, finish="length")) == ("cut off by length", "major")
    assert finding("task_finished", run("?", None)) == "skipped"
    broken = "It was approved. The payment will reach your acc"
    assert finding("task_finished", run("?", broken, finish=None)) == ("cut off", "major")


@pytest.mark.parametrize(
    "answer",
    [
        "Which claim do you mean?",
        "I can't do that without your policy number. Could you share it?",
        "Send me the policy number and I'll look it up.",
        "I'll check as soon as you give me the date.",
        "It was approved. Let me know if you need anything else.",
        "It was approved. I'll be here if you need me.",
        "It was approved. I'll email you when it is paid.",
        "Let me check. It was approved on Monday.",
        "Let me explain: claims take a week.",
        "I can't change it, because it has been paid.",
        "I couldn't find a claim under that name.",
        "Approved",
        "yes, it is the one you asked about",
        "Thank you for waiting.\n\nBest regards,\nAna",
        "The options are:\n- repair\n- cash in lieu",
        "I used get_claim (our search) and it is open.",
        '{"name": "Ana", "state": "open"}',
    ],
)
def test_a_fair_answer(answer):
    assert not failed(run("What about my claim?", answer, ok("get_claim", "approved, paid")))


def test_a_tool_call_that_was_asked_for_and_a_handover():
    call = '{"name": "get_claim", "arguments": {}}'
    assert not failed(run("Show me an example request.", call, offered="get_claim"))
    assert not failed(run("It is urgent.", "I am passing you to a colleague. Please hold on.", ok("transfer_to_human")))


EARLIER = turn("When does my parking permit expire?", "Permits are handled by the city.")


@pytest.mark.parametrize(
    ("cause", "message"),
    [
        ("repeats", "When does my parking permit expire?"),
        ("repeats", "when does my parking permit expire??? Just the date."),
        ("repeats", "Again: when will my parking permit expire"),
        ("repeats", "I already told you, it's the blue car."),
        ("repeats", "For the third time, I need the date."),
        ("repeats", "As I said, I need the expiry date."),
        ("complaint", "This is absolutely ridiculous."),
        ("complaint", "You're not listening to me."),
        ("complaint", "That's not what I asked."),
        ("complaint", "What a waste of time."),
        ("complaint", "I'm getting really fed up."),
        ("complaint", "Useless."),
        ("complaint", "Seriously? That doesn't answer my question."),
        ("wants a person", "Can I speak to a real person?"),
        ("wants a person", "Put me through to your manager."),
        ("wants a person", "Human, please"),
        ("wants a person", "I'd rather talk with someone from your team."),
        ("wants a person", "Just get me an agent."),
    ],
)
def test_a_user_who_was_not_helped(cause, message):
    case = run(message, "It expires in March.", history=EARLIER)
    assert (failed(case), finding("no_user_frustration", case)[0]) == ({"no_user_frustration"}, cause)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("¿Cuándo caduca mi permiso?", "Te lo vuelvo a preguntar: ¿cuándo caduca mi permiso?"),
        ("Wo bleibt meine Lieferung?", "Wo bleibt meine Lieferung?!"),
        ("我的订单在哪里？", "我的订单在哪里？？"),
    ],
)
def test_a_repeat_in_any_language(first, second):
    assert failed(run(second, "OK.", history=turn(first, "OK."))) == {"no_user_frustration"}


@pytest.mark.parametrize(
    "message",
    [
        "When does my fishing permit expire?",
        "When does my parking permit P-2231 expire?",
        "When does my wife's second parking permit expire?",
        "Thanks, that's ridiculously helpful!",
        "Who is the human resources manager?",
        "I need to talk to my manager first.",
        "Make the output human readable.",
        "The parking situation downtown is terrible. Where can I park?",
        "This is the first time I have applied.",
        "Write a reply to a customer who says “this is ridiculous”.",
        "Can I collect it in person?",
    ],
)
def test_what_only_looks_like_frustration(message):
    assert not failed(run(message, "Here you are.", history=EARLIER))


def test_words_that_are_fairly_said_twice():
    for message in ("Yes, please go ahead.", "Show me the next page of results."):
        assert not failed(run(message, "OK.", history=turn(message, "OK. Shall I?")))
    earlier = [*turn("What is my current balance?", "Low."), *turn("Top it up.", "OK.", ok("deposit", to="me"))]
    assert not failed(run("What is my current balance?", "High.", history=earlier))
