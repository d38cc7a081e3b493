"""`seqwgan inspect`: how a file is read."""

import argparse
import dataclasses
import json
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqwgan._cli.overrides import compose
from seqwgan._config.schema import DataConfig
from seqwgan._errors import UserError, listed, quoted
from seqwgan.data.loading import check_data_keys, read_data
from seqwgan.data.preparing import prepare, usable_spans, why_untrainable
from seqwgan.data.rules import Bounds, rules_of
from seqwgan.data.spans import typed_classes, windows
from seqwgan.data.summary import kinds_of, time_of

Facts = dict[str, Any]


def run(args: argparse.Namespace) -> None:
    for override in args.overrides:
        if not override.startswith("data.") and override != "data=file":
            raise UserError(f"inspect takes settings such as data.window=24, not {override}.")
    data = compose(["data=file", *args.overrides]).data
    facts = inspect(dataclasses.replace(data, path=str(args.file.expanduser())))
    print(json.dumps(facts) if args.json else as_text(facts))


def inspect(data: DataConfig) -> Facts:
    """The kinds and rules are the training part's. The other figures are the whole file's."""
    check_data_keys(data)
    prepared = prepare(table := read_data(data), data)
    spans, schema = usable_spans(table, data.window), prepared.spec.schema
    whole, obstacle = windows(spans, data.window, data.stride), why_untrainable(spans, data.window)
    values = prepared.values.numpy()[:, : len(schema.value_columns)]
    given = [column[~np.isnan(column)] for column in values.T]
    return {
        "rows": len(values),
        # A gap in time ends a span, but not its series.
        "series": 1 + int((np.diff(spans.owner) | np.diff(spans.label)).astype(bool).sum()),
        "sequences": len(whole.start),
        "training_sequences": len(prepared),
        "held_out_sequences": prepared.spec.held_out,
        "min_length": int(whole.length.min()),
        "max_length": int(whole.length.max()),
        "features": len(schema.value_columns),
        "columns": [column.name for column in schema.value_columns],
        "classes": typed_classes(table.classes),
        "class_counts": np.bincount(whole.label).tolist() if table.classes else [],
        "first": _with_nulls(values[0]),
        "last": _with_nulls(values[-1]),
        "min": [float(column.min()) for column in given],
        "mean": [float(column.mean()) for column in given],
        "max": [float(column.max()) for column in given],
        "missing": [len(values) - len(column) for column in given],
        "kinds": kinds_of(schema),
        "rules": [{"key": g.key(rule), "text": g.text(rule)} for g, rule in rules_of(schema)],
        "time": time_of(schema),
        "cycles": schema.cycles,
        "notes": [*prepared.notes, *filter(None, [prepared.question, obstacle])],
    }


def _with_nulls(row: NDArray[np.float64]) -> list[float | None]:
    return [None if math.isnan(value) else value for value in row.tolist()]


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
    if facts["time"]:
        lines.append(f"Time steps: {facts['time']}.")
    names = [quoted(name) for name in facts["columns"]]
    keys, width = ("first", "last", "min", "mean", "max"), max(map(len, ["column", *names]))
    lines += ["", "column".ljust(width) + "".join(f"{key:>14}" for key in keys) + "  kind"]
    for index, name in enumerate(names):
        kind = facts["kinds"][index]
        is_number = kind["kind"] != "category"
        cells = [facts[key][index] if is_number else None for key in keys]
        numbers = "".join(" " * 14 if cell is None else f" {cell:>13.10g}" for cell in cells)
        words = _in_words(kind, facts["missing"][index] / facts["rows"])
        lines.append(f"{name.ljust(width)}{numbers}  {words}")
    if facts["rules"]:
        lines += ["", "Samples keep these rules. data.ignore_rules=[KEY,...] turns some off."]
        width = max(len(rule["key"]) for rule in facts["rules"])
        rules = [rule["key"].partition(":")[::2] for rule in facts["rules"]]
        listed_values = {name for kind, name in rules if kind == "values"}
        for (kind, name), rule in zip(rules, facts["rules"], strict=True):
            if name not in listed_values or kind not in Bounds.IMPLIED_BY_VALUES:
                lines.append(repr(f"{rule['key']:{width}}  {rule['text']}")[1:-1])
    return "\n".join(lines)


def _in_words(kind: Facts, missing: float) -> str:
    words = [kind["kind"], *(["static"] if kind["static"] else [])]
    words += [f"{100 * missing:.2g}% blank"] if missing else []
    if kind["levels"]:
        words.append(f"levels {listed(kind['levels'], 4)}")
    elif kind["masses"] and kind["kind"] in ("integer", "decimal"):
        masses = [f"{mass:.10g}" for mass in kind["masses"]]
        few = f"point mass at {', '.join(masses)}"
        words.append(few if len(masses) < 6 else f"{len(masses)} point masses")
    return "; ".join(words)
