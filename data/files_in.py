"""The files in a user's folder, with a sub-folder for each class or with none."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

from seqwgan._errors import DataError, listed

_HIDDEN = re.compile(r"\.|__MACOSX")
_PACKED = re.compile(r"\.(gz|bz2|xz|zip)$")


def labelled_files(
    folder: Path, endings: Collection[str], note: Callable[[str], None]
) -> tuple[list[Path], list[str]]:
    """Those with one of the endings, in order, and their labels, if they have any."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder.")
    inside = (path for top in folder.glob("*") for path in (top, *top.rglob("*")))
    names = sorted(path.relative_to(folder) for path in inside if path.is_file())
    shown = [path for path in names if not any(map(_HIDDEN.match, path.parts))]
    kinds = {path: Path(_PACKED.sub("", path.name)).suffix.lower() for path in shown}
    endings = [".wav"] if ".wav" in endings and ".wav" in kinds.values() else endings
    files = [path for path in shown if kinds[path] in endings]
    if not files:
        raise DataError(f"{folder} holds no file that ends in {', '.join(endings)}.")
    in_classes = [path for path in files if len(path.parts) > 1]
    if 0 < len(in_classes) < len(files) / 2:
        raise DataError(f"{folder} has most files in no class, but {in_classes[0]} in one.")
    files = in_classes or files
    if others := [str(path) for path in sorted({*shown} - {*files})]:
        note(f"{len(others):,} other file(s) are left out: {listed(others, 3)}.")
    return [folder / path for path in files], [path.parts[0] for path in in_classes]
