"""Learns one airport's weather from 500 rows: from a run on the other two, and from nothing.

    python -m benchmarks.fine_tuning nyc_weather.csv

Each run is judged by the likelihood of the 2,000 rows that follow, on cells of a common width.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import seqwgan
from seqwgan._runs.checkpoint import read_best
from seqwgan._sampling.sampler import synthesizer_of
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import read_like
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import windows, without_short_pieces
from seqwgan.models.autoregressive.batches import encoded, take

COLUMNS, WINDOW = ["temp", "dewp", "humid", "wind_speed", "pressure"], 24
KEYS = {"id_column": "origin", "time_column": "time_hour", "columns": COLUMNS, "window": WINDOW}


@torch.no_grad()
def nats(run: Path, later: pd.DataFrame) -> np.ndarray:
    """Of each column: minus the log of the chance of a cell a twentieth of a deviation wide."""
    _, checkpoint = read_best(run)
    spec, generator = checkpoint.spec, synthesizer_of(checkpoint).generator
    series = read_like(spec, checkpoint.config.data, InMemory(later))
    spans = windows(without_short_pieces(series.spans, WINDOW), WINDOW, WINDOW)
    data = Sequences.of(torch.tensor(series.values), spans, spec, series.ticks)
    which = torch.arange(len(spans.start))

    def segments(shift: np.ndarray) -> object:
        return take(
            encoded(data.with_values(data.values + torch.tensor(shift)), generator.codecs),
            which,
            None,
            WINDOW,
        )

    half = later[spec.value_columns].std().to_numpy() / 40
    row, predicted = generator.teacher_forced(segments(0 * half))
    low, high = (generator.teacher_forced(segments(k * half))[0].values for k in (-1, 1))
    mixture = predicted.mixture
    edges = ((x - mixture.means) * (-mixture.log_scales).exp() for x in (low, high))
    cells = -next(edges).sigmoid() + next(edges).sigmoid()
    chances = torch.cat((cells, (mixture.masses >= low) & (mixture.masses <= high)), 1)
    each = -(mixture.logits[:, :-1].softmax(1) * chances).sum(1).clamp(min=1e-6).log()
    return each.masked_fill(row.blank[:, 0], torch.nan).nanmean(1).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--output", type=Path, default=Path("outputs/fine_tuning"))
    args = parser.parse_args()
    frame = pd.read_csv(args.file)
    own, others = frame[frame.origin == "LGA"], frame[frame.origin != "LGA"]
    tuned = {"init": args.output / "others", "train.steps": 300}
    for name, data, config in (
        ("others", others, {}),
        ("tuned", own[:500], tuned),
        ("alone", own[:500], {}),
    ):
        if not (run := args.output / name).exists():
            seqwgan.fit(data, config, run_dir=run, **KEYS)
        found = nats(run, own[500:2500])
        print(f"{name}: {found.mean():.3f} nats a value; by column {found.round(2)}", flush=True)


if __name__ == "__main__":
    main()
