"""Planted incidents: the cause leads the list, in its slice, whether or not releases are recorded."""

from itertools import cycle

import pytest

from tests.support.incidents import INCIDENTS, PRICES, World
from tracegrade.analysis.changes import explain_changes
from tracegrade.pricing import PriceList


@pytest.mark.parametrize(("name", "releases"), list(zip(INCIDENTS, cycle([False, True]))))
def test_the_cause_comes_first(name, releases):
    incident = INCIDENTS[name]
    traffic = World(name).traffic(400, incident.change, mix=incident.mix, releases=releases, after=300)
    found = explain_changes(traffic, prices=PriceList(PRICES))
    first = found.changes[0]
    assert (first.what, first.name, first.where) == (incident.what, incident.name, incident.where)
    assert abs(found.before.runs - 400) <= (0 if releases else 100)
    assert first.examples
    assert set(first.examples) <= set(traffic.trace_ids[found.before.runs :])
