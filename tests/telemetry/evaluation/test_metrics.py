"""Labels, their caps, corrections and feedback."""

import random
from collections import Counter

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from tracegrade.model.annotations import Annotation
from tracegrade.model.results import EvalResult
from tracegrade.model.runs import AgentRun
from tracegrade.telemetry.evaluation.environment import READER_OPTIONS
from tracegrade.telemetry.evaluation.metrics import Instruments, Measurements

PASSED, FAILED = EvalResult("a", 1, True), EvalResult("a", 0, False)


def run_of(release="1", **tags):
    return AgentRun("1" * 32, "1" * 16, "shop", release=release, tags=[f"{key}={value}" for key, value in tags.items()])


def recorded(measurements):
    """A function from a metric's name and some labels to its totals by those labels."""
    reader = InMemoryMetricReader(**READER_OPTIONS)
    Instruments(MeterProvider([reader], shutdown_on_exit=False), "suite", "live").record(measurements)
    metrics = {each.name: each for each in reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics}

    def totals(name, *labels):
        found = Counter()
        for point in metrics[f"tracegrade.{name}"].data.data_points:
            found[tuple(point.attributes[label] for label in labels)] += getattr(point, "value", None) or point.count
        return dict(found)

    totals.labels = {key for each in metrics.values() for point in each.data.data_points for key in point.attributes}
    return totals


def test_only_the_configured_tags_become_labels():
    measurements = Measurements(("tenant", "service"))
    for run in (run_of(tenant="a=b", user="ann"), run_of("2\ud800", service="tag"), run_of(None), None):
        measurements.add_status(run, "passed")
    totals = recorded(measurements)
    assert totals.labels == {"suite", "source", "service", "release", "tag.tenant", "tag.service", "status"}
    assert totals("runs", "service", "release", "tag.tenant", "tag.service") == {
        ("shop", "1", "a=b", "unknown"): 1,
        ("shop", "2?", "unknown", "tag"): 1,
        ("shop", "unknown", "unknown", "unknown"): 1,
        ("unknown", "unknown", "unknown", "unknown"): 1,
    }


def test_past_the_caps_releases_stay_whole_and_a_tenants_share_stays_true():
    chance, measurements, true = random.Random(21), Measurements(("tenant",)), Counter()
    for _ in range(8000):
        key = str(chance.randrange(10)), str(chance.randrange(130)), chance.choice("abc"), chance.random() < 0.7
        release, tenant, evaluator, passed = key
        measurements.add_results(run_of(release, tenant=tenant), [EvalResult(evaluator, passed, passed)])
        true[release, tenant, evaluator, "pass" if passed else "fail"] += 1
    totals = recorded(measurements)
    assert totals("results", "release") == dict(Counter(key[:1] for key in true.elements()))
    assert len(totals("results", "tag.tenant")) == 101
    kept = totals("results", "release", "tag.tenant", "evaluator", "outcome")
    named = {key[:3] for key in kept if key[1] != "_other"}
    assert 900 < len(named) <= 1000
    assert all(kept.get(key) == count for key, count in true.items() if key[:3] in named)


def test_a_second_grading_counts_only_what_changed():
    measurements, run, other = Measurements(), run_of(), EvalResult("b", 1, True)
    for status, results, was_status, was in (
        ("passed", [PASSED], None, []),
        ("failed_quality", [FAILED, other], "passed", [PASSED]),
        ("failed_quality", [FAILED, other], "failed_quality", [FAILED, other]),
    ):
        measurements.add_status(run, status, was_status)
        measurements.add_results(run, results, was)
        measurements.add_detections(run, results, was)
    totals = recorded(measurements)
    assert totals("runs", "status") == {("passed",): 1}
    assert totals("runs.corrected", "was", "status") == {("passed", "failed_quality"): 1}
    assert totals("score", "evaluator") == {("a",): 1, ("b",): 1}
    for name, label in (("results", "evaluator"), ("detections", "check")):
        assert totals(name, label, "outcome") == {("a", "pass"): 1, ("b", "pass"): 1}
        assert totals(f"{name}.corrected", label, "was", "outcome") == {("a", "pass", "fail"): 1}


def test_feedback_is_counted_by_its_rating_and_without_its_texts():
    measurements = Measurements()
    given = [Annotation("thumbs", -1, comment="SECRET"), Annotation("thumbs", 1), Annotation("thumbs", label="SECRET")]
    measurements.add_feedback(run_of(), [*given, Annotation("stars", 1)])
    totals = recorded(measurements)
    assert totals.labels == {"suite", "source", "service", "release", "name", "rating"}
    rated = [("thumbs", "bad"), ("thumbs", "good"), ("thumbs", "unknown"), ("stars", "bad")]
    assert totals("feedback", "name", "rating") == dict.fromkeys(rated, 1)
