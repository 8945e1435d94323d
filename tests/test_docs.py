"""Every example in the manual runs, in a copy of the bundled example, with a loopback model server.

A block whose first line is `# name.ext` is saved as that file. A page's other Python blocks run as one program.
In a console block each `$ command` must exit 0, or N when its line ends in `# exits N`. Shell blocks are not run,
but their commands must parse.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from tests.support.model_server import ModelServer
from tests.support.optional import ROOT, need_module
from tests.support.otlp_sink import Sink
from tracegrade.cli import tracegrade
from tracegrade.dialects import DIALECTS
from tracegrade.model.gaps import REMEDIES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGE_NAME = re.compile(r"(?<![\w/])(docs/[\w-]+\.md)(?:#([\w-]+))?")
TEXT_SUFFIXES = {".py", ".html", ".js", ".md", ".yaml", ".yml", ".sh", ".txt"}
RUN_ELSEWHERE = {"regressions.md": "test_regression_loop.py, which has a server"}
EXTRAS = {"integrations.md": ["inspect_ai", "gymnasium", "datasets", "sklearn", "PIL", "pypdfium2", "av", "duckdb"]}


def steps_of(page, folder):
    """Save the page's files, and yield each command with its exit code."""
    program = []
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if named := re.match(r"# ([\w/-]+\.\w+)\n", text):
            (folder / named[1]).parent.mkdir(exist_ok=True)
            (folder / named[1]).write_text(text, "utf-8")
        elif language == "python":
            program.append(text)
        elif language == "console":
            for command in re.findall(r"^\$ (?!cd examples/support$)(.*)", text.replace("\\\n", ""), re.MULTILINE):
                if program:
                    yield run_program(program, folder)
                yield command, int(code[1]) if (code := re.search(r"# exits (\d)$", command)) else 0
    if program:
        yield run_program(program, folder)


def run_program(program, folder):
    (folder / "page.py").write_text("\n".join(program), "utf-8")
    return "python page.py", 0


@pytest.mark.parametrize("page", [page for page in PAGES if page.name not in RUN_ELSEWHERE], ids=lambda page: page.name)
def test_examples(page, tmp_path):
    for module in EXTRAS.get(page.name, ()):
        need_module(module)
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples") / "support"
    with ModelServer() as model, Sink() as sink:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        variables = {**os.environ, **model.env, **sink.env(), "PATH": path, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        for command, code in steps_of(page, folder):
            done = subprocess.run(command, shell=True, cwd=folder, env=variables, capture_output=True, text=True)
            assert done.returncode == code, f"{command}\n{done.stdout}{done.stderr}"


def test_shell_blocks_name_real_commands_and_options():
    blocks = [text for page in PAGES for language, text in BLOCK.findall(page.read_text("utf-8")) if language == "sh"]
    lines = [shlex.split(line, comments=True) for line in re.findall(r"(?m)^tracegrade (.*)", "\n".join(blocks))]
    assert lines
    for name, *arguments in lines:
        command = tracegrade.get_command(click.Context(tracegrade), name)
        command.make_parser(click.Context(command)).parse_args(arguments)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", BLOCK.sub("", page.read_text("utf-8"))):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_pages_that_other_files_name_exist():
    folders = ("src", "tests", "benchmarks", "collectors", "examples", ".ci")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in TEXT_SUFFIXES]
    named = {found for path in files if path.is_file() for found in PAGE_NAME.findall(path.read_text("utf-8"))}
    assert named
    for file, anchor in named:
        assert (ROOT / file).exists(), file
        assert not anchor or anchor in anchors_of(ROOT / file), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text("utf-8")] == []


def test_the_manual_gives_the_advice_that_the_command_gives():
    producers, importing = (
        (ROOT / "docs" / name).read_text("utf-8").replace("`", "") for name in ("tracing.md", "importing.md")
    )
    assert [d.name for d in DIALECTS if d.capture_hint and d.capture_hint not in producers] == []
    assert [code for code in REMEDIES if code not in importing] == []
