"""From a file's bytes to its text."""

import chardet

from seqwgan.data.read.source import Source

_UTF8 = ("ascii", "utf-8", "utf-8-sig")
_ENCODINGS = (*_UTF8, "utf-16", "utf-16le", "utf-16be", "utf-32", "cp1252", "latin-1")


def read_text(source: Source, raw: bytes) -> str:
    """With \\n at the end of each line, and with no byte order mark or DOS end mark."""
    asked, detected = source.use("encoding"), "utf-8"
    if source.is_private:  # or one entity's byte could change how all the others are read
        detected = "utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8"
    elif not raw.isascii() or b"\0" in raw:
        found = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS)
        detected = found["encoding"] or "utf-8"
    is_utf8 = detected.lower() in _UTF8
    if source.expected and is_utf8:  # as samples are, whatever the run's own file was
        asked = None
    try:
        text = raw.decode(encoding := asked or detected)
    except (LookupError, UnicodeError) as error:
        raise source.error(f"it is not {encoding} text ({error}). Set data.encoding.") from None
    source.encoding = encoding
    if "\0" in text:
        raise source.error("it is not a text file. Check its name's ending, and data.encoding.")
    if not (asked or is_utf8):
        source.note(f"The text is read as {encoding}. If it looks garbled, set data.encoding.")
    text = text.strip("\ufeff\x1a")
    return (
        text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        if "\r" in text
        else text
    )
