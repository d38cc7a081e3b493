"""A private run on MNIST: what its stand-in, its warm start and its private critic each give."""

import argparse
import json
from pathlib import Path

import torch

import seqwgan
from benchmarks.measuring import machine, print_header, print_row
from seqwgan._cli import main as command
from seqwgan._evaluation.scores.classifier import frechet, trained
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._privacy.accounting import precision_of
from seqwgan._privacy.allowance import Allowance
from seqwgan._runs.checkpoint import LAST, PREVIOUS, read
from seqwgan.data.loading import open_private
from seqwgan.data.private import mixture
from seqwgan.data.sequences import Sequences

_COUNT = 10_000


def as_set(x: torch.Tensor, labels: torch.Tensor) -> SequenceSet:
    return SequenceSet(2 * x.float() - 1, labels, torch.full((len(x),), x.shape[1]))


def some_of(data: Sequences) -> SequenceSet:
    which = torch.randperm(len(data), generator=torch.Generator().manual_seed(0))[:_COUNT]
    return as_set(data.padded(which), data.labels[which])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", metavar="ROOT", help="as data.root")
    parser.add_argument("--epsilon", type=float, default=10.0)
    parser.add_argument("--run", type=Path, default=Path("outputs/private_mnist"))
    args = parser.parse_args()
    if not args.run.exists():  # previous.pt is then from the end of the warm start
        keys = f"data.root={args.root}", f"privacy.epsilon={args.epsilon}", "checkpoint.every=5100"
        command(["train", *keys, f"hydra.run.dir={args.run}"])
    last = read(args.run / LAST)
    assert last.privacy is not None
    assert last.spec.noisy is not None
    assert read(args.run / PREVIOUS).step == last.config.privacy.warm_steps
    private = open_private(last.config)
    real = private.for_judges(last.spec)
    assert real.test is not None
    sets = {"real": some_of(real), "stand-in": some_of(private.stand_in(last.spec.noisy, None))}
    for name, file in (("warm start", PREVIOUS), ("private critic", LAST)):
        samples = seqwgan.load(args.run / file).sample(_COUNT, seed=0)
        sets[name] = as_set(torch.as_tensor(samples.x), torch.as_tensor(samples.labels))
    mixture._MAX_CLUSTERS, delta = 1, last.privacy.delta
    whole = Allowance(precision_of(args.epsilon, 0.75 * delta), delta / 4)
    sets["one Gaussian a class"] = some_of(
        private.stand_in(private.measure(whole, len(real)), None)
    )
    judges = {name: trained(last.spec, each) for name, each in sets.items()}
    test = some_of(real.test)
    expert, seconds = judges["real"], json.loads((args.run / "summary.json").read_text())["seconds"]
    title = f"{machine()}. The run took {seconds:.0f} s, and is {last.privacy}."
    print_header(title, ["samples", "train_on_synthetic", "label_agreement", "frechet"])
    for name, each in sets.items():
        distance = frechet(expert.all_features(test), expert.all_features(each))
        accuracies = judges[name].accuracy(test), expert.accuracy(each)
        print_row([name, *(f"{x:.3f}" for x in accuracies), f"{distance:.0f}"])


if __name__ == "__main__":
    main()
