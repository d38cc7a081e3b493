"""The files in a user's folder, with a sub-folder for each class or with none."""

from collections.abc import Callable, Collection
from pathlib import Path

from seqwgan._errors import DataError, listed


def labelled_files(
    folder: Path, endings: Collection[str], note: Callable[[str], None]
) -> tuple[list[Path], list[str]]:
    """Those with one of the endings, in order, and their labels, if they have any."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder.")
    inside = sorted(
        path.relative_to(folder)
        for path in folder.glob("*")
        for path in (path, *path.rglob("*"))
        if path.is_file()
    )
    shown = [
        path
        for path in inside
        if not any(part.startswith((".", "__MACOSX")) for part in path.parts)
    ]
    files = [path for path in shown if {*map(str.lower, path.suffixes[-2:])} & {*endings}]
    if not files:
        raise DataError(f"{folder} holds no file that ends in {', '.join(endings)}.")
    if others := [str(path) for path in sorted({*shown} - {*files})]:
        note(f"{len(others):,} other file(s) are left out: {listed(others, 3)}.")
    loose = [str(path) for path in files if len(path.parts) == 1]
    if 0 < len(loose) < len(files):
        raise DataError(
            f"{folder} has a sub-folder for each class, but {listed(loose, 3)} lie(s) in none."
        )
    return [folder / path for path in files], [] if loose else [path.parts[0] for path in files]
