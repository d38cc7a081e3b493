"""The score that training logs, and by which checkpoints and trials are ranked.

For most series it is a cheaper detection, with fewer trees. In place of their accuracy it takes the
probability that they give to the right answer, which is steadier. A few dozen signals are too few
for trees, so there it is a distance between the trees' features. For tokens it is a divergence.
Copies would do well on all three, so each has a penalty for them.
"""

import dataclasses
import functools
import logging
import math
from collections.abc import Callable

import numpy as np
import torch

from seqwgan._config.schema import Config
from seqwgan._errors import UserError
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.scores import detection, ngrams
from seqwgan._evaluation.scores.convolutions import ConvolutionScorer, ImageScorer
from seqwgan._evaluation.scores.features import Array, Summariser
from seqwgan._evaluation.scores.gaps import GapScorer
from seqwgan._evaluation.scores.neighbours import MIN_EXCESS, Neighbours
from seqwgan._evaluation.sets import SequenceSet
from seqwgan.data.profile import why_signals
from seqwgan.data.sequences import Sequences
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.synthesizer import Synthesizer

log = logging.getLogger(__name__)

# Coarser trees, or fewer cells, miss what the second half of a run adds, and then pick an earlier
# step by chance.
TREES = {"max_iter": 30, "learning_rate": 0.3, "max_bins": 127}
MAX_VALUES, MAX_SEARCHED_VALUES, MAX_QUERIES = 1 << 21, 1 << 21, 300
MIN_SEQUENCES = 128  # unless fewer are asked for
MAX_CELLS = 3_600_000  # features x sequences x tested folds
MAX_SUMMARISED, _MAX_SUMMARIES, _SUMMARY_STEPS, _MIN_SCALE = 1000, 2000, 14, 0.01
MAX_TOKENS = 1 << 18
MIN_DISTANCE = 0.8  # to the training data, as a share of a real sequence's


def score_kind(config: Config, spec: DatasetSpec) -> tuple[str, int | None]:
    """Scores compare only if this is the same for both."""
    if config.fills:
        return "gaps", config.eval.sequences
    if (kind := config.eval.score) == "auto":
        kind = "summaries" if why_signals(spec, config.data.window) else "detection"
        kind = "features" if spec.image_shape else "ngrams" if spec.schema.tokens else kind
    if kind == "ngrams" and not spec.schema.tokens:
        raise UserError("eval.score=ngrams is for text. Leave that key out.")
    return kind, None if kind == "features" else config.eval.sequences


def build_scorer(config: Config, data: Sequences) -> Callable[[Synthesizer, int], float]:
    """A function from a generator, and the seed of its samples, to its score. Lower is better."""
    reference, kind = Reference.of(data, config.data), score_kind(config, data.spec)[0]
    if problem := reference.held_out_problem():
        log.warning("%s", problem)
    if kind == "gaps":
        return GapScorer(data, config.eval.sequences)
    if kind == "features":
        data = dataclasses.replace(data, held_out=None) if problem else data
        return ImageScorer(data) if data.spec.image_shape else ConvolutionScorer(data)
    build = {"detection": DetectionScorer, "summaries": SummaryScorer}.get(kind) or NgramScorer
    scorer = functools.cache(lambda: build(reference, config.eval.sequences))  # when first due
    return lambda synthesizer, seed: scorer()(reference.sample(synthesizer, scorer().count, seed))


def _count(data: Reference, sequences: int) -> int:
    size = data.training.spec.steps * data.training.values.shape[1]
    return min(sequences, max(MIN_SEQUENCES, MAX_VALUES // size))


class _Scorer:
    def __init__(self, data: Reference, sequences: int) -> None:
        self.count = _count(data, sequences)
        self._real = SequenceSet.drawn_from(data.training, self.count * 4 // 3)  # some cross blocks
        self._neighbours = Neighbours(data.training, data.standardise, MAX_SEARCHED_VALUES)
        self._usual_copies, self._usual_distance = self._nearness(self._real, is_real=True)

    def __call__(self, samples: SequenceSet) -> float:
        """The share of copies, and how much nearer to the training data than is usual they lie."""
        copies, distance = self._nearness(samples)
        ratio = distance / self._usual_distance if 0 < self._usual_distance < math.inf else 1.0
        return max(0.0, copies - self._usual_copies) + max(0.0, MIN_DISTANCE - ratio)

    def _nearness(self, sequences: SequenceSet, *, is_real: bool = False) -> tuple[float, float]:
        found = self._neighbours.nearness(sequences[:MAX_QUERIES], is_real=is_real)
        copies = (found.is_copy & found.is_unique).double().mean()
        return float(copies), float(found.distances.median())


class DetectionScorer(_Scorer):
    def __init__(self, data: Reference, sequences: int) -> None:
        super().__init__(data, sequences)
        real = self._real
        # Learning the levels at which a long series has been takes detection below 0, with no copy.
        self._is_long = data.is_windowed and not data.training.spec.has_enough_entities
        if not detection.can_split(real):
            log.info(
                "With so few non-overlapping sequences, the score that picks best.pt is noisy."
            )
            repeated = torch.arange(max(len(real), detection.MIN_SEQUENCES)) % len(real)
            real = dataclasses.replace(real[repeated], starts=None)
        self._detector = detector = data.detector(real, self.count)
        self.count, detector.trees = detector.count, TREES
        detector.threads = min(torch.get_num_threads(), 2)  # training holds those cores anyway
        detector.folds = max(1, MAX_CELLS // (detector.width * detector.count))

    def __call__(self, samples: SequenceSet) -> float:
        score = self._detector.soft_score(samples)
        return (max(score, 0.0) if self._is_long else abs(score)) + super().__call__(samples)


class SummaryScorer(_Scorer):
    """The Wasserstein distance of each summary within each class, as a root mean square."""

    def __init__(self, data: Reference, sequences: int) -> None:
        super().__init__(data, min(sequences, MAX_SUMMARISED))
        real, self._data = self._real, data
        self._summarise = Summariser("windows", real, data.columns)
        self._classes = self._by_class(real)
        rests = np.concatenate([x - np.median(x, 0) for x in self._classes.values()])
        self._scale = np.abs(rests).mean(0) + _MIN_SCALE

    def __call__(self, samples: SequenceSet) -> float:
        squares = []
        for label, x in self._by_class(samples).items():
            if (real := self._classes.get(label)) is not None:
                shares = (np.arange(len(real)) + 0.5) / len(real)
                errors = (np.quantile(x, shares, 0) - np.sort(real, 0)) / self._scale
                squares.append(np.arcsinh(np.abs(errors)).mean(0) ** 2)
        return float(np.mean(squares or [1.0]) ** 0.5) + super().__call__(samples)

    def _by_class(self, sequences: SequenceSet) -> dict[int, Array]:
        """The summaries that detection reads, and as many of the values themselves."""
        found, _ = self._summarise(sequences, 0)
        values = self._data.standardise(sequences).stretched(_SUMMARY_STEPS).flatten(1).numpy()
        x = np.nan_to_num(np.c_[found, values])
        x = x[:, np.linspace(0, x.shape[1] - 1, min(x.shape[1], _MAX_SUMMARIES)).astype(int)]
        labels = np.zeros(len(x), int) if sequences.labels is None else sequences.labels.numpy()
        return {int(label): x[labels == label] for label in np.unique(labels)}


class NgramScorer:
    """Words come out as real ones by right, so only an excess over held-out ones is copying."""

    def __init__(self, data: Reference, sequences: int) -> None:
        training, held_out = data.training, data.training.held_out
        self.count = min(sequences, max(MIN_SEQUENCES, MAX_TOKENS // training.spec.steps))
        self._seen = ngrams.distinct_lines(training)
        self._unseen = ngrams.distinct_lines(held_out) if held_out else set()
        if held_out is not None and len(held_out) >= self.count:
            self._real = SequenceSet.drawn_from(held_out, 4 * self.count)
        else:
            self._real = SequenceSet.drawn_from(training, _count(data, sequences) * 4 // 3)

    def __call__(self, samples: SequenceSet) -> float:
        found = ngrams.divergences(self._real, samples)
        seen, unseen = (ngrams.share_among(each, samples) for each in (self._seen, self._unseen))
        copies = max(0.0, seen - MIN_EXCESS * unseen * len(self._seen) / max(len(self._unseen), 1))
        return found[f"ngrams_{ngrams.MAX_ORDER}"] + found["far_pairs"] + copies
