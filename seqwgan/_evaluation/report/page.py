"""Writes an evaluation as one HTML file that opens offline, with its pictures beside it."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from seqwgan._evaluation.checks.findings import percent, spread_text
from seqwgan._plots.panels import Picture, png_bytes
from seqwgan._runs.files import replacing, write_text

_PICTURES = ("overview", "samples", "cycles", "columns")


def write_page(folder: Path, template: str, files: Mapping[str, Picture], **context: Any) -> None:
    for name in _PICTURES:  # an earlier report's may show real data
        (folder / f"{name}.png").unlink(missing_ok=True)
    for name, picture in files.items():
        with replacing(folder / f"{name}.png") as file:
            file.write(png_bytes(picture.pixels))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = {"percent": percent, "count": "{:,}".format, "spread": spread_text, "panels": _panels}
    environment.filters |= filters
    write_text(folder / "report.html", environment.get_template(template).render(context))


def _panels(picture: Picture, title: str = "the whole picture") -> list[tuple[str, str]]:
    """Each one's title, with its PNG as base64."""
    panels = picture.details or {title: picture.pixels}
    return [(name, base64.b64encode(png_bytes(each)).decode()) for name, each in panels.items()]
