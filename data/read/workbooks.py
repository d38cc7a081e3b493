"""Sets cells of an .xlsx in place. openpyxl would drop the formulas' results, and any charts."""

import io
import re
import zipfile
from html import escape
from typing import IO, Any

import pandas as pd

_ROW = re.compile(r'<row\b[^>]*?\br="(\d+)"[^>]*?(?:/>|>.*?</row>)', re.DOTALL)
_CELL = re.compile(r'<c\b[^>]*?\br="([A-Z]+)\d+"[^>]*?(?:/>|>.*?</c>)', re.DOTALL)


def with_cells(file: IO[bytes], sheet: str, cells: dict[int, dict[int, Any]]) -> bytes | None:
    """`cells` are by row from 1, and by column from 0. None if the sheet has an unusual form."""
    with zipfile.ZipFile(file) as given, zipfile.ZipFile(result := io.BytesIO(), "w") as written:
        parts = re.split("(<sheetData>|</sheetData>)", given.read(sheet).decode())
        has_unnamed_cells = len(parts) == 5 and re.search('<c(?![^>]* r=")[ >]', parts[2])
        if len(parts) != 5 or has_unnamed_cells or _ROW.sub("", parts[2]).strip():
            return None
        rows = {int(found[1]): found[0] for found in _ROW.finditer(parts[2])}
        rows |= {k: _row(rows.get(k, f'<row r="{k}"/>'), k, own) for k, own in cells.items()}
        parts[0] = re.sub("<dimension [^>]*/>", "", parts[0])
        parts[2] = "".join(rows[k] for k in sorted(rows))
        for member in given.infolist():
            is_changed = member.filename == sheet
            written.writestr(member, "".join(parts) if is_changed else given.read(member))
    return result.getvalue()


def _row(row: str, number: int, values: dict[int, Any]) -> str:
    """A cell keeps its style, and a formula stays."""
    from openpyxl.utils import get_column_letter  # type: ignore[import-untyped]  # noqa: PLC0415

    cells = {found[1]: found[0] for found in _CELL.finditer(row)}
    for position, value in values.items():
        old = cells.get(name := get_column_letter(position + 1), "")
        if not (re.search("<f[ >/]", old) or pd.isna(value)):
            start = f'<c r="{name}{number}"' + "".join(re.findall(r' s="\d+"', old)[:1])
            if isinstance(value, (int, float)):
                inside = f' t="{"b" if isinstance(value, bool) else "n"}"><v>{value + 0!r}</v>'
            else:
                inside = f' t="inlineStr"><is><t xml:space="preserve">{escape(str(value))}</t></is>'
            cells[name] = f"{start}{inside}</c>"
    opening = re.sub(r' spans="[^"]*"|/(?=>$)', "", row[: row.index(">") + 1])
    return opening + "".join(cells[k] for k in sorted(cells, key=lambda k: (len(k), k))) + "</row>"
