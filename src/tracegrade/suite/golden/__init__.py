"""Golden cases: reading and writing the files that say what is expected of runs."""

from tracegrade.suite.golden.failures import regression_case
from tracegrade.suite.golden.reading import load_cases
from tracegrade.suite.golden.writing import write_cases, write_golden

__all__ = ["load_cases", "regression_case", "write_cases", "write_golden"]
