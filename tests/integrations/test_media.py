import pytest

from tests.support.graded import grade
from tests.support.media_files import BLUE, RED, image, sound
from tracegrade import EvalCase, NotEmpty
from tracegrade.integrations.media import attach, check, media_of, store_beside
from tracegrade.report import snapshot

CASE = EvalCase("What colour is it?")


def attached(tmp_path, content, name="photo.png"):
    (tmp_path / name).write_bytes(content)
    return attach(CASE, tmp_path / name, folder=tmp_path / "store")


def test_a_case_is_bound_to_content_and_not_to_a_name(tmp_path):
    red, renamed, blue = (attached(tmp_path, image(c), name) for c, name in [(RED, "a"), (RED, "b"), (BLUE, "a")])
    assert snapshot(red).digest == snapshot(renamed).digest != snapshot(blue).digest
    assert CASE.metadata == {}


def test_checking_says_what_the_media_is(tmp_path):
    case = attached(tmp_path, sound())
    assert check(case, tmp_path / "store") == [("audio", "audio/wav", 0, 0.5)]
    with pytest.raises(ValueError, match="media 1 of the case: there is no such file"):
        check(case, tmp_path)


def test_a_damaged_file_is_named_and_not_stored(tmp_path):
    with pytest.raises(ValueError, match=r"photo\.png: it is damaged"):
        attached(tmp_path, image(RED)[:60])
    assert not (tmp_path / "store").exists()


def test_a_report_takes_only_its_own_media_once(tmp_path):
    case, _ = attached(tmp_path, image(RED)), attached(tmp_path, image(BLUE))
    grade([(case, "Red."), (case, "Pink.")], NotEmpty()).save_json(tmp_path / "report.json")
    folder = store_beside(tmp_path / "report.json", tmp_path / "store")
    assert list(folder.iterdir()) == [tmp_path / "report.media" / media_of(case)[0].digest]
