"""The score that training logs, and by which checkpoints and trials are ranked.

For series it is a cheaper detection, with fewer trees. In place of their accuracy it takes the
probability that they give to the right answer, which is steadier, and still moves while every
sample is caught. Copies make detection fall, so their share is added, and so is how much nearer
samples lie to the training data than real sequences do.
"""

import dataclasses
import logging
import math
from collections.abc import Callable

import torch

from seqwgan._config.schema import IMAGE_SETS, Config
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.scores import detection
from seqwgan._evaluation.scores.neighbours import Neighbours
from seqwgan._evaluation.sets import SequenceSet
from seqwgan.data.sequences import Sequences
from seqwgan.models.synthesizer import Synthesizer

log = logging.getLogger(__name__)

# Coarser trees, or fewer cells, miss what the second half of a run adds, and then pick an earlier
# step by chance.
TREES = {"max_iter": 30, "learning_rate": 0.3, "max_bins": 127}
MAX_VALUES, MAX_SEARCHED_VALUES, MAX_QUERIES = 1 << 21, 1 << 21, 300
MIN_SEQUENCES = 128  # unless fewer are asked for
MAX_CELLS = 3_600_000  # features x sequences x tested folds
MIN_DISTANCE = 0.8  # to the training data, as a share of a real sequence's


def score_kind(config: Config) -> tuple[str, int | None]:
    """Scores compare only if this is the same for both."""
    is_images = config.data.name in IMAGE_SETS
    if config.eval.score == "features" or (config.eval.score == "auto" and is_images):
        return "features", None
    return "detection", config.eval.sequences


def build_scorer(config: Config, data: Sequences) -> Callable[[Synthesizer, int], float]:
    """A function from a generator, and the seed of its samples, to its score. Lower is better."""
    reference = Reference.of(data, config.data)
    if problem := reference.held_out_problem():
        log.warning("%s", problem)
    if score_kind(config)[0] == "features":
        return reference.scorer(dataclasses.replace(data, held_out=None) if problem else data)
    scorer = DetectionScorer(reference, config.eval.sequences)
    return lambda synthesizer, seed: scorer(reference.sample(synthesizer, scorer.count, seed))


class DetectionScorer:
    def __init__(self, data: Reference, sequences: int) -> None:
        size = data.training.spec.steps * data.training.values.shape[1]
        count = min(sequences, max(MIN_SEQUENCES, MAX_VALUES // size))
        drawn = count + count // 3  # some cross a block's border
        real = SequenceSet.drawn_from(data.training, drawn)
        self._neighbours = Neighbours(data.training, data.standardise, MAX_SEARCHED_VALUES)
        self._usual_copies, self._usual_distance = self._nearness(real, is_real=True)
        # Learning the levels at which a long series has been takes detection below 0, with no copy.
        is_long = data.is_windowed and not data.training.spec.has_enough_entities
        self._counts_below_zero = not is_long
        if not detection.can_split(real):
            log.info(
                "With so few non-overlapping sequences, the score that picks best.pt is noisy."
            )
            repeated = torch.arange(max(len(real), detection.MIN_SEQUENCES)) % len(real)
            real = dataclasses.replace(real[repeated], starts=None)
        self._detector = data.detector(real, count)
        self.count = self._detector.count
        self._folds = max(1, MAX_CELLS // (self._detector.width * self.count))

    def __call__(self, samples: SequenceSet) -> float:
        score = self._detector(samples, self._folds, **TREES).soft_score
        copies, distance = self._nearness(samples)
        ratio = distance / self._usual_distance if 0 < self._usual_distance < math.inf else 1.0
        score = abs(score) if self._counts_below_zero else max(score, 0.0)
        return score + max(0.0, copies - self._usual_copies) + max(0.0, MIN_DISTANCE - ratio)

    def _nearness(self, sequences: SequenceSet, *, is_real: bool = False) -> tuple[float, float]:
        """The share of copies, and the median distance to the nearest training sequence."""
        found = self._neighbours.nearness(sequences[:MAX_QUERIES], is_real=is_real)
        copies = (found.is_copy & found.is_unique).double().mean()
        return float(copies), float(found.distances.median())
