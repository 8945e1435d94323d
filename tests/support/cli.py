"""The command line, run as users run it."""

import json
import subprocess
import sys

COMMAND = [sys.executable, "-m", "tracegrade"]


def tracegrade(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)


def runs_in(*arguments, **options):
    done = tracegrade("runs", "--json", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.split("\n") if line]


def refused(*arguments, **options):
    """The message of a command that must exit 2 without a traceback."""
    done = tracegrade(*arguments, **options)
    assert done.returncode == 2, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def without_times(path):
    """A saved report, less what depends on when it was made."""
    report = json.loads(path.read_bytes())
    for trial in (trial for case in report["cases"] for trial in case["trials"]):
        del trial["recorded_at"], trial["digest"]
    return report
