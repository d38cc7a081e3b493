"""`seqwgan inspect`: how a file is read."""

import argparse
import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np

from seqwgan._cli.arguments import add_json
from seqwgan._config.data import check_data_keys, cutting, read_series
from seqwgan._config.schema import DataConfig
from seqwgan._errors import UserError
from seqwgan.data._preparing import cut, why_untrainable
from seqwgan.data._readers.source import quoted
from seqwgan.data._sequences import typed_classes
from seqwgan.data._series import windows

HELP = "show how a data file is read, and train nothing"
Facts = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a table, an array or a .ts or .tsf file")
    add("overrides", nargs="*", default=[], metavar="data.KEY=VALUE", help="as for training")
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    from seqwgan._cli.overrides import compose  # noqa: PLC0415 (sampling needs no Hydra)

    for override in args.overrides:
        if not override.startswith("data.") and override != "data=file":
            raise UserError(f"inspect takes settings such as data.window=24, not {override}.")
    data = compose(["data=file", *args.overrides]).data
    facts = inspect(dataclasses.replace(data, path=str(args.file.expanduser())))
    print(json.dumps(facts) if args.json else as_text(facts))


def inspect(data: DataConfig) -> Facts:
    """All but the two parts' counts describe the whole file."""
    check_data_keys(data)
    series, notes = read_series(data)
    training, held_out, more = cut(series.spans, cutting(data))
    whole, values = windows(series.spans, data.window, data.stride), series.values
    spans = series.spans  # a gap in time ends a span, but not its series
    obstacle = why_untrainable(series.spans, data.window)
    return {
        "rows": len(values),
        "series": 1 + int((np.diff(spans.owner) | np.diff(spans.label)).astype(bool).sum()),
        "sequences": len(whole.start),
        "training_sequences": len(training.start),
        "held_out_sequences": len(held_out.start),
        "min_length": int(whole.length.min()),
        "max_length": int(whole.length.max()),
        "features": len(series.columns),
        "columns": series.columns,
        "classes": typed_classes(series.classes),
        "class_counts": np.bincount(whole.label).tolist() if series.classes else [],
        "first": values[0].tolist(),
        "last": values[-1].tolist(),
        "min": values.min(0).tolist(),
        "mean": [float(column.mean()) for column in values.T],
        "max": values.max(0).tolist(),
        "notes": notes + ([obstacle] if obstacle else more),
    }


def as_text(facts: Facts) -> str:
    lengths = " to ".join(map(str, sorted({facts["min_length"], facts["max_length"]})))
    lines = [
        *facts["notes"],
        f"{facts['rows']:,} rows in {facts['series']:,} series give {facts['sequences']:,} "
        f"sequence(s) of {lengths} steps x {facts['features']}.",
    ]
    if facts["classes"]:
        counted = zip(facts["classes"], facts["class_counts"], strict=True)
        lines.append("Classes: " + ", ".join(f"{quoted(name)} ({n:,})" for name, n in counted))
    names, keys = (
        [quoted(name) for name in facts["columns"]],
        ("first", "last", "min", "mean", "max"),
    )
    width = max(map(len, ["column", *names]))
    lines += ["", "column".ljust(width) + "".join(f"{key:>18}" for key in keys)]
    for index, name in enumerate(names):
        lines.append(name.ljust(width) + "".join(f"{facts[key][index]:>18.10g}" for key in keys))
    return "\n".join(lines)
