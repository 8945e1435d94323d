"""Things that a test needs beyond the core install. They skip on a user's machine and fail in CI."""

import importlib
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = Path(os.environ.get("TRACEGRADE_TOOLS", Path.home() / ".cache" / "tracegrade-tools"))


def missing(what):
    if os.environ.get("TRACEGRADE_REQUIRE_ALL"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"needs {what}", allow_module_level=True)


def need_module(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        missing(f"the Python package {name}")


def need_tool(path):
    """A file that a script in .ci/tools installs, such as "jaeger/bin/jaeger-all-in-one"."""
    return TOOLS / path if (TOOLS / path).exists() else missing(f"{path} (see .ci/tools)")


def need_program(name):
    return shutil.which(name) or missing(f"{name} on PATH")


def need_shared(path):
    """Reference data that is kept beside the checkout."""
    found = ROOT.parent / "shared" / path
    return found if found.exists() else missing(f"../shared/{path}")
