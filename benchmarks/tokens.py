"""Trains on a list of words or on made-up DNA, beside Markov chains.

    python -m benchmarks.tokens --words /usr/share/dict/american-english [KEY=VALUE ...]

Of the words, 5,000 are never trained on. Without --words, it trains on DNA of 100 letters, each
with a motif anywhere and its partner 40 letters later.
"""

import argparse
import contextlib
import json
import re
import sys
from pathlib import Path

import numpy as np

import seqwgan
from benchmarks.measuring import machine, print_header, print_row
from seqwgan._cli import main as command
from seqwgan._evaluation.external import read_sequences
from seqwgan._evaluation.scores import ngrams
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._runs.checkpoint import read_best
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data

COUNT, MOTIF, PARTNER, GAP, LETTERS = 5000, "TATAAT", "GGCCGC", 40, 100


def dna(count: int) -> list[str]:
    rng, found = np.random.default_rng(0), []
    for _ in range(count):
        letters, at = rng.choice([*"ACGT"], LETTERS), rng.integers(LETTERS - GAP - len(PARTNER) + 1)
        letters[at : at + len(MOTIF)] = [*MOTIF]
        letters[at + GAP : at + GAP + len(PARTNER)] = [*PARTNER]
        found.append("".join(letters))
    return found


def figures(run: Path, test: list[str]) -> dict[str, float]:
    _, checkpoint = read_best(run)
    training, config = load_data(checkpoint.config, None, checkpoint.spec), checkpoint.config.data
    real = SequenceSet.drawn_from(training, len(training))
    samples = seqwgan.load(run).sample(COUNT, seed=0).to_strings()
    ours, unseen = (
        SequenceSet.drawn_from(read_sequences(InMemory(x), config, training), COUNT)
        for x in (samples, test)
    )
    chains = {f"Markov {k}": ngrams.markov_samples(real, COUNT, k) for k in (1, 3)}
    sets = {"4-grams": ours, **chains, "real": real[:COUNT]}
    found = {
        k: ngrams.divergence(ngrams.ngrams(unseen, 4), ngrams.ngrams(x, 4)) for k, x in sets.items()
    }
    pattern = re.compile(f"{MOTIF}.{{{GAP - len(MOTIF)}}}{PARTNER}")
    judged = seqwgan.evaluate(run, samples=samples, test=test)
    nearest = judged["scores"]["nearest_training"]
    return found | {
        "both motifs": float(np.mean([bool(pattern.search(each)) for each in samples])),
        "in training": judged["scores"]["copies"]["generated"],
        "distance": nearest["generated"] / nearest["real"],
        "copying": any(text.startswith(("Copying", "Membership")) for text in judged["warnings"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("overrides", nargs="*", metavar="KEY=VALUE")
    add("--words", type=Path, metavar="FILE")
    add("--seeds", nargs="+", type=int, default=[0, 1, 2])
    add("--output", type=Path, default=Path("outputs/tokens"))
    args = parser.parse_args()
    lines = args.words.read_text("utf-8").split() if args.words else dna(COUNT + 2000)
    lines = np.random.default_rng(0).permutation(lines).tolist()
    args.output.mkdir(parents=True, exist_ok=True)
    (file := args.output / "lines.txt").write_text("\n".join(lines[COUNT:]), "utf-8")
    rows = []
    for seed in args.seeds:
        if not (result := (run := args.output / str(seed)) / "figures.json").exists():
            keys = ["data=file", f"data.path={file}", "data.layout=text", *args.overrides]
            with contextlib.redirect_stdout(sys.stderr):
                if not run.exists() and (
                    status := command(["train", *keys, f"seed={seed}", f"hydra.run.dir={run}"])
                ):
                    sys.exit(status)
            minutes = {"minutes": json.loads((run / "summary.json").read_text())["seconds"] / 60}
            result.write_text(json.dumps(minutes | figures(run, lines[:COUNT])))
        rows.append(json.loads(result.read_text()))
    print_header(machine(), list(rows[0]))
    print_row([f"{np.mean([row[key] for row in rows]):.3f}" for key in rows[0]])


if __name__ == "__main__":
    main()
