"""In a folder, traces are either read or reported, and other things are harmless however they are packed."""

import bz2
import gzip
import io
import lzma
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.otlp.reading import numbers, read, read_bytes, request, requests, span
from tests.sources.test_sources import OTHER_THINGS
from tests.support.encodings import ENCODINGS, compact, json_lines
from tests.support.optional import need_shared
from tracegrade.otlp import NotTraces

LINES = json_lines(requests(40))


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("day/guide.md", LINES)
        archive.writestr("day/data", data)
    return file.getvalue()


def tarred(*files):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for number, data in enumerate(files):
            member = tarfile.TarInfo(f"./day/{number}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


PACKINGS = {
    "xz": lambda data: lzma.compress(data, preset=0),
    "bz2": lambda data: bz2.compress(data, 1),
    "zip": zipped,
    "tar": tarred,
    "tar.gz": lambda data: gzip.compress(tarred(data), 1),
    "zip.gz": lambda data: gzip.compress(zipped(gzip.compress(data, 1)), 1),
    "utf-16": lambda data: data.decode(errors="replace").encode("utf-16"),
}


def read_folder(folder, name, data):
    (folder / name).write_bytes(data)
    return read(folder)


@pytest.mark.parametrize("packing", PACKINGS)
def test_packed_traces_are_read(packing, tmp_path):
    records, problems = read_folder(tmp_path, "old", PACKINGS[packing](LINES))
    assert (numbers(records), problems) == (list(range(40)), [])


@pytest.mark.parametrize("packing", PACKINGS)
def test_packed_traces_that_were_cut_are_a_problem(packing, tmp_path):
    data = PACKINGS[packing](LINES)
    assert read_folder(tmp_path, "old", data[: len(data) // 2])[1]


def test_a_tar_cut_between_two_files_is_a_problem(tmp_path):
    records, problems = read_folder(tmp_path, "old", tarred(compact(request(span(0))), LINES)[:1024])
    assert (numbers(records), [problem.cause for problem in problems]) == ([0], ["the tar archive is cut short"])


@pytest.mark.parametrize("packing", PACKINGS)
def test_packed_files_of_something_else_are_harmless(packing, tmp_path):
    assert read_folder(tmp_path, "old", PACKINGS[packing](OTHER_THINGS["expected.json"])) == ([], [])
    with pytest.raises(NotTraces, match="old does not hold traces"):
        read(tmp_path / "old")


@pytest.mark.parametrize("name", [name for name in ENCODINGS if "zstd" not in name and "gzip" not in name])
@pytest.mark.parametrize("cut", [41, 200])
def test_a_rotated_file_with_a_cut_start_is_a_problem(name, cut, tmp_path):
    assert read_folder(tmp_path, "otel.log.1", ENCODINGS[name](requests(5))[cut:])[1]


UNREAD = {
    "t.jsonl.2": json_lines([request(span(0, "x" * 1000))])[-500:],
    "t.jsonl-20270102.gz": gzip.compress(gzip.compress(LINES)[99:]),
    "long-first-line": json_lines([request(span(0, "x" * 1_200_000)), request(span(1))])[500:],
    "app.log": b"starting up\n" * 100_000 + ENCODINGS["console"](requests(1)),
    "container.log": json_lines({"log": line.decode(), "stream": "stdout"} for line in LINES.splitlines()),
    "no-mark.log": LINES.decode().encode("utf-16-le"),
    "otel_logs.tsv": b"Timestamp\tTraceId\tBody\tLogAttributes\n2027-01-02 10:00:00\t1\ta\\nb\t{}\n",
    "t.7z": b"7z\xbc\xaf\x27\x1c" + bytes(range(200)),
    "t.lz4": b"\x04\x22\x4d\x18" + bytes(range(200)),
    "cut.parquet": b"PAR1" + bytes(range(200)),
    "deep": tarred(tarred(tarred(tarred(LINES)))),
}


@pytest.mark.parametrize("name", UNREAD)
def test_what_cannot_be_read_is_a_problem(name, tmp_path):
    _, problems = read_folder(tmp_path, name, UNREAD[name])
    assert problems[0].source.startswith(str(tmp_path / name))


def test_parquet_without_its_extra_is_a_problem_that_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "tracegrade[parquet]" in read_folder(tmp_path, "t", b"PAR1....PAR1")[1][0].cause


def test_prose_and_a_report_that_quote_traces_are_harmless(tmp_path):
    (tmp_path / "README.txt").write_bytes(b"A span has a startTimeUnixNano, like so: " + LINES[:300])
    report = compact({"schema": "multivon.report/v2", "cases": [{"output": request(span(0))}]})
    assert read_folder(tmp_path, "report.json", report) == ([], [])


def test_a_store_in_a_subfolder_is_read(tmp_path):
    store = next(Path(need_shared("released")).rglob("tracegrade.sqlite"))
    (tmp_path / "old" / "data").mkdir(parents=True)
    shutil.copyfile(store, tmp_path / "old" / "data" / store.name)
    expected, _ = read(tmp_path / "old" / "data")
    assert expected
    assert read(tmp_path) == (expected, [])
    assert "database" in read_bytes(tmp_path, tarred(store.read_bytes()))[1][0].cause
