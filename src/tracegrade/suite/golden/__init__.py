"""Golden cases: what is expected of runs, read from a file and matched to them."""

from tracegrade.suite.golden.matching import Golden
from tracegrade.suite.golden.reading import load_cases
from tracegrade.suite.golden.writing import write_golden

__all__ = ["Golden", "load_cases", "write_golden"]
