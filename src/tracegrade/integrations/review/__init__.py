"""Is this judge any good? People label a blind sample, and the judge is measured against them."""

from tracegrade.integrations.review.calibration import Calibration, calibrate
from tracegrade.integrations.review.labels import read_labels
from tracegrade.integrations.review.measures import Agreement, Estimate
from tracegrade.integrations.review.sample import export_sample

__all__ = ["Agreement", "Calibration", "Estimate", "calibrate", "export_sample", "read_labels"]
