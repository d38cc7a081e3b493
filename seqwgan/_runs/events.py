"""A run's TensorBoard events.

They are written in the caller's thread. On a full disk, SummaryWriter's thread dies unnoticed.
"""

import contextlib
import io
import os
import textwrap
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.tensorflow_stub.errors import OpError
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import PyRecordReader_New
from tensorboard.plugins.hparams.summary_v2 import HParam, Metric, hparams_config_pb, hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from seqwgan._runs.files import append
from seqwgan._runs.migrations import is_own_event
from seqwgan._runs.tags import CONFIG, CUSTOM, SAMPLES, SCALARS, Tag

_STEP_TAGS = tuple(tag.name for tag in (*SCALARS.values(), CUSTOM, SAMPLES, CONFIG))  # prefixes
_PREFIX, _SUFFIX = "events.out.tfevents.", ".seqwgan"
_FRAME_BYTES = 16  # around each record: its length, and two checksums


class EventWriter:
    def __init__(self, folder: Path, first_step: int) -> None:
        """Drops the run's events from `first_step` on. Not every reader honours a request to."""
        stamp = int(time.time())
        for path in folder.glob(f"{_PREFIX}*"):
            _cut(path, first_step)
            with contextlib.suppress(ValueError):  # files are read in the order of their names
                stamp = max(stamp, int(path.name.split(".")[3]) + 1)
        self.path = folder / f"{_PREFIX}{stamp:010d}{_SUFFIX}"
        restart = {"step": first_step, "session_log": SessionLog(status=SessionLog.START)}
        self._write({"file_version": "brain.Event:2"}, restart)  # for a reader that is running

    def config(
        self, step: int, text: str, settings: dict[str, Any], swept: Mapping[str, str] | None
    ) -> None:
        """With `swept`, HParams shows only those keys and the score. Seeds form one trial."""
        if swept is not None:
            keys = [key for key in swept if key != "seed"]
            settings = {key: swept[key] for key in keys} | settings  # a preset is no config key
            score = Metric(SCALARS["best_score"].name, display_name="best score")
            self._write({"summary": hparams_config_pb(list(map(HParam, keys)), [score])})
        # In an ASCII locale a path may hold surrogates, which an event cannot.
        settings = {
            key: value.encode(errors="replace").decode() if isinstance(value, str) else value
            for key, value in settings.items()
        }
        shown = summary.text("config", textwrap.indent(text, "    "))
        shown.value[0].metadata.summary_description = CONFIG.description
        self._write({"summary": hparams_pb(settings)}, {"step": step, "summary": shown})

    def scalars(self, step: int, values: dict[str, float]) -> None:
        events = []
        for name, value in values.items():
            tag = SCALARS.get(name, CUSTOM._replace(name=CUSTOM.name + name))
            events.append(_event(step, tag, simple_value=value))
        self._write(*events)

    def picture(self, step: int, part: str, png: bytes, height: int, width: int) -> None:
        """`part` is empty for the whole picture."""
        image = {"encoded_image_string": png, "height": height, "width": width}
        tag = SAMPLES._replace(name=f"{SAMPLES.name}/{part}") if part else SAMPLES
        self._write(_event(step, tag, image=image))

    def _write(self, *events: dict[str, Any]) -> None:
        writer = RecordWriter(records := io.BytesIO())
        for fields in events:
            writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
        append(self.path, records.getvalue())


def _event(step: int, tag: Tag, **content: Any) -> dict[str, Any]:
    value = {"tag": tag.name, "metadata": {"summary_description": tag.description}, **content}
    return {"step": step, "summary": {"value": [value]}}


def _cut(path: Path, first_step: int) -> None:
    """Truncates the file at `first_step`, if a run wrote it."""
    size, end, is_ours = 0, None, path.suffix == _SUFFIX
    for record in _records(path):
        event = Event.FromString(record)
        tags = {value.tag for value in event.summary.value}
        is_ours |= first_step > 0 and is_own_event(tags)
        is_dropped = event.step >= first_step and any(tag.startswith(_STEP_TAGS) for tag in tags)
        if end is None and is_dropped:
            end = size
        size += len(record) + _FRAME_BYTES
    if is_ours and end is not None:
        os.truncate(path, end)


def _records(path: Path) -> Iterator[bytes]:
    with contextlib.suppress(OpError):  # the end, or a record that a kill cut short
        reader = PyRecordReader_New(str(path))
        while True:
            reader.GetNext()
            yield reader.record()
