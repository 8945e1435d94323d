import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections import Counter
from pathlib import Path

import pytest

import tracegrade
from tests.support.corpus import traces_path
from tests.support.optional import ROOT, need_module, need_program


def test_type_checkers_see_the_names_that_exist():
    stub = ast.parse(Path(tracegrade.__file__).with_suffix(".pyi").read_text())
    imports = {
        alias.name: node.module for node in stub.body if isinstance(node, ast.ImportFrom) for alias in node.names
    }
    assert sorted(imports) == ast.literal_eval(stub.body[-1].value) == tracegrade.__all__
    for name, module in imports.items():
        assert getattr(tracegrade, name) is getattr(sys.modules[module], name)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installed_outside_the_checkout_it_grades(tmp_path, route):
    need_module("build")
    source, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if route == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", source)
        [package] = (tmp_path / "dist").glob("*.whl")
    else:
        git = [need_program("git"), "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
            run(*git, *step)
        package = f"git+{source.as_uri()}"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, package)
    assert (target / "tracegrade/py.typed").exists()
    # Without site, the checkout's editable install is out of sight and only its dependencies are borrowed.
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join([str(target), sysconfig.get_path("purelib")])}
    grade = [sys.executable, "-S", target / "bin/tracegrade", "grade", traces_path("otel-langchain")]
    done = subprocess.run(
        [*grade, "--report", "r.json", "--html", "r.html"], cwd=tmp_path, env=variables, capture_output=True
    )
    assert (done.returncode, done.stdout.split()[:1]) == (1, [b"REJECT"]), done.stderr
    assert "refund_order" in (tmp_path / "r.html").read_text("utf-8")
    check = "import json, tracegrade.report_schema as s; s.validate_report(json.load(open('r.json', 'rb')))"
    run(sys.executable, "-S", "-c", check, cwd=tmp_path, env=variables)


def test_a_class_name_has_one_meaning():
    sources = (path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    names = Counter(name for source in sources for name in re.findall(r"(?m)^class ([A-Z]\w*)", source))
    assert [name for name, count in names.items() if count > 1] == []
