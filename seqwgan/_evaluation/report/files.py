"""Gathers what the report on a set of samples shows."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seqwgan._evaluation.checks import findings
from seqwgan._evaluation.checks.verdict import Verdict
from seqwgan._evaluation.report import advice, charts, text
from seqwgan._evaluation.report.column_charts import chart, column_picture, shareable_chart
from seqwgan._evaluation.report.page import write_page
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._plots.samples import examples_for, first_of_each_class, sample_picture
from seqwgan._plots.series import LINES
from seqwgan._plots.value_text import zone_text
from seqwgan._runs.checkpoint import Checkpoint
from seqwgan._seeding import Purpose, stream
from seqwgan.data.rules import rules_of
from seqwgan.data.schema import Column, Schema
from seqwgan.data.spec import Batch
from seqwgan.models.synthesizer import Synthesizer

MAX_SEQUENCES, SHOWN_SEQUENCES = 2000, 160
_SHOWN_STRINGS, _SHOWN_CHARACTERS = 30, 500
MAX_COLUMNS, MAX_DRAWN_COLUMNS, _COLUMNS_IN_A_PICTURE = 256, 64, 8
_CAPTIONS = {
    "overview": "Each point is one sequence. Samples that lie nearer to the training data than "
    "real sequences do may be copies.",
    "samples": "Some of the samples.",
    "cycles": "Daily, weekly and yearly profiles, those that the samples miss most first.",
}
# Where the figures behind a fault are.
_SECTIONS = {"Broken rules": "rules", "Lost cycles": "plots", "Membership": "privacy"}
_SECTIONS |= dict.fromkeys(text.FAILING, "scores")


def write_report(folder: Path, result: dict[str, Any], verdict: Verdict) -> None:
    is_shared, data, schema = result["share"], verdict.data, verdict.data.schema
    real = SequenceSet.drawn_from(data.training, MAX_SEQUENCES)
    generated, pictures, strings = verdict.generated[:MAX_SEQUENCES], {}, []
    # Samples that leak are real rows too.
    shows_samples = not (is_shared and any(each.fault in findings.LEAKS for each in verdict.faults))
    if not is_shared:
        pictures["overview"] = charts.overview(data, real, generated, verdict.nearest)
    if shows_samples and schema.tokens:
        strings = _strings(schema, generated.batch())
    elif shows_samples:
        spec = dataclasses.replace(data.training.spec, schema=schema)
        classes = 1 if generated.labels is None else len(spec.classes)
        count = MAX_SEQUENCES if data.columns else SHOWN_SEQUENCES  # lines are picked among them
        batch = first_of_each_class([generated.batch()], max(count // classes, LINES))
        examples = None if is_shared else examples_for(data.training)
        pictures["samples"] = sample_picture(spec, examples, [batch])
    if verdict.cycles and schema.timeline:
        pictures["cycles"] = charts.profiles(verdict.cycles, zone_text(schema.timeline.scale))

    make, sides = shareable_chart if is_shared else chart, (real, generated)
    columns = [make(column, f, *sides) for f, column in enumerate(data.columns[:MAX_COLUMNS])]
    shown = None if is_shared else real, generated if shows_samples else None
    starts = range(0, min(len(columns), MAX_DRAWN_COLUMNS), _COLUMNS_IN_A_PICTURE)
    drawn = [column_picture(columns[f : f + _COLUMNS_IN_A_PICTURE], *shown) for f in starts]
    if len(columns) > MAX_DRAWN_COLUMNS:
        result["notes"].append(
            f"The report charts the first {MAX_DRAWN_COLUMNS} columns, and has figures for the "
            f"first {len(columns)}."
        )

    rules = sorted(rules_of(schema), key=lambda each: len(each[1].columns) == 1)
    places = {each.column.name: each.position for each in columns}
    write_page(
        folder,
        "report.html",
        pictures | ({"columns": drawn[0]} if drawn and not is_shared else {}),
        result=result,
        verdict=verdict,
        text=text,
        fitness=advice.fitness(result),
        failures=[_failure(each, places) for each in verdict.faults],
        strings=strings,
        rules=[group.text(rule) for group, rule in rules] if columns else [],
        charts=columns,
        patterns=[_patterns(verdict, each.column) for each in columns],
        drawn=drawn,
        pictures=[(_CAPTIONS[name], picture) for name, picture in pictures.items()],
    )


def write_private_report(folder: Path, checkpoint: Checkpoint, synthesizer: Synthesizer) -> None:
    """From the model alone, so that its guarantee covers the report."""
    spec, rng = synthesizer.spec, stream(0, Purpose.SAMPLES)
    count = _SHOWN_STRINGS if spec.schema.tokens else SHOWN_SEQUENCES
    some = Batch.concatenate(synthesizer.batches(count, spec.steps, *spec.draw(count, rng), rng))
    strings = _strings(spec.schema, some) if spec.schema.tokens else []
    picture = None if strings else sample_picture(spec, None, [some])._replace(details={})
    public = {"guarantee": checkpoint.privacy, "declared": checkpoint.config.privacy.public}
    write_page(folder, "private.html", {}, strings=strings, picture=picture, **public)


def _strings(schema: Schema, samples: Batch) -> list[str]:
    some = samples.select(slice(_SHOWN_STRINGS))
    return [each[:_SHOWN_CHARACTERS] for each in schema.as_strings(some.x, some.lengths)]


def _failure(finding: findings.Finding, places: dict[str, int]) -> dict[str, Any]:
    """It links to the columns that its text names."""
    named = {c: places[c] for c, _ in finding.in_columns if c in places and c in finding.text}
    links = {"columns": named, "section": _SECTIONS.get(finding.fault)}
    return finding._asdict() | advice.advice_for(finding.fault)._asdict() | links


def _patterns(verdict: Verdict, column: Column) -> Iterator[tuple[str, list[str], bool]]:
    for each in verdict.patterns:
        if each.column == column.name and each.level is None:
            name = findings.PATTERNS[each.statistic][2].removeprefix("the ")
            yield name, findings.figures(each, column), each.significant
