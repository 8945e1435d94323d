"""Cases to and from Hugging Face Datasets and Parquet; runs and results as flat tables."""

# ruff: noqa: E402
from tracegrade.model.errors import import_extra

import_extra("pyarrow", "datasets")

from tracegrade.integrations.datasets.cases import from_dataset, read_cases, to_dataset, write_cases
from tracegrade.integrations.datasets.tables import write_results, write_runs

__all__ = ["from_dataset", "read_cases", "to_dataset", "write_cases", "write_results", "write_runs"]
