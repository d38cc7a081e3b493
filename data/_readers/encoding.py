"""Text files in any common encoding."""

import codecs

from seqwgan.data._readers.source import Source

_MARKS = (  # UTF-32's begins with UTF-16's, so it goes first
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def as_utf8(source: Source, raw: bytes) -> bytes:
    """The file's text in UTF-8, with no byte order mark, and lines that end in \\n or \\r\\n."""
    if not raw.isascii() or b"\0" in raw:
        raw = _decoded(source, raw).lstrip("\ufeff").encode()
        if b"\0" in raw:
            raise source.error("it is not a text file. Does its name have the right ending?")
    if b"\r" in raw and raw.count(b"\r") != raw.count(b"\r\n"):
        raw = raw.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return raw.removesuffix(b"\x1a")  # the end mark of DOS


def _decoded(source: Source, raw: bytes) -> str:
    encodings = [name for mark, name in _MARKS if raw.startswith(mark)][:1]
    for name, high_bytes in (("utf-16-le", raw[1:2000:2]), ("utf-16-be", raw[0:2000:2])):
        if not encodings and high_bytes.count(0) > len(high_bytes) / 2:
            encodings = [name]
    for name in encodings or ["utf-8", "windows-1252", "latin-1"]:
        try:
            text = raw.decode(name)
        except UnicodeDecodeError:
            continue
        if not name.startswith("utf-8"):
            source.note(f"The text is read as {name}.")
        return text
    raise source.error(f"it starts as {encodings[0]} text, but does not go on so. Save it anew.")
