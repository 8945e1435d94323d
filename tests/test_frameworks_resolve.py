"""The frameworks that docs/tracing.md lists can be installed beside tracegrade. This asks the package index."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from packaging.version import Version

from tests.support.optional import ROOT, need_module

TABLE_ROW = re.compile(r"^\|[^|]+\| `([\w-]+)` \| ([\d.]+) \|$", re.MULTILINE)
FRAMEWORKS = dict(TABLE_ROW.findall((ROOT / "docs/tracing.md").read_text("utf-8")))


def resolved_version(package, requirements, cache_first=False):
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", "--python-version", "3.12"]
    for options in (["--offline"], []) if cache_first else ([],):
        done = subprocess.run(command + options, input="\n".join(requirements), capture_output=True, text=True)
        if done.returncode == 0:
            return Version(re.search(rf"^{package}==(\S+)", done.stdout, re.MULTILINE)[1])
    pytest.fail(done.stderr)


@pytest.fixture(scope="module")
def resolutions():
    """All at once, since nearly all the time is spent waiting for the index."""
    need_module("uv")
    project = need_module("tomllib").loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    ours = project["dependencies"] + project["optional-dependencies"]["server"]

    def beside_ours(package):
        # Pinned to what it gets alone, because in a conflict a resolver silently falls back to an old release.
        alone = resolved_version(package, [package])
        return resolved_version(package, [*ours, f"{package}=={alone}"], cache_first=True)

    with ThreadPoolExecutor(8) as pool:
        yield {package: pool.submit(beside_ours, package) for package in FRAMEWORKS}


def test_the_table_has_the_frameworks_with_the_tightest_pins():
    assert FRAMEWORKS.keys() >= {"google-adk", "agent-framework-core", "livekit-agents", "aws-opentelemetry-distro"}


@pytest.mark.parametrize("package", FRAMEWORKS)
def test_it_resolves_beside_the_newest_release_that_can_be_installed(package, resolutions):
    assert resolutions[package].result() >= Version(FRAMEWORKS[package])
