import dataclasses

import numpy as np

from tests.vitevqa.tiny import TinyData, tiny_task
from tfds_builders.m4_vitevqa import Preview, Question
from vitevqa_jax.evaluation import report


class Shown(TinyData):
    def questions(self, split):
        return [
            Question("7", "2", "Which?", ("w2 sale",), "hard", "text"),
            Question("007", "0", "Is it?", ("yes",), "easy", "text"),
        ]

    def video(self, video_id):
        boxes = np.float32([[0, 0, 1, 1], [0.25, 0.25, 0.5, 0.75]])
        previews = (Preview(0, b"early", ("0", "1"), boxes), Preview(9, b"late", ("0", "2"), boxes))
        return dataclasses.replace(super().video(video_id), previews=previews)


def test_evaluation_gives_answers_their_tracks_and_the_report_their_boxes():
    task = tiny_task(data=Shown())  # classes: begin, end, sale, w2, yes, then the OCR tokens
    task.config.data.name = "m4_vitevqa/task2"

    def predictor(examples):
        outputs = {"classes": np.array([[2, 1, 1], [7, 2, 1]]), "confidence": np.array([0.25, 0.5])}
        yield np.array([1, 0]), outputs

    evaluation = task.evaluate(predictor, "test")
    copied, wrong = evaluation.predictions
    assert wrong == {"question_id": "007", "answer": "sale", "confidence": 0.25, "sources": []}
    assert (copied["question_id"], copied["answer"]) == (7, "W2 sale")
    [source], tracks = copied["sources"], task.data.video("2").tracks
    assert source["track"] == "2"
    assert source["frames"] == [tracks.first_frames[2], tracks.last_frames[2]]
    metrics = evaluation.metrics
    assert (metrics["accuracy"], metrics["hard_accuracy"], metrics["easy_anls"]) == (0.5, 1, 0)

    table, gallery = evaluation.report()
    assert [row[2:] for row in table.rows[:2]] == [[0.5, 0.5], [0.0929, 0.136]]
    assert [card.facts["Verdict"] for card in gallery.cards] == ["right", "wrong"]
    assert [picture.boxes for picture in gallery.cards[0].pictures] == [
        [],
        [(0.25, 0.25, 0.5, 0.75)],
    ]
    assert "none of these" not in gallery.cards[0].facts["Copied"]


def test_a_card_says_when_no_picture_shows_a_copied_word():
    data = Shown()
    source = {"text": "sale", "track": "5", "frames": [3, 4]}
    prediction = {"answer": "sale", "confidence": 0.5, "sources": [source]}
    [card] = report.gallery(data.questions("test")[:1], [prediction], data.video, "test").cards
    assert not any(picture.boxes for picture in card.pictures)
    assert card.facts["Copied"] == "sale (track 5, frames 3 to 4; in none of these pictures)"
