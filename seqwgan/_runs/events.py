"""A run's TensorBoard events.

They are written in the caller's thread. On a full disk, SummaryWriter's thread dies unnoticed.
"""

import contextlib
import io
import textwrap
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.types_pb2 import DT_FLOAT, DT_STRING
from tensorboard.compat.tensorflow_stub.errors import OpError
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import PyRecordReader_New
from tensorboard.plugins.hparams import metadata as hparams
from tensorboard.plugins.hparams.api_pb2 import STATUS_FAILURE, STATUS_SUCCESS, STATUS_UNKNOWN
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData, SessionEndInfo
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from seqwgan._runs.files import append, replacing
from seqwgan._runs.migrations import is_own_event
from seqwgan._runs.tags import CONFIG, CUSTOM, SAMPLES, SCALARS, Tag

_STEP_TAGS = tuple(tag.name for tag in (*SCALARS.values(), CUSTOM, SAMPLES, CONFIG))  # prefixes
_PREFIX, _SUFFIX = "events.out.tfevents.", ".seqwgan"
_SETTINGS, _VERSION = f"{_PREFIX}{0:010d}{_SUFFIX}", {"file_version": "brain.Event:2"}
_STATUSES = {"finished": STATUS_SUCCESS, "diverged": STATUS_FAILURE, "failed": STATUS_FAILURE}


class EventWriter:
    def __init__(self, folder: Path, first_step: int, kept_pictures: Collection[int]) -> None:
        """Drops the run's events from `first_step` on, since not every reader honours a request to.

        Of the earlier pictures, only those of these steps stay.
        """
        stamp, self._settings = int(time.time()), folder / _SETTINGS
        for path in folder.glob(f"{_PREFIX}*"):
            _cut(path, first_step, kept_pictures)
            with contextlib.suppress(ValueError):  # files are read in the order of their names
                stamp = max(stamp, int(path.name.split(".")[3]) + 1)
        self.path = folder / f"{_PREFIX}{stamp:010d}{_SUFFIX}"
        restart = {"step": first_step, "session_log": SessionLog(status=SessionLog.START)}
        self._write(_VERSION, restart)  # for a reader that is running

    def settings(self, settings: dict[str, Any], name: str) -> None:
        """For HParams, where runs of one name form one trial. A server reads only a run's first."""
        # In an ASCII locale a path may hold surrogates, which an event cannot.
        shown = hparams_pb({key: _plain(value) for key, value in settings.items()}, _plain(name))
        with replacing(self._settings) as file:
            file.write(_framed(_events(_VERSION, {"summary": shown})))

    def text(self, step: int, tag: Tag, text: str) -> None:
        """As a block of code, in which nothing is taken for Markdown or HTML."""
        block = textwrap.indent(text, "    ").encode(errors="replace")
        self._write(_point(step, tag, _strings(block), "text"))

    def status(self, step: int, status: str) -> None:
        ended = SessionEndInfo(
            status=_STATUSES.get(status, STATUS_UNKNOWN), end_time_secs=time.time()
        )
        facts = hparams.create_summary_metadata(HParamsPluginData(session_end_info=ended))
        tag, tensor = hparams.SESSION_END_INFO_TAG, hparams.NULL_TENSOR
        value = {"tag": tag, "metadata": facts, "tensor": tensor}
        self._write({"step": step, "summary": {"value": [value]}})

    def scalars(self, step: int, values: dict[str, float]) -> None:
        tags = (SCALARS.get(name, CUSTOM._replace(name=CUSTOM.name + name)) for name in values)
        tensors = ({"dtype": DT_FLOAT, "float_val": [value]} for value in values.values())
        self._write(*(_point(step, *each, "scalars") for each in zip(tags, tensors, strict=True)))

    def picture(self, step: int, part: str, png: bytes, height: int, width: int) -> None:
        """`part` is empty for the whole picture."""
        tag = SAMPLES._replace(name=f"{SAMPLES.name}/{part}") if part else SAMPLES
        self._write(_point(step, tag, _strings(b"%d" % width, b"%d" % height, png), "images"))

    def _write(self, *events: dict[str, Any]) -> None:
        append(self.path, _framed(_events(*events)))


def _point(step: int, tag: Tag, tensor: dict[str, Any], plugin: str) -> dict[str, Any]:
    """As a tensor, since the server drops the description of any other kind of value."""
    facts = {"summary_description": tag.description, "plugin_data": {"plugin_name": plugin}}
    value = {"tag": tag.name, "metadata": facts, "tensor": tensor}
    return {"step": step, "summary": {"value": [value]}}


def _strings(*parts: bytes) -> dict[str, Any]:
    shape = {"dim": [{"size": len(parts)}]}
    return {"dtype": DT_STRING, "string_val": parts, "tensor_shape": shape}


def _plain(value: Any) -> Any:
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _events(*events: dict[str, Any]) -> list[bytes]:
    return [Event(wall_time=time.time(), **fields).SerializeToString() for fields in events]


def _framed(records: list[bytes]) -> bytes:
    writer = RecordWriter(framed := io.BytesIO())
    for record in records:
        writer.write(record)
    return framed.getvalue()


def _cut(path: Path, first_step: int, kept_pictures: Collection[int]) -> None:
    """If a run wrote the file. Its settings and its status go too, since they are written anew."""
    kept, count, is_ours = [], 0, path.suffix == _SUFFIX
    for record in _records(path):
        event, count = Event.FromString(record), count + 1
        tags = {value.tag for value in event.summary.value}
        is_ours |= first_step > 0 and is_own_event(tags)
        is_late = event.step >= first_step and any(tag.startswith(_STEP_TAGS) for tag in tags)
        is_spare = event.step not in kept_pictures and any(t.startswith(SAMPLES.name) for t in tags)
        if not (is_late or is_spare or any(tag.startswith("_hparams_/") for tag in tags)):
            kept.append(record)
    if is_ours and len(kept) < count:
        with replacing(path) as file:
            file.write(_framed(kept))


def _records(path: Path) -> Iterator[bytes]:
    with contextlib.suppress(OpError):  # the end, or a record that a kill cut short
        reader = PyRecordReader_New(str(path))
        while True:
            reader.GetNext()
            yield reader.record()
