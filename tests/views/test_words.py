import pytest

from tracegrade.model.words import dollars, duration, percent, visible


@pytest.mark.parametrize(
    ("show", "value", "text"),
    [
        (percent, None, "unknown"),
        (percent, 0, "0%"),
        (percent, 0.00001, "<0.1%"),
        (percent, 2 / 3, "66.7%"),
        (percent, 0.99999, ">99.9%"),
        (percent, 1, "100%"),
        (dollars, None, "unknown"),
        (dollars, 0, "$0.00"),
        (dollars, 0.0001206, "$0.000121"),
        (dollars, 1234.567, "$1,234.57"),
        (duration, None, "unknown"),
        (duration, 840.2, "840 ms"),
        (duration, 999.9, "1.0 s"),
        (duration, 600_000, "10.0 min"),
        (visible, "a\x1b[2J\r\n\u202e\ud800\té", "a\\x1b[2J\n\\u202e\\ud800\té"),
    ],
)
def test_wording(show, value, text):
    assert show(value) == text
