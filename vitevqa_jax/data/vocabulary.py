"""Answers as sequences of classes: words of the vocabulary, or the video's OCR tokens."""

import collections
import itertools
from collections.abc import Iterable, Sequence

from tfds_builders.m4_vitevqa import Question
from videotext.errors import InputError

BEGIN, END, FIRST_WORD = 0, 1, 2
MOST_SPELLINGS = 20


def words_of(text: str) -> list[str]:
    """The form in which an answer's words are matched with the vocabulary and the OCR."""
    return text.lower().replace(",", "").replace("?", "").split()


class Vocabulary:
    """Classes 0 and 1 begin and end an answer; the words follow, and then the OCR tokens."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._classes = {word: at for at, word in enumerate(words, start=FIRST_WORD)}

    @classmethod
    def from_questions(cls, questions: Iterable[Question], least_videos: int = 1) -> "Vocabulary":
        """The words that occur in the answers about `least_videos` videos or more."""
        uses = {
            (word, question.video_id)
            for question in questions
            for answer in question.answers
            for word in words_of(answer)
        }
        videos = collections.Counter(word for word, _ in uses)
        return cls(sorted(word for word, count in videos.items() if count >= least_videos))

    def __len__(self) -> int:
        return FIRST_WORD + len(self.words)

    def training_questions(self, questions: Sequence[Question]) -> Sequence[Question]:
        """Those worth a place in a batch."""
        return questions

    def spellings(self, answers: Iterable[str], ocr: Sequence[str]) -> list[tuple[int, ...]]:
        """The first 20 ways to spell each answer. One with a word that nothing matches has none."""
        copies = collections.defaultdict(list)
        for at, text in enumerate(ocr, start=len(self)):
            copies[" ".join(words_of(text))].append(at)

        def matches(word: str) -> list[int]:
            return ([self._classes[word]] if word in self._classes else []) + copies[word]

        spellings: list[tuple[int, ...]] = []
        for words in filter(None, map(words_of, answers)):
            spellings += itertools.islice(itertools.product(*map(matches, words)), MOST_SPELLINGS)
        return spellings

    def read(self, classes: Iterable[int], ocr: Sequence[str]) -> tuple[str, list[int]]:
        """The answer up to its end token, and the positions in `ocr` of the words it copied."""
        words, copied = [], []
        for chosen in itertools.takewhile(lambda chosen: chosen != END, classes):
            if chosen < len(self):
                words.append(self.words[chosen - FIRST_WORD])
            else:
                copied.append(chosen - len(self))
                words.append(ocr[copied[-1]].strip())
        return " ".join(words), copied


class AnswerList(Vocabulary):
    """A vocabulary whose words are whole answers, for models that choose one and copy nothing."""

    @classmethod
    def commonest(cls, questions: Iterable[Question], most: int) -> "AnswerList":
        """The answers that the most questions accept. A tie goes to the one that came first."""
        counts = collections.Counter(text for one in questions for text in _whole(one.answers))
        if not counts:
            raise InputError("The train split has no answers to choose from. Give labelled data.")
        return cls([text for text, _ in counts.most_common(most)])

    def training_questions(self, questions: Sequence[Question]) -> Sequence[Question]:
        return [one for one in questions if self.spellings(one.answers, ())]

    def spellings(self, answers: Iterable[str], ocr: Sequence[str]) -> list[tuple[int, ...]]:
        return [(self._classes[text],) for text in _whole(answers) if text in self._classes]


def _whole(answers: Iterable[str]) -> list[str]:
    """The distinct answers, apart from case and spacing."""
    return list(dict.fromkeys(filter(None, (" ".join(one.lower().split()) for one in answers))))
