"""A run's TensorBoard events.

They are written in the caller's thread. On a full disk, SummaryWriter's thread dies unnoticed.
"""

import contextlib
import io
import os
import textwrap
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.tensorflow_stub.errors import OpError
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import PyRecordReader_New
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from seqwgan._runs.files import append

_SCALARS = {
    "critic_loss": "loss/critic",
    "generator_loss": "loss/generator",
    "nll": "loss/nll",
    "first_row_nll": "loss/first_row_nll",
    "wasserstein": "critic/wasserstein",
    "gradient_penalty": "critic/gradient_penalty",
    "gradient_norm": "critic/gradient_norm",
    "score": "eval/score",
    "best_score": "eval/best_score",
    "learning_rate": "optim/learning_rate",
    "critic_learning_rate": "optim/critic_learning_rate",
    "generator_learning_rate": "optim/generator_learning_rate",
    "steps_per_second": "throughput/steps_per_second",
    "sequences_per_second": "throughput/sequences_per_second",
}
_CUSTOM = "custom/"  # the group of any other metric, such as those of a user's loss
_STEP_TAGS = (*_SCALARS.values(), _CUSTOM, "samples", "config/text_summary")  # prefixes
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

    def config(self, step: int, text: str, settings: dict[str, Any]) -> None:
        # In an ASCII locale a path may hold surrogates, which an event cannot.
        settings = {
            key: value.encode(errors="replace").decode() if isinstance(value, str) else value
            for key, value in settings.items()
        }
        shown = summary.text("config", textwrap.indent(text, "    "))
        self._write({"summary": hparams_pb(settings)}, {"step": step, "summary": shown})

    def scalars(self, step: int, values: dict[str, float]) -> None:
        tagged = {_SCALARS.get(name, f"{_CUSTOM}{name}"): value for name, value in values.items()}
        points = (summary.scalar(tag, value) for tag, value in tagged.items())
        self._write(*({"step": step, "summary": point} for point in points))

    def picture(self, step: int, tag: str, png: bytes, height: int, width: int) -> None:
        image = {"encoded_image_string": png, "height": height, "width": width}
        self._write({"step": step, "summary": {"value": [{"tag": tag, "image": image}]}})

    def _write(self, *events: dict[str, Any]) -> None:
        writer = RecordWriter(records := io.BytesIO())
        for fields in events:
            writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
        append(self.path, records.getvalue())


def _cut(path: Path, first_step: int) -> None:
    """Truncates the file at `first_step`, if a run wrote it.

    The first release's files lack our suffix, and are recognised by a tag.
    """
    size, end, is_ours = 0, None, path.suffix == _SUFFIX
    for record in _records(path):
        event = Event.FromString(record)
        tags = {value.tag for value in event.summary.value}
        is_ours |= first_step > 0 and _SCALARS["sequences_per_second"] in tags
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
