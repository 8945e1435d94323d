import pytest

from tracegrade import CaseImporter, EvalCase, EvalSuite, ExactMatch


class Saved(CaseImporter):
    def load(self):
        return [EvalCase("Same?", f"answer {n}", metadata={"_output": f"answer {n}"}) for n in range(20)]


def replay(cases):
    with pytest.warns(DeprecationWarning, match="run_on_cases"):
        return Saved().as_model_fn(cases)


def test_load_is_abstract():
    with pytest.raises(TypeError):
        CaseImporter()


def test_replay_matches_by_identity_under_reordering_concurrency_and_repeats():
    cases = Saved().load()
    suite = EvalSuite("Replay").add_cases(cases[::-1]).add_evaluators(ExactMatch())
    assert suite.run(replay(cases), workers=8, runs=3, verbose=False).passed == 20


def test_a_direct_call_needs_one_case_with_an_output():
    target = replay([*Saved().load(), EvalCase("Empty?", metadata={"_output": ""}), EvalCase("Lost?")])
    assert target("Empty?") == ""
    for prompt, cause in (("Same?", "ambiguous"), ("Lost?", "no recorded output"), ("Other?", "not among")):
        with pytest.raises(ValueError, match=cause):
            target(prompt)
