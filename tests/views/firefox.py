"""Debian's Firefox, driven over WebDriver BiDi. Playwright sends it commands that only newer versions know."""

import asyncio
import json
from contextlib import closing, contextmanager

from tests.server.running import PATIENCE_S, eventually, free_port, program
from tests.support.optional import need_module, need_program

aiohttp = need_module("aiohttp")

PREFERENCES = {
    "network.dns.disabled": True,
    "toolkit.telemetry.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
}


class Tab:
    def __init__(self, loop, socket):
        self._loop, self._socket, self.errors = loop, socket, []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        self._loop.run_until_complete(self._socket.send_json({"id": 1, "method": method, "params": params}))
        while (answer := self._loop.run_until_complete(self._socket.receive_json(timeout=PATIENCE_S))).get("id") != 1:
            self.errors.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def reload(self):
        self._send("browsingContext.reload", context=self._context, wait="complete")

    def type(self, keys):
        presses = [{"type": move, "value": key} for key in keys for move in ("keyDown", "keyUp")]
        self._send(
            "input.performActions", context=self._context, actions=[{"type": "key", "id": "k", "actions": presses}]
        )

    def evaluate(self, script):
        done = self._send("script.evaluate", expression=script, target={"context": self._context}, awaitPromise=True)
        return done["result"].get("value")

    def shows(self, selector, text):
        eventually(lambda: text in (self.evaluate(f"document.querySelector({json.dumps(selector)})?.innerText") or ""))


@contextmanager
def firefox(profile):
    (profile / "user.js").write_text("".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in PREFERENCES.items()))
    port = free_port()
    command = need_program("firefox-esr"), "--headless", "--profile", profile, "--remote-debugging-port", str(port)

    async def connect():
        session = aiohttp.ClientSession()
        for _ in range(10 * PATIENCE_S):  # It listens before it takes sessions.
            try:
                return session, await session.ws_connect(f"ws://127.0.0.1:{port}/session")
            except aiohttp.ClientError:
                await asyncio.sleep(0.1)
        raise TimeoutError

    with program(*command, ports=[port]), closing(asyncio.new_event_loop()) as loop:
        session, socket = loop.run_until_complete(connect())
        try:
            yield Tab(loop, socket)
        finally:
            loop.run_until_complete(session.close())
