"""These frameworks can be installed beside tracegrade. This asks the package index."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from packaging.version import Version

from tests.support.optional import ROOT, need_module

# Each with the earliest release that counts, so that an index with only old ones cannot pass.
FRAMEWORKS = {
    "agno": "3.3.7",
    "autogen-agentchat": "0.7.5",
    "aws-opentelemetry-distro": "0.22.0",
    "azure-monitor-opentelemetry": "1.8.12",
    "crewai": "1.15.56",
    "google-adk": "2.17.1",
    "haystack-ai": "3.6.0",
    "langgraph": "1.3.6",
    "livekit-agents": "1.8.10",
    "llama-index": "0.14.26",
    "agent-framework-core": "1.29.0",
    "openai-agents": "0.30.0",
    "pydantic-ai": "2.85.0",
    "semantic-kernel": "1.45.0",
    "strands-agents": "1.72.0",
}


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


@pytest.mark.parametrize("package", FRAMEWORKS)
def test_it_resolves_beside_the_newest_release_that_can_be_installed(package, resolutions):
    assert resolutions[package].result() >= Version(FRAMEWORKS[package])
