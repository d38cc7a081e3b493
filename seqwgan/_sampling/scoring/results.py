"""Reads what is to be scored, and gives it back with its scores."""

import dataclasses
import math
import numbers
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from seqwgan._errors import UserError
from seqwgan._runs.checkpoint import Checkpoint
from seqwgan._sampling.filling import ARRAYS, load_arrays
from seqwgan._sampling.scoring.critic import critic_scores
from seqwgan._sampling.scoring.scorer import MAX_SCORE, Scorer
from seqwgan.data import rules
from seqwgan.data.inputs import InMemory
from seqwgan.data.own_table import OwnTable
from seqwgan.data.pictures import pixels_like
from seqwgan.data.read import Changes
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import Mask, Rows, equal_spans
from seqwgan.data.spec import DatasetSpec

_ABSURD = 3  # times a column's range, beyond either end


class Scored(NamedTuple):
    found: pd.DataFrame  # for each row in time order, or for each sequence
    data: Sequences
    table: OwnTable | None = None  # if the result is that, with more columns
    changes: Changes | None = None


def score(
    checkpoint: Checkpoint, scorer: Scorer, given: Path | InMemory, false_alarms: float
) -> Scored:
    spec = scorer.synthesizer.spec
    if not (isinstance(false_alarms, numbers.Real) and 1e-9 <= false_alarms < 1):
        raise UserError(f"false_alarms must be a share, such as 0.01, not {false_alarms!r}.")
    if spec.image_shape:
        table, (data, names) = None, _pictures(given, spec)
    else:
        table = OwnTable(spec, checkpoint.config.data, given)
        data, names = _sequences(table, spec), table.file_names()
    by_row = table is not None and table.has_a_row_for_each_step
    scores, columns = (each.numpy() for each in scorer(data, by_row=by_row))
    rows, judged = Rows(data.spans), critic_scores(checkpoint, scorer.synthesizer, data)
    at = np.arange(len(rows.span)) if by_row else rows.span
    if table:
        is_faulty = table.unknown_cells(unless_pooled=True) | _faults(data, rows)
        for row, position in np.argwhere(is_faulty)[::-1]:
            scores[at[row]], columns[at[row]] = MAX_SCORE, position
    blamed = np.array([c.name for c in spec.columns] if table else [None], object)[columns]
    if table and table.table.classes and spec.classes:  # a label that the run has not learned
        is_new = (table.spans.label < 0)[rows.span if by_row else slice(None)]
        scores[is_new], blamed[is_new] = MAX_SCORE, spec.schema.of_kind("label")[0].name
    found = pd.DataFrame(
        {"score": scores.round(3), "column": blamed, "anomaly": scores > -math.log10(false_alarms)}
    )
    if judged is not None:
        found["critic"] = (np.bincount(at, judged) / np.bincount(at)).round(4)
    if table and table.table.tokens:
        found = _with_texts(found, table, given)
    if table is None or not table.has_cells:
        return Scored(found if names is None else found.assign(file=names), data)
    return Scored(found, data, table, table.with_columns(found))


def _with_texts(found: pd.DataFrame, table: OwnTable, given: Path | InMemory) -> pd.DataFrame:
    """The reader leaves empty strings out, so they get their rows back."""
    tokens, between = table.table.frame.iloc[:, 0], " " * (table.table.tokens == "words")
    found["text"] = tokens.groupby(Rows(table.spans).span).agg(between.join)
    if isinstance(given, Path):
        return found
    found.index = pd.Index([k for k, text in enumerate(given.data) if text.strip()])
    found = found.reindex(range(len(given.data))).assign(text=list(given.data))
    return found.assign(score=found.score.fillna(MAX_SCORE), anomaly=found.anomaly.ne(False))


def _pictures(given: Path | InMemory, spec: DatasetSpec) -> tuple[Sequences, list[str] | None]:
    """Also returns the names of a folder's files."""
    if isinstance(given, Path) and given.suffix.lower() in ARRAYS:
        x, *_ = (arrays := load_arrays(given)).values()
        given = InMemory(x, arrays.get("labels"))
    pixels, labels, names = pixels_like(given, spec)
    codes = pd.Index(spec.classes, dtype=object).get_indexer(pd.Index(labels or [""] * len(pixels)))
    spans = equal_spans(codes.clip(0), spec.steps)
    return Sequences.of(pixels.reshape(-1, spec.features), spans, spec), names


def _sequences(table: OwnTable, spec: DatasetSpec) -> Sequences:
    """A series without a known label takes the commonest."""
    spans, source = table.spans, table.table.source
    is_timed = spec.schema.cycles or any(column.is_timing for column in spec.columns)
    if is_timed and table.ticks is None:
        raise source.error("it needs the run's time column, since what is normal depends on that.")
    if table.has_a_row_for_each_step and table.needs_id and spans.length.max() > 2 * spec.steps:
        raise source.error("it is far longer than any of the run's series. Add their id column.")
    labels = np.where(spans.label < 0, np.argmax(spec.class_counts), spans.label)
    values = torch.from_numpy(np.ascontiguousarray(table.values))
    return Sequences.of(values, spans._replace(label=labels), spec, table.ticks)


def _faults(data: Sequences, rows: Rows) -> Mask:
    """(R, F): blanks where the run has seen none, absurd numbers, and cells that break a rule."""
    schema, values = data.spec.schema, data.values.numpy()
    is_blank = np.isnan(values)
    found = is_blank & [not (column.blanks or column.withheld) for column in schema.columns]
    changes = rules.Changes(schema)
    for f, column in enumerate(schema.value_columns):
        margin = _ABSURD * (column.greatest - column.least)
        if margin and f not in {*changes.directions, *changes.counters}:
            least, greatest = column.least - margin, column.greatest + margin
            found[:, f] |= (values[:, f] < least) | (values[:, f] > greatest)
    for group, rule in rules.rules_of(schema):
        if rule.kind not in (*rules.Bounds.PRECISIONS, *rules.Events.ABOUT_LAST_ROWS):
            cells = list(values.T[rule.columns])
            broken = group.broken(dataclasses.replace(rule, opening=None), cells, rows)
            is_excused = is_blank[:, rule.columns].any(1) * (rule.kind not in group.of_blanks)
            blamed = rule.columns[0 if rule.columns[0] in group.computed else -1]
            found[:, blamed] |= broken & ~is_excused
    return found
