import pytest

from tests.support.graded import imported
from tests.support.media_files import BLUE, GREEN, RED, colour_of, image, sound, video
from tracegrade import Relevance
from tracegrade.evaluators import fingerprint
from tracegrade.media import save
from tracegrade.model.runs import Media

MODEL = "openai/gpt-4o-mini"


def judge(folder, *media, model=MODEL, **settings):
    media = [item if isinstance(item, Media) else save(item, folder) for item in media]
    return Relevance(model=model, media_dir=str(folder), **settings).evaluate(imported(media=media), "Red.")


def test_images_pages_and_frames_are_sent(server, tmp_path):
    assert judge(tmp_path, image(RED), image(GREEN, BLUE, format="PDF"), video(BLUE, RED)).passed
    parts = server.ledger[0].body["messages"][1]["content"]
    colours = [colour_of(part["image_url"]["url"]) for part in parts if "image_url" in part]
    assert colours == [RED, GREEN, BLUE, BLUE, RED]
    assert "2 evenly spaced frames of 2, without sound" in server.ledger[0].text


def test_another_providers_protocol(server, tmp_path):
    assert judge(tmp_path, image(RED), model="anthropic/claude-sonnet-4-5").passed
    assert [part["type"] for part in server.ledger[0].body["messages"][0]["content"]] == ["text", "text", "image"]


@pytest.mark.parametrize(
    ("media", "reason"),
    [
        ([sound()], "sound"),
        ([image(RED), b"not an image"], "damaged"),
        ([Media("image/png")], "not recorded"),
        ([Media("image/png", "0" * 64)], "no such file"),
        ([image((shade, 0, 0)) for shade in range(21)], "more than 20 pictures"),
    ],
    ids=["sound", "damaged", "unrecorded", "absent", "many"],
)
def test_a_judge_that_cannot_see_all_of_it_skips(server, tmp_path, media, reason):
    result = judge(tmp_path, *media)
    assert (result.outcome, server.ledger) == ("skipped", [])
    assert reason in result.reason


def test_a_link_is_neither_fetched_nor_passed_on(server, tmp_path):
    result = judge(tmp_path, Media("image/png", uri=f"{server.url}/cat.png"))
    assert (result.outcome, server.ledger) == ("skipped", [])


def test_a_model_must_be_known_or_said_to_see(server, tmp_path):
    assert "vision: true" in judge(tmp_path, image(RED), model="openai/our-model").reason
    assert judge(tmp_path, image(RED), vision=False).outcome == "skipped"
    assert judge(tmp_path, image(RED), model="openai/our-model", vision=True).passed


def test_a_verdict_is_reused_only_for_the_same_media(server, tmp_path):
    cached = [judge(tmp_path, image(colour)).metadata.get("cached") for colour in (RED, BLUE, RED)]
    assert cached == [None, None, True]


def test_a_small_file_still_reserves_a_whole_picture(server, tmp_path):
    assert "spending cap" in judge(tmp_path, image(RED), max_cost_usd=0.005).reason
    assert judge(tmp_path, image(RED), max_cost_usd=0.01).passed


def test_the_folder_is_no_part_of_a_judges_identity():
    assert fingerprint(Relevance(model=MODEL, media_dir="a")) == fingerprint(Relevance(model=MODEL))
