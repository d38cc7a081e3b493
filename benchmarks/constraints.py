"""Compares the gradient penalty on MNIST with the other ways to bound a critic's slope."""

import argparse
import contextlib
import json
import sys
from pathlib import Path

from benchmarks.measuring import machine, print_header, print_row
from seqwgan._cli import main as seqwgan
from seqwgan._evaluation.baselines import simple_baseline
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.scores.published import MAX_TO_TEACH, classifier_scores
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._runs.checkpoint import read_best
from seqwgan._sampling.sampler import synthesizer_of
from seqwgan.data.loading import load_data

WAYS = {
    "penalty": [],
    "clipping": ["loss.lambda_gp=0", "model.critic.constraint=clip"],
    "spectral": ["loss.lambda_gp=0", "model.critic.constraint=spectral"],
    "none": ["loss.lambda_gp=0"],
}
SCORES = ("label_agreement", "train_on_synthetic", "frechet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="for every run")
    parser.add_argument("--output", type=Path, default=Path("outputs/constraints"))
    args, checkpoints, statuses = parser.parse_args(), {}, {}
    for way, own in WAYS.items():
        run = args.output / way
        with contextlib.redirect_stdout(sys.stderr):
            seqwgan(["train", *own, *args.overrides, f"hydra.run.dir={run}"])
        checkpoints[way] = read_best(run)[1]
        statuses[way] = json.loads((run / "summary.json").read_text())["status"]

    config = checkpoints["penalty"].config
    data = Reference.of(load_data(config), config.data)
    samples = {k: data.sample(synthesizer_of(c), MAX_TO_TEACH) for k, c in checkpoints.items()}
    samples |= {"generated": samples.pop("penalty"), **simple_baseline(data, MAX_TO_TEACH)}
    test = SequenceSet.drawn_from(data.training.test, MAX_TO_TEACH)
    scores = classifier_scores(data, test, samples, [])
    print_header(machine(), ["constraint", "status", *SCORES])
    for way in (*WAYS, "copula", "real"):
        found = (scores[name]["generated" if way == "penalty" else way] for name in SCORES)
        print_row([way, statuses.get(way, ""), *(f"{value:.3f}" for value in found)])


if __name__ == "__main__":
    main()
