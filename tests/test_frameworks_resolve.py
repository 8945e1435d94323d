"""The frameworks that docs/tracing.md lists can be installed beside tracegrade. This asks the package index."""

import re
import subprocess
import sys

import pytest
from packaging.version import Version

from tests.support.optional import ROOT, need_module

FRAMEWORKS = dict(
    re.findall(r"^\|[^|]+\| `([\w-]+)` \| ([\d.]+) \|$", (ROOT / "docs/tracing.md").read_text("utf-8"), re.M)
)


def resolve(requirements, *options):
    need_module("uv")
    command = [
        sys.executable,
        "-m",
        "uv",
        "pip",
        "compile",
        "-",
        "--quiet",
        "--no-annotate",
        "--python-version",
        "3.12",
    ]
    done = subprocess.run([*command, *options], input="\n".join(requirements), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return dict(re.findall(r"^([\w.-]+)==(\S+)", done.stdout, re.M))


@pytest.fixture(scope="module")
def newest():
    """Asked for apart, because beside a conflict a resolver silently falls back to an old release."""
    return resolve(FRAMEWORKS, "--no-deps")


def test_the_table_has_the_frameworks_with_the_tightest_pins():
    assert FRAMEWORKS.keys() >= {"google-adk", "agent-framework-core", "livekit-agents", "aws-opentelemetry-distro"}


@pytest.mark.parametrize("package", FRAMEWORKS)
def test_it_resolves_beside_the_newest_release(package, newest):
    project = need_module("tomllib").loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    ours = project["dependencies"] + project["optional-dependencies"]["server"]
    assert Version(newest[package]) >= Version(FRAMEWORKS[package])
    assert resolve([*ours, f"{package}=={newest[package]}"])[package] == newest[package]
