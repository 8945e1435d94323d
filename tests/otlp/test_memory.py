"""Each case runs in a process of its own, under a cap on its memory."""

import sys

import pytest

from tests.otlp.reading import numbers, request, span
from tests.support.encodings import compact

if sys.platform != "linux":
    pytest.skip("needs /proc", allow_module_level=True)

from tests.otlp.memory import CASES, LIMITS, LINE, MIB, READ, measure, ways_in, write_compressed
from tracegrade.otlp import decode_json

SIZE = 16 * MIB
# These take several seconds as files, which stream them a batch at a time.
SLOW = {("json tiny spans", "file"), ("json tiny events in many spans", "file")}
# Text with an emoji takes 4 bytes a character, and mending needs copies of its own.
ALLOWED = {"json awkward broken text": 11}


@pytest.mark.parametrize(
    ("case", "way"), [(case, way) for case in CASES for way in ways_in(case) if (case, way) not in SLOW]
)
def test_the_peak_is_at_most_eight_times_the_input(case, way, tmp_path):
    size = (tmp_path / "input").write_bytes(CASES[case](SIZE))
    grown, count, problems = measure(tmp_path / "input", way)
    (tmp_path / "input").unlink()
    assert grown <= ALLOWED.get(case, 8) * size
    assert (count > 0, problems) == (True, []) if case in READ else "too many" in problems[0]


@pytest.mark.parametrize("limit", LIMITS)
def test_input_within_a_stated_limit_is_read_and_past_it_is_a_problem(limit, tmp_path):
    chunks, within, past = LIMITS[limit]
    write_compressed(tmp_path / "within", chunks(within))
    write_compressed(tmp_path / "past", chunks(past))
    (grown, count, problems), (grown_past, _, problems_past) = (
        measure(tmp_path / at, "file") for at in ("within", "past")
    )
    assert (count > 0, problems) == (True, [])
    assert "does not hold traces" not in problems_past[0]
    assert max(grown, grown_past) < 768 * MIB


def test_a_long_stretch_of_anything_else_ends_the_file(tmp_path):
    write_compressed(tmp_path / "input", [LINE, *[b"x" * MIB] * 320, b"\n", LINE])
    grown, count, problems = measure(tmp_path / "input", "file")
    assert (grown < 256 * MIB, count, len(problems)) == (True, 1, 1)


def test_commas_and_brackets_in_text_are_not_counted_as_values():
    text = '\\"[{,' * 600_000 + "\\"
    records = decode_json(compact(request(span(0, text), span(1, text))), [])
    assert (numbers(records), records[1].attributes["text"] == text) == ([0, 1], True)
