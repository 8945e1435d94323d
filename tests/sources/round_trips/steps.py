"""What the scripts share. They run in the backends' environments, so this uses only the standard library."""

import json
import subprocess
import time
from contextlib import contextmanager, suppress
from urllib.request import Request, urlopen


def call(url, body=None, **headers):
    kind = "application/x-protobuf" if isinstance(body, bytes) else "application/json"
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    with urlopen(Request(url, data, {"Content-Type": kind} | headers)) as response:
        return response.read()


def wait_for(check):
    for _ in range(1200):
        with suppress(OSError):
            if check():
                return
        time.sleep(0.5)
    raise TimeoutError


@contextmanager
def running(command, health, **options):
    with subprocess.Popen(command, **options) as server:
        try:
            wait_for(lambda: call(health))
            yield
        finally:
            server.terminate()


def place(folder, form, producer):
    (folder / form / producer).mkdir(parents=True, exist_ok=True)
    return folder / form / producer / "traces.jsonl"
