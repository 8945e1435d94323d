import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.graded import imported
from tracegrade import EvalCase, NotEmpty, Relevance
from tracegrade.media import UnusableMedia, folder_beside, load, media_of, save, store, thumbnail, use_folder
from tracegrade.model.runs import Media


def test_content_is_stored_once_under_its_digest(tmp_path):
    media = save(b"abc", tmp_path, "image/png")
    assert save(b"abc", tmp_path, "image/png") == media
    assert [path.name[:8] for path in tmp_path.iterdir()] == ["ba7816bf"]
    assert load(media, tmp_path) == b"abc"


def test_a_changed_file_is_refused(tmp_path):
    media = save(b"abc", tmp_path)
    (tmp_path / media.digest).write_bytes(b"abd")
    with pytest.raises(UnusableMedia, match="changed"):
        load(media, tmp_path)


@pytest.mark.parametrize("digest", ["../notes", "", "0" * 64 + "\n", "a\0"])
def test_a_digest_is_never_a_path(tmp_path, digest):
    (tmp_path / "notes").write_text("private")
    with pytest.raises(UnusableMedia, match="not a SHA-256"):
        load(Media(digest=digest), tmp_path / "media")
    assert thumbnail(Media(digest=digest), tmp_path / "media") is None


def test_a_file_past_the_size_limit_is_not_read(tmp_path):
    with (tmp_path / ("0" * 64)).open("wb") as file:
        file.truncate(store.MAX_BYTES + 1)
    with pytest.raises(UnusableMedia, match="larger than 100 MB"):
        load(Media(digest="0" * 64), tmp_path)


def test_attached_and_traced_media_are_listed_once():
    case = imported(media=[Media("image/png", "a" * 64), Media(uri="cat.png")])
    case.metadata["_media"] = [{"digest": "a" * 64}, {"digest": "b" * 64}]
    assert [media.digest for media in media_of(case)] == ["a" * 64, "b" * 64, None]
    assert media_of(EvalCase("Hi")) == []
    assert media_of(EvalCase("Hi", metadata={"_media": "photo"})) == [Media()]


def test_each_report_has_a_folder_of_its_own():
    assert folder_beside("out/report.json") == Path("out/report.media")
    assert folder_beside("v1.2") != folder_beside("v1.3")


def test_only_judges_without_a_folder_are_given_one(tmp_path):
    evaluators = [Relevance(model="m"), Relevance(model="m", media_dir="mine"), NotEmpty()]
    use_folder(evaluators, tmp_path)
    assert [getattr(each, "media_dir", None) for each in evaluators] == [str(tmp_path), "mine", None]


def test_without_the_extra_there_is_no_thumbnail(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    assert thumbnail(save(b"abc", tmp_path), tmp_path) is None


def test_importing_loads_no_decoder():
    code = "import sys, tracegrade.media; sys.exit(bool({'PIL', 'av', 'pypdfium2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
