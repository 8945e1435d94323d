"""Feedback, whenever and however it comes."""

import json

from tests.server.running import Server, agent_run, agent_runs, eventually
from tests.store.filling import select
from tracegrade.model.annotations import Annotation, annotation_record
from tracegrade.otlp.writing import encode_json
from tracegrade.store.annotating import annotate


def thumbs(number, **fields):
    return {"trace_id": f"{number:032x}", "name": "thumbs", "score": 0} | fields


def tell(server, body, **headers):
    return server.post(json.dumps(body), "/v1/feedback", **headers)


def test_it_may_come_before_or_after_its_trace_and_counts_once(tmp_path):
    with Server(tmp_path, config="evaluators: [no_bad_feedback]") as server:
        assert tell(server, thumbs(1)).status == 200
        assert select(server.data, "SELECT run_id, name FROM annotations") == [(None, "thumbs")]
        server.send(*agent_runs([1, 2, 3]))
        server.wait_for("runs_total", 3)
        event = encode_json([annotation_record(Annotation("tone", 1, source="judge"), f"{3:032x}", time_ns=10**18)])
        for _ in range(2):
            assert tell(server, [thumbs(1), thumbs(2, comment="Wrong order")]).status == 200
            assert server.post(event, "/v1/logs").status == 200
            server.wait_for("feedback_total", 3, service="shop")
        assert server.metric("server_resent_total") == 4
        assert server.metric("runs_total", status="failed_quality") == 1
        assert server.metric("runs_corrected_total", status="failed_quality") == 1
        assert server.metric("server_regraded_total") == 0
        stored = select(
            server.data, "SELECT run_id NOTNULL, name, score, comment, source FROM annotations ORDER BY trace_id"
        )
        assert stored == [
            (1, "thumbs", 0, None, "api"),
            (1, "thumbs", 0, "Wrong order", "api"),
            (1, "tone", 1, None, "judge"),
        ]

        annotate(server.data, 1, Annotation("verdict", label="bad", source="ui"))
        server.wait_for("feedback_total", 1, name="verdict")


def test_a_1_is_no_longer_good_once_its_name_has_a_greater_score(tmp_path):
    outcomes = "SELECT outcome FROM results JOIN runs USING (run_id) WHERE decides ORDER BY trace_id"
    with Server(tmp_path, config="evaluators: [no_bad_feedback]") as server:
        tell(server, [thumbs(1, name="helpfulness", score=1), thumbs(3, score=1)])
        server.send(*agent_runs([1, 2, 3]))
        server.wait_for("runs_total", 3)
        assert select(server.data, outcomes) == [("pass",), ("skipped",), ("pass",)]
        tell(server, thumbs(2, name="helpfulness", score=4))
        tell(server, thumbs(1, name="helpfulness", score=1))
        eventually(lambda: select(server.data, outcomes) == [("skipped",), ("skipped",), ("pass",)])
        server.wait_for("feedback_total", 3)
        assert select(server.data, "SELECT count(*) FROM annotations") == [(3,)]


def test_bad_feedback_is_refused_whole_with_its_cause(tmp_path):
    with Server(tmp_path, env={"TRACEGRADE_SERVER_TOKEN": "secret"}) as server:
        for body, cause in [
            ([thumbs(1), thumbs(2, trace_id="7")], b"32 hex"),
            (thumbs(1, score=None), b"no score"),
            (7, b"object"),
        ]:
            answer = tell(server, body)
            assert (answer.status, cause in answer.body) == (400, True)
        assert server.post(b"{", "/v1/feedback").status == 400
        assert tell(server, thumbs(1), content_type="text/plain").status == 415
        assert tell(server, thumbs(1), authorization="Bearer other").status == 401
        assert select(server.data, "SELECT * FROM annotations") == []


def test_a_full_store_refuses_data_rather_than_delete_a_labelled_run(tmp_path):
    with Server(tmp_path, "--retention", "0.1s") as server:
        tell(server, thumbs(1))
        server.send(*agent_run(1)[:2])
        server.send(*agent_run(1)[2:], *agent_run(2))
        eventually(lambda: server.metric("runs_total") == 2 and len(server.results()) == 1)
    with Server(tmp_path, "--max-size", "10kB") as server:
        assert server.post(encode_json(agent_run(3))).status == 503
        assert [result.trials[0].run.annotations[0].name for result in server.results()] == ["thumbs"]
