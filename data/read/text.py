"""From a file's bytes to its text."""

from typing import IO

from seqwgan.data.read.source import Source

_UTF8 = ("ascii", "utf-8", "utf-8-sig")
_ENCODINGS = (*_UTF8, "utf-16", "utf-16le", "utf-16be", "utf-32", "cp1252", "latin-1")


def read_text(source: Source, file: IO[bytes]) -> str:
    return as_utf8(source, file.read()).decode()


def as_utf8(source: Source, raw: bytes) -> bytes:
    """With \\n at the end of each line, and with no byte order mark or DOS end mark.

    Plain ASCII is not copied.
    """
    asked, detected = source.use("encoding"), _detected(source, raw)
    is_utf8 = detected.lower() in _UTF8
    if source.expected and is_utf8:  # as samples are, whatever the run's own file was
        asked = None
    source.encoding = encoding = asked or detected
    try:
        if encoding != "utf-8" or not raw.isascii():
            raw = raw.decode(encoding).strip("\ufeff\x1a").encode()
    except (LookupError, UnicodeError) as error:
        raise source.error(f"it is not {encoding} text ({error}). Set data.encoding.") from None
    if b"\0" in raw:
        raise source.error("it is not a text file. Check its name's ending, and data.encoding.")
    if not (asked or is_utf8):
        source.note(f"The text is read as {encoding}. If it looks garbled, set data.encoding.")
    if b"\r" in raw:
        raw = raw.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return raw.strip(b"\x1a")


def _detected(source: Source, raw: bytes) -> str:
    if source.is_private:  # or one entity's byte could change how all the others are read
        return "utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8"
    if raw.isascii() and b"\0" not in raw:
        return "utf-8"
    import chardet  # noqa: PLC0415 (few files need it)

    found = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8"
