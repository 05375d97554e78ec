"""Comments and their videos' features, as the packs that a model takes."""

import collections
import copy
import dataclasses
import itertools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np
from jaxtyping import Float, Int

from csmv_jax.data import shapes
from csmv_jax.data.packs import Context, ContextPack, Pack, Text, Video
from csmv_jax.data.shapes import Shape
from videotext.comment_data.features import IdentityFeatures, VideoFeatures
from videotext.engine.task import NO_EXAMPLE, Examples, PlannedBatch, ReadAhead
from videotext.layers.ragged import PADDING

ContextOf = Callable[[Int[np.ndarray, " rows"], Sequence[int]], Context]  # of comments and a seed


@dataclasses.dataclass(frozen=True)
class Limits:
    """How much of a text and a video a model takes, and the padding that the authors' one sees."""

    max_tokens: int
    max_steps: int
    mask_padding: bool = True
    padding_id: int = 0
    padding_is_alike: bool = True  # RoBERTa gives all padding one position, so one stands for all
    cuts: bool = True  # false: longer texts are read in windows, and longer videos pooled

    def windows(self, ids: Int[np.ndarray, " tokens"]) -> list[Int[np.ndarray, " window"]]:
        """The parts of a text that are read, each between its start and end tokens."""
        if len(ids) <= self.max_tokens:
            return [ids]
        words, room = ids[1:-1], self.max_tokens - 2
        parts = [words[:room]] if self.cuts else np.array_split(words, math.ceil(len(words) / room))
        return [np.concatenate([ids[:1], part, ids[-1:]]) for part in parts]

    def steps(self, video: Float[np.ndarray, "steps width"]) -> Float[np.ndarray, "fewer width"]:
        """The first steps, or means over equal spans of all of them."""
        if self.cuts or len(video) <= self.max_steps:
            return video[: self.max_steps]
        edges = np.arange(self.max_steps + 1) * len(video) // self.max_steps
        return np.add.reduceat(video, edges[:-1]) / np.diff(edges)[:, None]

    def describe_cuts(self, cut: Mapping[str, int]) -> str:
        """`CommentExamples.cut` in words, or "" if nothing was cut."""
        kept = {"comment": f"{self.max_tokens} tokens", "video": f"{self.max_steps} steps"}
        parts = [f"{kept[x]} of the {x} in {cut[x]:,} row(s)" for x in kept if cut[x]]
        return f"The model reads only the first {', and the first '.join(parts)}." if parts else ""


class CommentExamples(Examples):
    """Tokenised comments with their labels, and the features of their videos.

    An example is a comment, or one window of a comment that is longer than the model takes.
    """

    # Each comment of a pack is scored against all of its tokens and steps, under a mask.
    rows_per_pack = 32

    def __init__(
        self,
        tokens: Sequence[Int[np.ndarray, " tokens"]],
        video_ids: Sequence[str],
        features: VideoFeatures | None,
        limits: Limits,
        labels: dict[str, Int[np.ndarray, " comments"]] | None = None,
    ) -> None:
        windows = list(map(limits.windows, tokens))
        self._tokens, self._limits = list(itertools.chain.from_iterable(windows)), limits
        self.window_counts = np.array(list(map(len, windows)), np.int32)
        self.labels = labels or {}
        self._context_of: ContextOf | None = None
        self._fitted: list[Shape] = []
        self._known_shapes: dict[Hashable, tuple[Shape, int]] | None = None
        numbers = {video_id: number for number, video_id in enumerate(dict.fromkeys(video_ids))}
        self._video_ids = list(numbers)
        lengths = np.array([len(ids) for ids in self._tokens], np.int32)
        videos = np.array([numbers[video_id] for video_id in video_ids], np.int32)
        steps = np.array([features.steps(v) if features else 0 for v in numbers], np.int32)
        self.cut: collections.Counter[str] = collections.Counter()  # rows, by what was cut
        if limits.cuts:
            self.cut["comment"] = sum(len(ids) > limits.max_tokens for ids in tokens)
            self.cut["video"] = int((steps[videos] > limits.max_steps).sum())
        steps = np.minimum(steps, limits.max_steps)
        self._features = features if steps.any() else None
        self._read: Callable[[str], np.ndarray] | None = None  # of features already under way
        if not limits.mask_padding:
            lengths += 1 if limits.padding_is_alike else limits.max_tokens
            lengths = np.minimum(lengths, limits.max_tokens)
            steps[:] = limits.max_steps
        # Each index ends in an entry for NO_EXAMPLE, which is -1.
        self._lengths = np.append(lengths, 0)
        self._comments = np.append(np.arange(len(tokens)).repeat(self.window_counts), NO_EXAMPLE)
        self._videos = np.append(videos, np.int32(PADDING))[self._comments]
        self._steps = np.append(steps, 0)
        self._longest_video = int(self._steps.max())

    def __len__(self) -> int:
        return len(self._tokens)

    def with_context(self, context_of: ContextOf) -> "CommentExamples":
        """The same examples, whose packs also hold each comment's context."""
        surrounded = copy.copy(self)
        surrounded._context_of = context_of
        return surrounded

    def reusing(self, known_shapes: dict[Hashable, tuple[Shape, int]]) -> "CommentExamples":
        """Evaluates in the shape of any earlier set of about this size, so as not to compile."""
        reusing = copy.copy(self)
        reusing._known_shapes = known_shapes
        if self._longest_video > 1:  # a model of pictures need not make room for videos
            reusing._longest_video = self._limits.max_steps
        return reusing

    def groups(self) -> Int[np.ndarray, " examples"]:
        return self._videos[:-1]

    def sizes(self, sets: Int[np.ndarray, "*sets rows"]) -> Int[np.ndarray, "*sets 2"]:
        videos = np.sort(self._videos[sets], axis=-1)
        first_of_its_video = np.diff(videos, axis=-1, prepend=PADDING) != 0
        steps = (self._steps[videos] * first_of_its_video).sum(-1)
        return np.stack([self._lengths[sets].sum(-1), steps], axis=-1)

    def token_slots(self, shape: Shape) -> int:
        return shape.rows * shape.row_length

    def fitted_to(self, batches: Int[np.ndarray, "batches packs rows"]) -> "CommentExamples":
        tokens, steps = self.sizes(batches).max(1).T
        needs = np.stack([tokens, self._lengths[batches].max((1, 2)), steps], axis=-1)
        fitted = copy.copy(self)
        fitted._fitted = shapes.fitted_shapes(needs, int(self._lengths.max()))
        return fitted

    def shapes_that_fit(
        self, batches: Int[np.ndarray, "batches packs rows"]
    ) -> list[tuple[Hashable, np.ndarray]]:
        packs = batches.reshape(-1, batches.shape[-1])
        comments, steps = packs.shape[1], self.sizes(packs)[:, 1]
        # Comments of one video share its steps. Coarsely rounded, the saving is each epoch's.
        shared = max(round(8 * steps.sum() / max(self._steps[self._videos[packs]].sum(), 1)), 1) / 8
        mean_steps = shared * comments * float(self._steps[self.groups()].mean())
        most_steps = comments * int(self._steps.max())
        found: list[tuple[Hashable, np.ndarray]] = []
        general = shapes.training_shapes(self._lengths[:-1], mean_steps, most_steps, comments)
        for shape in itertools.chain(self._fitted, general):
            fits = shapes.place_in_rows(self._lengths[packs], shape)[2] & (steps <= shape.steps)
            found.append((shape, fits.reshape(len(batches), -1).all(1)))
            if fits.all():
                break
        return found

    def plan_evaluation(self, packs: int, rows: int) -> list[PlannedBatch]:
        by_video = np.argsort(self.groups(), kind="stable")
        sections = np.split(by_video, np.flatnonzero(np.diff(self._videos[by_video])) + 1)
        usual = shapes.usual_row_length(self._lengths[:-1])
        longest = 2 ** (int(self._lengths.max()) - 1).bit_length()
        kinds: dict[int, list[np.ndarray]] = {}
        for section in sections:
            row_length = usual if self._lengths[section].max() <= usual else longest
            kinds.setdefault(row_length, []).append(section)
        return [
            batch
            for row_length, kind in kinds.items()
            for batch in self._plan_sections(kind, row_length, packs, rows)
        ]

    def _plan_sections(
        self, sections: list[np.ndarray], row_length: int, packs: int, rows: int
    ) -> list[PlannedBatch]:
        steps = [int(self._steps[self._videos[section[0]]]) for section in sections]
        sizes = np.array(
            [(len(s), self._lengths[s].sum(), n) for s, n in zip(sections, steps, strict=True)]
        )
        shape, most = shapes.evaluation_shape(sizes, row_length, rows)
        if self._known_shapes is not None:
            shape = shape._replace(steps=max(shape.steps, self._longest_video))
            kind = (row_length, self._longest_video, min(len(self), 4 * rows).bit_length())
            shape, most = self._known_shapes.setdefault(kind, (shape, most))
        filled = shapes.fill_packs(sections, steps, self._lengths, shape, most)
        table = np.full((len(filled) + -len(filled) % packs, most), NO_EXAMPLE)
        for row, comments in zip(table, filled, strict=False):
            row[: len(comments)] = comments
        return [PlannedBatch(batch, shape) for batch in table.reshape(-1, packs, most)]

    def reading_ahead(self, examples: Int[np.ndarray, " rows"], start: ReadAhead) -> Examples:
        if self._features is None or isinstance(self._features, IdentityFeatures):
            return self
        ahead, videos = copy.copy(self), self._videos[examples]
        ahead._read = start(self._features.read, (self._video_ids[video] for video in videos))
        return ahead

    def pack(
        self, examples: Int[np.ndarray, " rows"], shape: Shape, seed: Sequence[int] = ()
    ) -> Pack | ContextPack:
        comments = self._comments[examples]
        labels = {
            head: np.where(examples == NO_EXAMPLE, -1, known[comments]).astype(np.int32)
            for head, known in self.labels.items()
        }
        pack = Pack(self._text(examples, shape), self._video(examples, shape), labels)  # type: ignore[arg-type]
        return ContextPack(*pack, self._context_of(comments, seed)) if self._context_of else pack

    def _text(self, examples: Int[np.ndarray, " rows"], shape: Shape) -> Text:
        grid = (shape.rows, shape.row_length)
        ids, positions = np.full(grid, self._limits.padding_id, np.int32), np.zeros(grid, np.int32)
        owner, real = np.full(grid, PADDING, np.int32), np.zeros(grid, bool)
        last = np.zeros(len(examples), np.int32)
        (rows,), (columns,), _ = shapes.place_in_rows(self._lengths[examples][None], shape)
        for comment in np.flatnonzero(examples != NO_EXAMPLE):
            tokens, length = self._tokens[examples[comment]], self._lengths[examples[comment]]
            row, start = rows[comment], columns[comment]
            end = start + len(tokens)
            ids[row, start:end], real[row, start:end], last[comment] = tokens, True, end - 1
            owner[row, start : start + length] = comment
            positions[row, start : start + length] = np.arange(length)
            if self._limits.padding_is_alike:
                positions[row, end : start + length] = -1
        rows, comments = rows.astype(np.int32), self._comments[examples].astype(np.int32)
        return Text(ids, positions, owner, real, rows, last, comments)  # type: ignore[arg-type]

    def _video(self, examples: Int[np.ndarray, " rows"], shape: Shape) -> Video | None:
        if self._features is None:
            return None
        features = np.zeros((shape.steps, self._features.width), np.float32)
        positions, owner = np.zeros(shape.steps, np.int32), np.full(shape.steps, PADDING, np.int32)
        real = np.zeros(shape.steps, bool)
        timeline = np.full((len(examples), self._longest_video), PADDING, np.int32)
        videos, start = self._videos[examples], 0
        for video in np.unique(videos[videos != PADDING]):
            length = self._steps[video]
            steps = self._limits.steps((self._read or self._features.read)(self._video_ids[video]))
            features[start : start + len(steps)], real[start : start + len(steps)] = steps, True
            positions[start : start + length], owner[start : start + length] = range(length), video
            timeline[videos == video, :length] = range(start, start + length)
            start += length
        return Video(features, positions, owner, real, videos, timeline)  # type: ignore[arg-type]
