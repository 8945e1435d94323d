import gzip
import io
import os
import pickle
import sys
import tempfile
import threading
import zipfile

import fsspec
import pytest

from tests.otlp.reading import numbers, read, read_bytes, requests
from tests.support.encodings import compact, json_lines, pretty, protobuf
from tracegrade.model.errors import InputError
from tracegrade.otlp import EmptySource, NotTraces
from tracegrade.sources import find_parts, read_part

ONE, TWO, THREE = requests(3)
OTHER_THINGS = {
    "README": b"# Traces\n\nRecorded on Monday.\n",
    "notes.txt": b"[draft] see the wiki\n",
    "config.ini": b"[server]\nport = 1\n",
    "expected.json": pretty({"runs": [{"trace_id": "a" * 32}]}),
    "report.json": compact({"schema": "multivon.report/v2", "cases": [{"output": "x" * 1000}] * 6000}),
    "cases.jsonl": json_lines([{"input": "hi", "metadata": {"trace_id": "a" * 32}}] * 20_000),
    "app.log": json_lines([{"traceId": "a" * 32, "id": 7, "timestamp": "noon", "message": "hi"}]),
    "rows.json": compact([{"id": 1, "name": "a"}]),
    "table.csv.gz": gzip.compress(b"a,b\n1,2\n", mtime=0),
    "logo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
}


def fill(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def test_folders_are_read_in_order_and_each_file_once(tmp_path):
    fill(tmp_path, {"b/z.pb": protobuf(TWO), "a.jsonl": compact(ONE), "c[1].gz": gzip.compress(compact(THREE))})
    (tmp_path / "d-link").symlink_to(tmp_path / "a.jsonl")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    records, problems = read(tmp_path, tmp_path / "b" / ".." / "a.jsonl", f"{tmp_path}/*.jsonl", tmp_path / "c[1].gz")
    assert (numbers(records), problems) == ([0, 1, 2], [])
    assert numbers(read(f"{tmp_path}/b/*.pb")[0]) == [1]


def test_other_files_in_a_folder_are_passed_over(tmp_path):
    quoted = {"guide.md": b"Like so:\n" + compact(TWO), ".old/t.jsonl": compact(TWO), "new.jsonl": b"", "blank": b"\n"}
    fill(tmp_path, OTHER_THINGS | quoted | {"traces": compact(ONE)})
    records, problems = read(tmp_path)
    assert (numbers(records), problems) == ([0], [])


@pytest.mark.parametrize("data", [b"\0" * 500, b"garbage", compact(ONE).decode().encode("utf-16-le")])
def test_an_unreadable_file_with_a_trace_files_name_is_a_problem(data, tmp_path):
    fill(tmp_path, {"a.jsonl": compact(ONE), "b.jsonl": data})
    records, problems = read(tmp_path)
    assert (numbers(records), [problem.source for problem in problems]) == ([0], [str(tmp_path / "b.jsonl")])


@pytest.mark.parametrize("name", OTHER_THINGS)
def test_a_named_file_of_something_else_is_refused(name, tmp_path):
    with pytest.raises(NotTraces, match="input does not hold traces"):
        read_bytes(tmp_path, OTHER_THINGS[name])


def test_text_before_a_document_is_named_as_the_cause(tmp_path):
    with pytest.raises(NotTraces, match="other text before its JSON"):
        read_bytes(tmp_path, b"```json\n" + pretty(ONE))


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf\r\n", gzip.compress(b"", mtime=0)])
def test_an_empty_file_is_called_empty(data, tmp_path):
    with pytest.raises(EmptySource, match="input is empty"):
        read_bytes(tmp_path, data)


@pytest.mark.parametrize("data", [b"{}", b"[]", b'{"resourceSpans": []}', b'{"data": [], "errors": null}'])
def test_an_export_of_nothing_is_no_fault(data, tmp_path):
    assert read_bytes(tmp_path, data) == ([], [])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{}/gone", "does not exist"),
        ("{}/*.jsonl", "No trace files"),
        ("{}", "No trace files"),
        ("memory://gone", "does not exist"),
        ("s4://bucket", "cannot be read"),
    ],
)
def test_nothing_there_is_an_error(source, message, tmp_path):
    with pytest.raises(InputError, match=message):
        find_parts([source.format(tmp_path)])


def test_a_file_that_shrinks_after_it_was_split_is_a_problem(tmp_path):
    (tmp_path / "live").write_bytes(json_lines(requests(20)))
    parts, problems = find_parts([tmp_path / "live"], part_bytes=2000), []
    (tmp_path / "live").write_bytes(json_lines(requests(1)))
    assert list(read_part(parts[-1], problems)) == []
    assert "shorter" in problems[0].cause


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(protobuf(TWO)))))
    assert [(part.portable, part.size) for part in find_parts(["-"])] == [(False, None)]
    assert numbers(read("-")[0]) == [1]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[compact(TWO)], daemon=True).start()
    assert not find_parts([pipe])[0].portable
    assert numbers(read(pipe)[0]) == [1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/fd")
def test_a_deleted_file_such_as_a_here_document():
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(compact(TWO))
        assert numbers(read(f"/dev/fd/{file.fileno()}")[0]) == [1]


def test_urls_as_the_s3_exporter_lays_them_out(tmp_path):
    root = f"memory://{tmp_path.name}"
    files = {
        "year=2027/a.binpb": protobuf(ONE),
        "year=2027/b.json.gz": gzip.compress(compact(TWO)),
        "README": b"hi",
        ".x/c": compact(THREE),
    }
    fsspec.filesystem("memory").pipe({f"{root}/{name}": data for name, data in files.items()})
    records, problems = read(root, f"{root}/year=2027/a.binpb")
    assert (numbers(records), problems) == ([0, 1], [])
    assert numbers(read(f"{root}/**/*.gz")[0]) == [1]


def test_remote_parts_are_split_and_pickled(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("day/t.jsonl", json_lines(requests(30)) + b'{"resourceSpans":[')
    parts = pickle.loads(pickle.dumps(find_parts([f"zip://day::file://{tmp_path}/t.zip"], part_bytes=2000)))
    problems = []
    assert len(parts) > 3
    assert [n for part in parts for batch in read_part(part, problems) for n in numbers(batch)] == list(range(30))
    assert [problem.place for problem in problems] == ["line 31"]
