"""An evaluation as one HTML file that opens offline."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from typing import Any

import numpy as np

from seqwgan._evaluation.checks import findings
from seqwgan._evaluation.checks.prediction import Prediction
from seqwgan._evaluation.checks.relations import Relation
from seqwgan._evaluation.checks.validity import BrokenRule, Pattern
from seqwgan._evaluation.report import advice
from seqwgan._evaluation.report.advice import Result
from seqwgan._evaluation.report.column_charts import ColumnChart
from seqwgan._evaluation.report.text import (
    FAILING,
    FAILS,
    GAINS,
    gain_table_of,
    privacy_of,
    score_table_of,
    source_of,
)
from seqwgan._plots.panels import Picture, Pixels, png_bytes
from seqwgan._runs.checkpoint import Checkpoint
from seqwgan.data.rules import rules_of
from seqwgan.data.schema import Schema

CAPTIONS = {
    "overview": "Each point is one sequence. Samples that lie nearer to the training data than "
    "real sequences do may be copies.",
    "samples": "Some of the samples.",
    "cycles": "Daily, weekly and yearly profiles, those that the samples miss most first.",
}
_SECTIONS = {"Broken rules": "rules", "Lost cycles": "plots", "Membership": "privacy"}
_MAX_GIVEAWAYS = 3  # as many as the warning names


def as_html(
    result: Result,
    schema: Schema,
    charts: Sequence[ColumnChart],
    pictures: Mapping[str, Picture],
    of_columns: Sequence[Picture],
    strings: Sequence[str],
) -> str:
    relations = [Relation(**fields) for fields in result["analyses"]["relations"] or ()]
    broken = [BrokenRule(**fields) for fields in result["validity"]["broken_rules"]]
    faults = [*_column_faults(result, broken, schema), *_analysis_faults(result, relations)]
    rules = sorted(rules_of(schema), key=lambda each: len(each[1].columns) == 1)
    places = {chart.column.name: chart.position for chart in charts}
    panels = [
        (*name.split(" ", 1), png) for each in of_columns for name, png in _encoded(each.details)
    ]
    return _template("report.html").render(
        result=result,
        source=source_of(result),
        fitness=advice.fitness(result),
        failures=[_failure(warning, faults, places) for warning in result["warnings"]],
        scores=score_table_of(result),
        fails=FAILS,
        gains=(GAINS, gain_table_of(result)),
        strings=strings,
        privacy=privacy_of(result),
        rules=[group.text(rule) for group, rule in rules] if charts else [],
        broken=broken,
        panels=panels,
        relations=[(findings.terms_of(each), each) for each in relations],
        charts=charts,
        faults={name: [text for _, column, text in faults if column == name] for name in places},
        patterns=_patterns(result, schema),
        pictures=[
            (CAPTIONS[name], _encoded(picture.details or {"the whole picture": picture.pixels}))
            for name, picture in pictures.items()
        ],
    )


def filling_html(result: Result, table: list[list[str]], picture: Picture | None) -> str:
    panels = picture and _encoded(picture.details or {"the whole picture": picture.pixels})
    return _template("filling.html").render(result=result, table=table, panels=panels)


def private_html(checkpoint: Checkpoint, picture: Picture | None, strings: Sequence[str]) -> str:
    config = checkpoint.config
    return _template("private.html").render(
        guarantee=checkpoint.privacy,
        declared=list(config.privacy.public or ()),
        strings=strings,
        panels=_encoded({"Some samples": picture.pixels}) if picture else (),
    )


def _template(name: str) -> Any:
    import jinja2  # noqa: PLC0415 (slow to import)

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(
            lambda own: resources.files(__package__).joinpath(own).read_text("utf-8")
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": findings.percent,
        "count": "{:,}".format,
        "spread": spread_text,
    }
    return environment.get_template(name)


def _encoded(panels: Mapping[str, Pixels]) -> list[tuple[str, str]]:
    """Each title, with its PNG as base64."""
    return [(title, base64.b64encode(png_bytes(each)).decode()) for title, each in panels.items()]


def _failure(
    warning: str, faults: list[tuple[str, str, str]], places: dict[str, int]
) -> dict[str, Any]:
    name, _, text = warning.partition(": ")
    columns = {
        c: places[c] for fault, c, _ in faults if fault == name and c in places and _names(text, c)
    }
    section = _SECTIONS.get(name, "scores" if name in FAILING else None)
    return {
        "name": name,
        "text": text,
        "columns": columns,
        "section": section,
        **advice.advice_for(warning)._asdict(),
    }


def _names(text: str, column: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(column)}(?!\w)", text) is not None


def spread_text(percentiles: list[float]) -> str:
    if not percentiles:
        return "no figure"
    low, median, high = (f"{value:,.10g}" for value in percentiles)
    return f"{median} ({low} to {high})"


def _column_faults(
    result: Result, broken: list[BrokenRule], schema: Schema
) -> Iterator[tuple[str, str, str]]:
    """For each fault that concerns a column: its name, the column, and what is wrong there."""
    named, validity = {text.partition(":")[0] for text in result["warnings"]}, result["validity"]
    columns = {column.name: column for column in schema.columns}
    for each in result["giveaways"][:_MAX_GIVEAWAYS] if "Detection" in named else ():
        text = (
            f"Each sequence's {each['statistic']} is {each['direction']} in the samples: "
            f"{spread_text(each['generated'])}, against {spread_text(each['real'])} in the data."
        )
        yield "Detection", each["column"], text
    for rule in (rule for rule in broken if rule.is_fault):
        text = f'"{rule.rule}" fails in {findings.percent(rule.share)}.'
        yield from (("Broken rules", column, text) for column in rule.columns)
    for each in (each for each in validity["cycles"] if each["significant"]):
        real, own = (
            np.ptp([x for x in each[side] if x is not None]) for side in ("real", "generated")
        )
        text = (
            f"Its {findings.CYCLES[each['cycle']]} profile is lost: it swings by {own:.3g} in the "
            f"samples and {real:.3g} in the data, and they miss {each['missed']:.0%} of it."
        )
        yield "Lost cycles", each["column"], text
    for each in (each for each in validity["patterns"] if each["significant"]):
        too_little, too_much, what = findings.PATTERNS[each["statistic"]]
        fault, way = (too_little, "low") if each["generated"] < each["real"] else (too_much, "high")
        level = "" if each["level"] is None else f" of {each['level']!r}"
        real, own = findings.figures(Pattern(**each), columns[each["column"]])
        text = f"{fault}: {what}{level} is too {way}: {own} in the samples, against {real}."
        yield fault, each["column"], text
    for column in result["privacy"]["profiles"]["columns"] if "Leak" in named else ():
        matches = findings.describe_matches(result["privacy"]["profiles"])
        yield "Leak", column, f"With the other static columns, it gives entities away. {matches}"


def _analysis_faults(result: Result, relations: list[Relation]) -> Iterator[tuple[str, str, str]]:
    partners: dict[tuple[str, str], list[str]] = {}
    for each in (each for each in relations if each.significant):
        for own, other in (each.columns, each.columns[::-1]):
            text = f"{other} ({each.real:.2f}, {each.generated:.2f})"
            partners.setdefault((findings.fault_of(each), own), []).append(text)
    for (fault, column), others in partners.items():
        yield fault, column, f"{fault} (real, generated): with {', '.join(others)}."
    for found in (each for each in result["analyses"]["predictions"] or () if each["significant"]):
        errors = findings.describe_prediction(Prediction(**found))
        text = f"A model that learns from the samples predicts it poorly: its error is {errors}."
        yield "Poor predictions", found["column"], text


def _patterns(result: Result, schema: Schema) -> dict[str, list[tuple[str, str, str, bool]]]:
    columns = {column.name: column for column in schema.columns}
    rows: dict[str, list[tuple[str, str, str, bool]]] = {}
    for each in (Pattern(**fields) for fields in result["validity"]["patterns"]):
        if each.level is None:
            name = findings.PATTERNS[each.statistic][2].removeprefix("the ")
            real, generated = findings.figures(each, columns[each.column])
            rows.setdefault(each.column, []).append((name, real, generated, each.significant))
    return rows
