"""Record set-ups of setups.yaml: python -m tests.recording.businesses.record FOLDER NAME..."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.recording.record import CONFIG, ENVIRONMENTS, OTEL_PACKAGES, ROOT, install_packages, neutral

SETUPS = yaml.safe_load(Path(__file__).with_name("setups.yaml").read_text())
WEB_PACKAGES = ["fastapi", "httpx", "opentelemetry-instrumentation-fastapi"]


def record(name, into):
    print(name, flush=True)
    setup = {"variables": {}, "setup": [], "skip": [], **SETUPS["setups"][name]}
    packages = SETUPS["environments"][setup["environment"]] + WEB_PACKAGES
    install_packages(setup["environment"], packages)
    if node := setup.get("node"):
        install_packages(node, SETUPS["environments"][node])
    job = json.dumps(setup | {"packages": packages + OTEL_PACKAGES})
    with tempfile.TemporaryDirectory() as home:
        env = CONFIG["variables"] | {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "PYTHONPATH": str(ROOT),
            "RECORD_NODE": str(ENVIRONMENTS / (node or "")),
            "RECORD_CONTENT": "off" if name.endswith("-off") else "on",
            "OTEL_SERVICE_NAME": setup["app"].partition(":")[0],
        }
        python = ENVIRONMENTS / setup["environment"] / "bin/python"
        command = [python, "-m", "tests.recording.businesses.stage", job]
        subprocess.run(command, env=env, cwd=home, stdin=subprocess.DEVNULL, check=True)
        recording = json.loads(Path(home, "recording.json").read_text())
    lines = "".join(json.dumps(export, separators=(",", ":")) + "\n" for export in recording.pop("exports"))
    (into / name).mkdir(parents=True, exist_ok=True)
    (into / name / "traces.jsonl").write_text(neutral(lines, home))
    (into / name / "expected.json").write_text(json.dumps({"producer": name, **recording}, indent=1) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", metavar="NAME", choices=SETUPS["setups"])
    options = parser.parse_args()
    for name in options.names:
        record(name, options.folder)
