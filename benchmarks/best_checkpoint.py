"""Checks the training score: does best.pt have the lowest detection, and what does the score cost?

    python -m benchmarks.best_checkpoint data=file data.path=stocks.csv data.window=24

The arguments are those of train.py. Every scored step also gets `seqwgan evaluate`'s detection,
whose time is not counted.
"""

import contextlib
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from unittest import mock

from seqwgan._cli import main
from seqwgan._evaluation.checks.verdict import MAX_SERIES, affordable_detector
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.sets import SequenceSet, affordable
from seqwgan._training import recorder


@dataclass
class Measured:
    scores: list[float] = field(default_factory=list)
    detections: list[float] = field(default_factory=list)
    score_seconds: float = 0.0  # all are CPU seconds
    detection_seconds: float = 0.0
    run_seconds: float = 0.0

    def __str__(self) -> str:
        chosen = self.detections[self.scores.index(min(self.scores))]
        rows = [f"{a:.3f}  {b:.3f}" for a, b in zip(self.scores, self.detections, strict=True)]
        return "\n".join(
            [
                "score  detection",
                *rows,
                f"best.pt has a detection of {chosen:.3f}, and the best step has "
                f"{min(self.detections):.3f}. The score took "
                f"{self.score_seconds / self.run_seconds:.1%} of {self.run_seconds:.0f} CPU s.",
            ]
        )


@contextlib.contextmanager
def measuring() -> Iterator[Measured]:
    """Measures the one training run that is made inside it, in this process."""
    measured, build_scorer = Measured(), recorder.build_scorer

    def build_measuring_scorer(config, data):
        before = time.process_time()
        scorer = build_scorer(config, data)
        between = time.process_time()
        reference = Reference.of(data, config.data)
        detector = affordable_detector(
            reference, SequenceSet.drawn_from(reference.training, MAX_SERIES)
        )
        measured.score_seconds += between - before
        measured.detection_seconds += time.process_time() - between

        def score(synthesizer, seed):
            if seed:  # these only measure the last score's noise
                return scorer(synthesizer, seed)
            before = time.process_time()
            measured.scores.append(scorer(synthesizer, seed))
            between = time.process_time()
            samples = reference.sample(synthesizer, affordable(data, detector.count))
            measured.detections.append(detector(samples).score)
            measured.score_seconds += between - before
            measured.detection_seconds += time.process_time() - between
            return measured.scores[-1]

        return score

    started = time.process_time()
    with mock.patch.object(recorder, "build_scorer", build_measuring_scorer):
        yield measured
    measured.run_seconds = time.process_time() - started - measured.detection_seconds


if __name__ == "__main__":
    with measuring() as result:
        status = main(["train", *sys.argv[1:]])
    if status:
        sys.exit(status)
    print(result)
