"""Trains on sets of whole signals, and judges the samples against signals that no run has seen.

    python -m benchmarks.waveforms GunPoint_TRAIN.ts beats.csv [--seeds 0 1 2] [--beside CHECKOUT]

A NAME_TRAIN file has its NAME_TEST beside it. Of a wide .csv, every other row is for the test.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.measuring import machine, print_header, print_row
from seqwgan._cli import main as command
from seqwgan._evaluation.checks import labels, verdict
from seqwgan._evaluation.external import read_sequences
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.scores import detection
from seqwgan._evaluation.scores.features import Array, Summariser
from seqwgan._evaluation.scores.neighbours import Neighbours
from seqwgan._evaluation.sets import SequenceSet, joined
from seqwgan._runs.checkpoint import read_best
from seqwgan._sampling.sampler import synthesizer_of
from seqwgan.data.loading import load_data
from seqwgan.data.rules import Projection

SAMPLES, REPEATS, MAX_TESTED, VALUES = 1000, 4, 400, 64
TITLES = ["data", "minutes", "accuracy", "real", "Gaussian", "detection", "Gaussian"]
TITLES += ["with the values", "Gaussian", "distance", "copying"]
_TIMED = """
import json, numpy, pathlib, seqwgan
x = numpy.random.default_rng(0).normal(size=(200, 1000, 1)).cumsum(1)
keys = {"model.generator.kind": "direct", "train.steps": 20, "log.every": 10, "eval.every": 0}
run = seqwgan.fit(x, keys | {"log.samples_every": 0}).run_dir
print(1 / json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])["steps_per_second"])
"""


def gaussian(data: Reference, real: SequenceSet, like: SequenceSet, seed: int) -> SequenceSet:
    """Each class's mean and covariance over the whole signal, with the data's rules restored."""
    x, rng = real.stretched(steps := real.x.shape[1]).double(), torch.Generator().manual_seed(seed)
    drawn = torch.empty(len(like), *x.shape[1:]).double()
    for label in like.labels.unique():
        own, wanted = x[real.labels == label], like.labels == label
        mix = torch.randn(int(wanted.sum()), len(own), generator=rng).double()
        drawn[wanted] = own.mean(0) + torch.tensordot(mix, own - own.mean(0), 1) / len(own) ** 0.5
    lengths = like.lengths.clamp(max=steps)
    at = (torch.arange(steps) * (steps - 1) / (lengths[:, None] - 1)).round().long()
    drawn = drawn.gather(1, at.clamp(max=steps - 1)[..., None].expand_as(drawn))
    return SequenceSet(Projection(data.schema)(drawn, lengths), like.labels, lengths)


class WithValues(Summariser):
    """The summaries that `evaluate` reads, and the values themselves at so many steps."""

    def __init__(self, real: SequenceSet, data: Reference, steps: int) -> None:
        super().__init__("windows", real, data.columns)
        self._steps, self._width = steps, steps * data.width

    def __call__(self, sequences: SequenceSet, seed: int) -> tuple[Array, list[tuple[str, str]]]:
        found, names = super().__call__(sequences, seed)
        values = sequences.stretched(max(self._steps, 1)).flatten(1).numpy()[:, : self._width]
        return np.c_[found, values].astype(np.float32), names + [("", "value")] * self._width


def detections(data: Reference, test: SequenceSet, samples: SequenceSet, seed: int) -> list[float]:
    """By the summaries alone, and together with the values."""
    scores, real = [], joined(test)
    for steps in (0, min(int(test.lengths.median()), max(VALUES // data.width, 8))):
        detector = detection.Detector(real, WithValues(real, data, steps), seed=seed)
        detector.trees.pop("max_bins", None)
        scores.append(detector(samples).score)
    return scores


def figures(run: Path, test_file: Path) -> list[float]:
    _, checkpoint = read_best(run)
    training = load_data(checkpoint.config, None, checkpoint.spec)
    data, model = Reference.of(training, checkpoint.config.data), synthesizer_of(checkpoint)
    unseen = read_sequences(test_file, checkpoint.config.data, training)
    parts = training, training.held_out, unseen
    own, held_out, test = (part and SequenceSet.drawn_from(part, len(part)) for part in parts)
    real = joined(own, *[held_out] * bool(held_out))
    samples = data.sample(model, SAMPLES)
    some = test[:MAX_TESTED]

    def accuracy(teacher: SequenceSet) -> float:
        ours, theirs = (labels.features_of(data, data.standardise(x)) for x in (teacher, test))
        said = labels.Ridge(ours, teacher.labels, len(training.spec.classes))(theirs)
        return float((said == test.labels).double().mean())

    def generated(seed: int) -> SequenceSet:
        rng, spec = torch.Generator().manual_seed(seed), training.spec
        lengths = some.lengths.clamp(max=spec.steps)
        given = some.labels, lengths if spec.has_lengths else None
        x = torch.cat([batch.x for batch in model.batches(len(some), spec.steps, *given, rng)])
        return SequenceSet(x, some.labels, lengths)

    found = [
        [detections(data, some, x, k) for x in (generated(k), gaussian(data, real, some, k))]
        for k in range(REPEATS)
    ]
    neighbours = Neighbours(training, data.standardise)
    judged = verdict.Verdict(data, {"generated": samples})
    ours, theirs = (neighbours.nearness(x).distances.median() for x in (samples, test))
    judged.add_detection(own)
    judged.add_neighbours(own, held_out, test)
    is_copier = any(text.startswith(("Copying", "Membership")) for text in judged.warnings)
    teachers = samples, real, gaussian(data, real, samples, 0)
    return [*map(accuracy, teachers), *np.mean(found, 0).T.ravel(), float(ours / theirs), is_copier]


def measured(file: Path, seed: int, args: argparse.Namespace) -> list[float]:
    run, keys = args.output / file.stem / str(seed), list(args.overrides)
    test = file.with_name(file.name.replace("_TRAIN", "_TEST"))
    if test == file:
        run.parent.mkdir(parents=True, exist_ok=True)
        rows, (file, test) = file.read_text().splitlines(), (run.parent / f"{k}.csv" for k in "ab")
        file.write_text("\n".join(rows[::2]))
        test.write_text("\n".join(rows[1::2]))
        keys.append("data.layout=wide")
    if not (result := run / "figures.json").exists():
        with contextlib.redirect_stdout(sys.stderr):
            keys += [f"data.path={file}", f"seed={seed}", f"hydra.run.dir={run}"]
            if not run.exists() and (status := command(["train", "data=file", *keys])):
                sys.exit(status)
        seconds = json.loads((run / "summary.json").read_text())["seconds"]
        result.write_text(json.dumps([seconds / 60, *figures(run, test)]))
    return json.loads(result.read_text())


def step_seconds(checkout: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
        lines = subprocess.check_output([sys.executable, "-c", _TIMED], cwd=folder, env=environment)
    return float(lines.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("files", nargs="*", type=Path)
    add("--overrides", nargs="+", default=[], metavar="KEY=VALUE")
    add("--seeds", nargs="+", type=int, default=[0, 1, 2])
    add("--beside", type=Path, metavar="CHECKOUT", help="time a step beside another release's")
    add("--output", type=Path, default=Path("outputs/waveforms"))
    args = parser.parse_args()
    results = {file: [measured(file, seed, args) for seed in args.seeds] for file in args.files}
    print_header(machine(), TITLES)
    for file, rows in results.items():
        print_row([file.stem, *(f"{value:.3f}" for value in np.mean(rows, 0))])
    if args.beside:
        rounds = [
            [step_seconds(each) for each in (Path(__file__).parents[1], args.beside)]
            for _ in range(2)
        ]
        ours, theirs = map(statistics.fmean, zip(*rounds, strict=True))
        print(
            f"\nA step on 1,000 steps: {ours:.3f} s, against {theirs:.3f} s ({theirs / ours:.1f}x)."
        )


if __name__ == "__main__":
    main()
