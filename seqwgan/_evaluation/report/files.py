"""Draws a report's pictures, and writes them and its page to a folder."""

import dataclasses
from pathlib import Path
from typing import Any

from seqwgan._evaluation.checks import findings
from seqwgan._evaluation.checks.verdict import Verdict
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.report import charts, page
from seqwgan._evaluation.report.column_charts import chart, column_picture, shareable_chart
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._plots.panels import png_bytes
from seqwgan._plots.samples import examples_for, first_of_each_class, sample_picture
from seqwgan._plots.series import LINES
from seqwgan._plots.value_text import zone_text
from seqwgan._runs.checkpoint import Checkpoint
from seqwgan._runs.files import replacing, write_text
from seqwgan._seeding import Purpose, stream
from seqwgan.data.spec import Batch
from seqwgan.models.synthesizer import Synthesizer

MAX_SEQUENCES, SHOWN_SEQUENCES = 2000, 160
_SHOWN_STRINGS, _SHOWN_CHARACTERS = 30, 500
MAX_COLUMNS, MAX_DRAWN_COLUMNS, _COLUMNS_IN_A_PICTURE = 256, 64, 8


def write_report(
    folder: Path, result: dict[str, Any], data: Reference, generated: SequenceSet, verdict: Verdict
) -> None:
    is_shared, training = result["share"], data.training
    real = SequenceSet.drawn_from(training.learnable() if is_shared else training, MAX_SEQUENCES)
    generated, pictures = generated[:MAX_SEQUENCES], {}
    # Samples that leak are real rows too.
    shows_samples = not (is_shared and any(w.startswith(findings.LEAKS) for w in verdict.warnings))
    if not is_shared:
        pictures["overview"] = charts.overview(data, real, generated, verdict.nearest)
    strings = []
    if shows_samples and data.schema.tokens:
        some = generated[:_SHOWN_STRINGS]
        strings = [
            each[:_SHOWN_CHARACTERS] for each in data.schema.as_strings(some.x, some.lengths)
        ]
    elif shows_samples:
        classes = 1 if generated.labels is None else len(training.spec.classes)
        count = MAX_SEQUENCES if data.columns else SHOWN_SEQUENCES  # lines are picked among them
        batch = Batch(generated.x, generated.labels, generated.lengths)
        batch = first_of_each_class([batch], max(count // classes, LINES))
        spec = dataclasses.replace(training.spec, schema=data.schema)
        pictures["samples"] = sample_picture(
            spec, None if is_shared else examples_for(training), [batch]
        )
    if verdict.cycles and data.schema.timeline:
        pictures["cycles"] = charts.profiles(verdict.cycles, zone_text(data.schema.timeline.scale))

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

    files = pictures | ({"columns": drawn[0]} if drawn and not is_shared else {})
    _remove_pictures(folder)
    for name, picture in files.items():
        with replacing(folder / f"{name}.png") as file:
            file.write(png_bytes(picture.pixels))
    write_text(
        folder / "report.html", page.as_html(result, data.schema, columns, pictures, drawn, strings)
    )


def write_private_report(folder: Path, checkpoint: Checkpoint, synthesizer: Synthesizer) -> None:
    """From the model alone, so that its guarantee covers the report."""
    spec, rng = synthesizer.spec, stream(0, Purpose.SAMPLES)
    count = _SHOWN_STRINGS if spec.schema.tokens else SHOWN_SEQUENCES
    some = Batch.concatenate(synthesizer.batches(count, spec.steps, *spec.draw(count, rng), rng))
    strings = spec.schema.as_strings(some.x, some.lengths) if spec.schema.tokens else []
    picture = None if strings else sample_picture(spec, None, [some])
    _remove_pictures(folder)
    write_text(
        folder / "report.html",
        page.private_html(checkpoint, picture, [each[:_SHOWN_CHARACTERS] for each in strings]),
    )


def _remove_pictures(folder: Path) -> None:
    """An earlier report's may show real data."""
    for name in {"columns", *page.CAPTIONS}:
        (folder / f"{name}.png").unlink(missing_ok=True)
