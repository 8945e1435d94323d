import pytest

from tracegrade.files.settings import load_settings, path_in
from tracegrade.files.writing import atomic_write
from tracegrade.model.errors import InputError


def test_writing_creates_folders_and_leaves_no_draft(tmp_path):
    with atomic_write(tmp_path / "a" / "b.json") as file:
        file.write(b"new")
    assert [(path.name, path.read_bytes()) for path in (tmp_path / "a").iterdir()] == [("b.json", b"new")]


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    (tmp_path / "b").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "b") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_links_and_private_permissions_survive(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    with atomic_write(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_bytes() == b"new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_standard_output_is_written_in_order(capfd):
    print("first")
    with atomic_write("/dev/stdout") as file:
        file.write(b"second")
    assert capfd.readouterr().out == "first\nsecond"


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot write"), atomic_write(tmp_path):
        pass


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "rate: 3e-7\r\ntags: [no, 007, 12:30, 2027-01-02, é]\r\non: true\r\nn: 1_000\r\nnone:\r\n"),
        (
            "a.json",
            '{"rate": 3e-7,\r\n\t"tags": ["no", "007", "12:30", "2027-01-02", "é"],'
            '"on": true, "n": 1000, "none": null}',
        ),
    ],
)
def test_settings_as_people_save_them(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    tags = ["no", "007", "12:30", "2027-01-02", "é"]
    assert load_settings(tmp_path / name) == {"rate": 3e-7, "tags": tags, "on": True, "n": 1000, "none": None}


def test_comments_and_quotes_within_text_raise_no_doubt(tmp_path):
    (tmp_path / "a.yml").write_text("a: max_cost #1\nb: Order # 1\nc: \u201cHi\u201d, I said", "utf-8")
    assert load_settings(tmp_path / "a.yml") == {"a": "max_cost", "b": "Order", "c": "\u201cHi\u201d, I said"}


def test_a_path_typed_on_windows_is_found_anywhere(tmp_path):
    assert path_in(tmp_path, ".\\data\\cases.csv") == tmp_path / "data" / "cases.csv"


def test_a_merged_key_may_be_overridden(tmp_path):
    (tmp_path / "a.yml").write_text("a: &base {x: 1, y: 2}\nb: {<<: *base, y: 3}")
    assert load_settings(tmp_path / "a.yml")["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.yaml", b"a: 1\nb: 2\na: 3", "a.yaml: line 3: the key 'a' appears twice"),
        ("a.json", b'{"a": 1, "a": 2}', "a.json: the key 'a' appears twice"),
        ("a.yaml", b"a:\n\t- 1", "a.yaml: line 2: not valid YAML"),
        ("a.json", b'{\n"a": }', "a.json: line 2: not valid JSON"),
        ("a.yaml", b"a: \xe9", "a.yaml: line 1: not UTF-8 text"),
        ("a.yaml", b"a: !!python/name:len", "a.yaml: line 1: not valid YAML"),
        ("a.yaml", b"a: 1\nb: {max_usd: 0,01}", "line 2: a comma ends a number"),
        ("a.yaml", b"b: {max_tokens: 1,000, c: 2}", "line 1: a comma ends a number"),
        ("a.yaml", "a: 1\nb: [\u201cdelete\u201d]".encode(), "line 2: .* has curly quotes"),
        ("a.yaml", b"a: Where is order #1041?", "line 1: the # after 'Where is order' would start a comment"),
        ("a.yaml", b'a: "C:\\Users"', "Write a path with /"),
        ("a.yaml", b"a: 1\n\x1a", "line 2: remove the control character U.001A"),
        ("a.json", "{\u201ca\u201d: 1}".encode(), "straight double quotes"),
        ("a.json", b'{"a": [1,\n]}', "Remove the comma"),
        ("a.json", b'{"a": TRUE}', "in lower case"),
        ("a.yaml", None, "Cannot read .*a.yaml"),
    ],
)
def test_bad_settings_name_the_file_and_cause(tmp_path, name, data, message):
    if data:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        load_settings(tmp_path / name)
