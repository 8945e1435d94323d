from datetime import datetime, timezone

import pytest

from tracegrade.model.times import parse_moment

NOW = datetime(2027, 1, 2, 1, 30, tzinfo=timezone.utc)
MIDNIGHT = """
    2027-01-02 | 2027-1-2 | 2027/01/02 | 2027.01.02 | 2027-01-02T00:00Z | 2027-01-02 00:00:00.000 UTC
    | 2027-01-02T01:00:00+01:00 | 2027-01-01 18:30 -0530 | today | 90m | 1.5H | 1h30m | 90 minutes ago | 5400s
    | 2027-01-02 00:00 GMT | now-90m | -90m | 1798848000 | 1798848000000 | 1798848000000000000
"""


@pytest.mark.parametrize("typed", MIDNIGHT.split("|"))
def test_spellings_of_one_moment(typed):
    assert parse_moment(typed, NOW) == datetime(2027, 1, 2, tzinfo=timezone.utc)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("01/02/2027", "ambiguous"),
        ("1.2.27", "ambiguous"),
        ("1M", "minutes or months"),
        ("2027-02-30", "no real time"),
        ("9999999999999w", "no real time"),
        ("12", "not a time"),
        ("3 months", "not a time"),
        ("2027-01-02 1:00 pm", "not a time"),
    ],
)
def test_what_is_unclear_is_refused(typed, cause):
    with pytest.raises(ValueError, match=cause):
        parse_moment(typed, NOW)
