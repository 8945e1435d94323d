import importlib
import sys

import pytest

from tracegrade.integrations.review.calibration import _best_threshold
from tracegrade.media import describe
from tracegrade.model.errors import MissingExtra


@pytest.mark.parametrize(
    ("extra", "library"), [("inspect", "inspect_ai"), ("gymnasium", "gymnasium"), ("datasets", "pyarrow")]
)
def test_importing_a_bridge_without_its_extra(monkeypatch, extra, library):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"tracegrade.integrations.{extra}", raising=False)
    with pytest.raises(MissingExtra, match=rf"pip install .*\[{extra}\]"):
        importlib.import_module(f"tracegrade.integrations.{extra}")


@pytest.mark.parametrize(
    ("extra", "library", "use"),
    [("media", "PIL.Image", lambda: describe(b"")), ("review", "sklearn.metrics", lambda: _best_threshold([]))],
)
def test_using_a_bridge_without_its_extra(monkeypatch, extra, library, use):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(MissingExtra, match=rf"pip install .*\[{extra}\]"):
        use()
