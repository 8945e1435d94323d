import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.optional import ROOT, need_program


def test_the_example_workflow_accepts_a_first_run_and_rejects_a_regression(tmp_path):
    steps = yaml.safe_load((ROOT / "examples/github-actions.yml").read_bytes())["jobs"]["grade"]["steps"]
    [script] = [step["run"] for step in steps if step.get("name") == "Grade"]
    folder = shutil.copytree(ROOT / "examples/support", tmp_path / "repository")
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def grade(traces):
        shutil.copy(folder / traces, folder / "traces.jsonl")
        return subprocess.run([need_program("bash"), "-ec", script], cwd=folder, env=variables).returncode

    assert grade("yesterday.jsonl") == 0
    shutil.copy(folder / "out/report.json", folder / "baseline.json")
    assert grade("today.jsonl") == 1
    assert "Against the baseline" in (folder / "out/summary.md").read_text("utf-8")
