"""A real `tracegrade ui` on loopback, and traces of a shop whose second release goes wrong."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode

from tests.server.running import PATIENCE_S, PRICES, TRACEGRADE, agent_run, call
from tracegrade.otlp.writing import encode_json

START_NS = 1_798_848_000 * 10**9
"""2027-01-02 00:00 UTC."""
MARKUP = "<script>window.ran=1</script><img src=/x onerror=window.ran=1>{{7*7}}"


def shop_spans():
    """120 runs, ten minutes apart and three to a conversation. From the 61st, every other tool call fails."""
    for number in range(1, 121):
        answer = {7: MARKUP, 8: "It left the warehouse yesterday."}.get(number, "It ships today.")
        failing, start = number > 60 and number % 2 == 0, START_NS + number * 600 * 10**9
        for span in agent_run(number, answer=answer, tool_error=failing, seconds=1 + number / 100, start_ns=start):
            span.resource = span.resource | {"service.version": "2.0" if number > 60 else "1.0"}
            span.attributes |= {"gen_ai.conversation.id": f"chat-{(number - 1) // 3}", "tenant.id": f"t{number % 4}"}
            yield span


def write_shop(folder, config=""):
    (folder / "shop.json").write_bytes(encode_json(shop_spans()))
    (folder / "tracegrade.yaml").write_text(PRICES + config)
    return folder


def run_name(number):
    return f"{number:032x}-{1:016x}"


class App:
    def __init__(self, printed, token=None):
        self.link = re.search(r"http://127\S+?/(\?token=[\w-]+)?(?![\w?])", printed)[0]
        self.origin, _, query = self.link.rpartition("/")
        self.port, self.token = int(self.origin.rpartition(":")[2]), token or query.removeprefix("?token=")

    def get(self, path, body=None, **headers):
        headers = {name.replace("_", "-").title(): value for name, value in headers.items()}
        return call(self.port, path, body, {"Authorization": f"Bearer {self.token}"} | headers)

    def data(self, path):
        answer = self.get(path, accept="application/json")
        assert answer.status == 200, answer.body
        return json.loads(answer.body)

    def label(self, number, headers=(), **fields):
        form = {"content_type": "application/x-www-form-urlencoded", **dict(headers)}
        return self.get(f"/runs/{run_name(number)}/labels", urlencode(fields), **form)

    def labels(self, number):
        found = self.data(f"/runs/{run_name(number)}")["shown"]["run"]["annotations"]
        return [(each["name"], each["label"], each["comment"]) for each in found]


@contextmanager
def ui(folder, *sources, env=()):
    command = [*TRACEGRADE, "ui", *(sources or ["shop.json"]), "--listen", "127.0.0.1:0"]
    variables = os.environ | dict(env)
    with subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield App(process.stdout.readline(), variables.get("TRACEGRADE_UI_TOKEN"))
        finally:
            process.terminate()
            assert process.wait(PATIENCE_S) == 0
