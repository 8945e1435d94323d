import pytest

from tracegrade.model.annotations import Annotation
from tracegrade.model.feedback import correction, is_good, ratings


@pytest.mark.parametrize(
    ("name", "score", "label", "good"),
    [
        *[
            ("thumbs", score, None, good)
            for score, good in [(0, False), (-1, False), (1, True), (0.7, True), (4, None)]
        ],
        *[("stars", score, None, good) for score, good in [(1, False), (3, None), (5, True), (0, None)]],
        ("review", None, "Thumbs down", False),
        ("review", None, " PASS. ", True),
        ("review", 1, "unsure", None),
        ("topic", None, "billing", None),
        ("hallucination", 1, "yes", None),
        ("hallucination", 1, "fail", False),
    ],
)
def test_what_an_annotation_says(name, score, label, good):
    assert is_good(Annotation(name, score, label), None) is good


@pytest.mark.parametrize(
    ("name", "due", "answer", "good"),
    [
        ("expected_output", "It's in Leeds.", "it\u2019s in  Leeds", True),
        ("expected_output", "No", "No.", True),
        ("Expected answer", "Leeds", "It is in Leeds.", None),
        ("expected_output", "Leeds", None, None),
        ("expected_output", "5", "You get 50.", False),
        ("correction", "In Leeds.", "In Leeds.", True),
        ("correction", "In Leeds.", "In Leeds. Stop asking.", False),
        ("correction", "In Leeds.", None, False),
    ],
)
def test_the_answer_that_was_due_is_compared_with_the_one_given(name, due, answer, good):
    assert is_good(Annotation(name, label=due), answer) is is_good(Annotation(name, comment=due), answer) is good


def test_a_change_of_mind_replaces_a_rating_and_another_persons_does_not():
    down, up = (Annotation("thumbs", score, author="u1", created_at=f"2027-01-0{score + 1}") for score in (0, 1))
    assert ratings([up, down], None) == {"thumbs": True}
    assert ratings([up, down, Annotation("thumbs", 0, author="u2"), Annotation("note", comment="Hm")], None) == {
        "thumbs": False
    }


def test_only_a_correction_is_an_expected_answer():
    assert correction([Annotation("thumbs", 0, comment="Wrong order!")]) is None
    assert correction([Annotation("correction", comment="It ships today.")]) == "It ships today."
    assert correction([Annotation("expected_response", label="No", comment="See the terms.")]) == "No"
    assert correction([Annotation("correction", label="wrong", comment="It ships today.")]) == "It ships today."
    assert correction([Annotation("correct_answer", 1, comment="Well put.")]) is None


def test_a_rating_of_one_may_be_the_best_or_the_worst():
    assert [is_good(Annotation("user_rating", score), None) for score in (0, 1)] == [False, None]


def test_a_comment_that_follows_a_thumbs_down_leaves_it_standing():
    assert ratings([Annotation("thumbs", label="👎🏽"), Annotation("thumbs", comment="No money.")], None) == {
        "thumbs": False
    }
