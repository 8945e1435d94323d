import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import partial

import pytest

from tracegrade.evaluators import Evaluator
from tracegrade.evaluators.dependencies import declare_dependencies, fingerprint
from tracegrade.evaluators.judges import Rubric
from tracegrade.model.errors import InputError


class Holds(Evaluator):
    def __init__(self, setting):
        self.setting = setting
        self.calls = 0

    def evaluate(self, case, output):
        self.calls += 1
        return self._result(1)


class Renames(Holds):
    def __init__(self, limit):
        self.most = limit


@dataclass
class Limits:
    most: int


CHECKS = """
from dataclasses import dataclass
LIMIT, calls, seen = 10, 0, []

def size(text):
    return len(text)

def short(case, output, slack=2):
    global calls
    calls += 1
    seen.append(output)
    return size(output) < LIMIT + slack and output not in {"a", "b", "c"}

@dataclass
class Check:
    words: frozenset = frozenset("xyz")
    PROMPT = "Be brief."

    def evaluate(self, case, output):
        return short(case, output)
"""


def load(folder, source=CHECKS):
    folder.mkdir()
    (folder / "checks.py").write_text(source)
    namespace = {"__name__": __name__}
    exec(compile(source, str(folder / "checks.py"), "exec"), namespace)
    return namespace["Check"]()


@pytest.mark.parametrize(
    ("old", "new"),
    [("< LIMIT", "> LIMIT"), ("= 10,", "= 11,"), ("len(text)", "len(text) * 2"), ("brief", "kind"), ("=2", "=3")],
)
def test_changed_code_changes_it(tmp_path, old, new):
    assert fingerprint(load(tmp_path / "a")) != fingerprint(load(tmp_path / "b", CHECKS.replace(old, new)))


def test_it_is_the_same_after_use_in_another_folder_and_in_another_process(tmp_path):
    check = load(tmp_path / "a")
    check.evaluate(None, "text")
    program = "from tracegrade.evaluators.dependencies import fingerprint\nprint(json.dumps(fingerprint(Check())))"
    (tmp_path / "main.py").write_text(f"import json\n{CHECKS}\n{program}")
    printed = subprocess.check_output([sys.executable, tmp_path / "main.py"], env={**os.environ, "PYTHONHASHSEED": "7"})
    assert json.loads(printed) == fingerprint(check)


def at_most(limit):
    return lambda case, output: len(output) <= limit


@pytest.mark.parametrize(
    "make",
    [
        Holds,
        Renames,
        at_most,
        lambda n: Holds({"deep": [Limits(n)]}),
        lambda n: Holds(re.compile("a" * n)),
        lambda n: Holds(Holds(n)),
        lambda n: Holds(n).evaluate,
        lambda n: partial(at_most, n),
        lambda n: partial(at_most, limit=n),
        lambda n: eval(f"lambda case, output: len(output) < {n}"),
        lambda n: Rubric("Polite.", model="m", max_tokens=n),
    ],
)
def test_settings_change_it(make):
    assert json.dumps(fingerprint(make(1))) == json.dumps(fingerprint(make(1))) != json.dumps(fingerprint(make(2)))


def test_runtime_state_and_operational_settings_do_not():
    used = Holds(1)
    used.evaluate(None, "")
    assert fingerprint(used) == fingerprint(Holds(1))
    tuned = Rubric("Polite.", model="m", cache_dir="elsewhere", max_concurrency=2)
    assert fingerprint(tuned) == fingerprint(Rubric("Polite.", model="m"))


@pytest.mark.parametrize(
    "setting",
    [
        {"api_key": "hunter2"},
        {"aws_secret_access_key": "hunter2"},
        {"extra_headers": {"X-Gateway": "hunter2"}},
        "https://user:hunter2@example.com/v1",
        "https://example.com/v1?api-key=hunter2",
        ["sk-hunter2hunter2"],
        "Bearer hunter2hunter2",
        "with hunter2-from-the-environment",
    ],
)
def test_it_holds_no_secret(setting, monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "hunter2-from-the-environment")
    evaluator = declare_dependencies(Holds(setting), version="1", dependencies={"service": setting})
    assert "hunter2" not in json.dumps(fingerprint(evaluator))


def test_odd_settings_are_still_json():
    loop = [float("inf"), object(), b"\xff", {1: {2, "a"}}]
    loop.append(loop)
    assert json.loads(json.dumps(fingerprint(Holds(loop)), allow_nan=False))["settings"]["setting"][-1] == "list"


@pytest.mark.parametrize("subject", [Holds(1), at_most(1), Holds(1).evaluate])
def test_declarations_are_recorded_with_files_by_digest(tmp_path, subject):
    (tmp_path / "prompt.txt").write_text("abc")
    assert declare_dependencies(subject, version="2", dependencies={"index": "r7"}, files=[tmp_path / "prompt.txt"])
    assert fingerprint(subject)["declared"] == {
        "version": "2",
        "dependencies": {"index": "r7"},
        "files": {"prompt.txt": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
    }


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*gone\.txt"):
        declare_dependencies(Holds(1), version="1", dependencies={}, files=tmp_path / "gone.txt")
