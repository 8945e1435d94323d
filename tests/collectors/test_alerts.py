"""The whole way: an instrumented agent, a Collector, the server, Prometheus, and alerts that fire."""

import subprocess
import time

from tests.collectors.running import FOLDER, TOKEN, Collector, Prometheus, ask_agent
from tests.server.running import Server, eventually, free_port
from tests.support.model_server import Usage
from tests.support.optional import need_tool
from tests.support.otlp_sink import Sink
from tracegrade.model.annotations import Annotation, annotation_record
from tracegrade.otlp.writing import encode_json

GOOD = {"release": "1", "usage": Usage(2000, 20, cache_read_tokens=1500), "question": "Where is order {}?", "score": 1}
BAD = {"release": "2", "usage": Usage(4000, 20), "question": "I lost order {}.", "score": -1}


def test_promtool_passes_the_alert_rules():
    promtool = need_tool("prometheus/usr/bin/promtool")
    run = subprocess.run([promtool, "test", "rules", "alerts.test.yml"], cwd=FOLDER / "prometheus", capture_output=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_a_bad_release_fires_the_alerts_that_name_its_faults(tmp_path):
    port, rated = free_port(), set()

    def traffic(count, release, usage, question, score):
        ask_agent(collector, *map(question.format, range(count)), release=release, usage=usage)
        prometheus.wait_for(runs=len(rated) + count)
        new = {result.trials[0].run.trace_id for result in server.results()} - rated
        thumbs = Annotation("thumbs", score)
        collector.post(encode_json(annotation_record(thumbs, trace_id, time_ns=time.time_ns()) for trace_id in new))
        rated.update(new)
        return prometheus.wait_for(feedback=len(rated))

    with (
        Sink() as backend,
        Server(tmp_path, "--metrics", f"127.0.0.1:{port}", "--quiet-time", "2s", env=TOKEN) as server,
        Prometheus(tmp_path, port) as prometheus,
    ):
        env = {"TRACEGRADE_ENDPOINT": f"http://127.0.0.1:{server.ports['http']}", **TOKEN}
        with Collector("to-server.yaml", tmp_path, env | {"TRACING_BACKEND": backend.grpc_address}) as collector:
            # increase() starts from a series' first sample, so each release starts with one run.
            traffic(1, **BAD)
            traffic(1, **GOOD)
            deployed = traffic(55, **GOOD)
            now = traffic(55, **BAD)
        assert prometheus.firing() == set()

        # The rules as they are, but that the two stretches of traffic stand for the day and the hour.
        hour = f"[{int((now - deployed + 1) * 1000)}ms] @ {now}"
        prometheus.rewrite_rules({"[1d] offset 1h": f"[1d] @ {deployed}", "[1h]": hour, "for: 15m": "for: 0s"})
        expected = {
            "no_tool_errors passes over 5 points less often for shop than the day before.",
            "A run of shop 2 costs over half as much again as the day before.",
            "shop 2 reads over 20 points less of its input from cache than the day before.",
            "thumbs is bad over 10 points more often for shop 2 than the day before.",
            "no_tool_errors finds over 5 points more problems in shop 2 than the day before.",
        }
        eventually(lambda: expected <= prometheus.firing())
        assert not [summary for summary in prometheus.firing() if "shop 1" in summary]

        prometheus.rewrite_rules({"for: 5m": "for: 0s"})
        server.kill()
        eventually(
            lambda: f"127.0.0.1:{port} is down, or over five minutes behind with grading." in prometheus.firing()
        )
