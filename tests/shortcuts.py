"""Keeps the tests from repeating work whose result is always the same."""

import dataclasses
import hashlib
import pickle
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import OmegaConf

from seqwgan._cli import job, train
from seqwgan._evaluation import evaluate
from seqwgan._evaluation.scores import classifier, detection, timegan
from seqwgan._plots.panels import Picture
from seqwgan._training import recorder
from seqwgan.data import _idx
from tests.commands import config_of


def remember(patch, owner, name, key):
    """Each call with the same `key` of its arguments gets a copy of the first one's result."""
    original, results = getattr(owner, name), {}

    def remembered(*arguments, **named):
        if (known := key(*arguments, **named)) is None:
            return original(*arguments, **named)
        if known not in results:
            results[known] = pickle.dumps(original(*arguments, **named))
        return pickle.loads(results[known])

    patch.setattr(owner, name, remembered)


def skip_hydra(patch):
    """It takes longer to compose a config than a tiny run takes to train.

    So a job with a folder and plain, valid overrides gets its config as `fit` would. Sweeps,
    mistakes and all else go to Hydra. tests/test_api.py compares the two ways.
    """

    def hydra_main(command):
        own = [text for text in sys.argv[1:] if text.startswith("hydra.run.dir=")]
        task = [text for text in sys.argv[1:] if text not in own]
        try:
            (item,), config = OverridesParser.create().parse_overrides(own), config_of(*task)
            (folder := Path(item.value()).absolute()).mkdir(parents=True, exist_ok=True)
        except Exception:
            return job.hydra_main(command)
        settings = SimpleNamespace(
            mode=RunMode.RUN,
            overrides=SimpleNamespace(hydra=own, task=task),
            runtime=SimpleNamespace(cwd=Path.cwd(), output_dir=folder, choices={}),
        )
        with mock.patch.object(job, "HydraConfig", SimpleNamespace(get=lambda: settings)):
            return job.run_job(OmegaConf.create(dataclasses.asdict(config)), command)

    patch.setattr(train, "hydra_main", hydra_main)


def unpack_the_bundled_digits_once(patch):
    remember(
        patch, _idx, "read_file", lambda path, *_: path if "mnist_sample" in path.parts else None
    )


def sketch_previews(patch):
    """Matplotlib takes longer than a tiny run. A sketch too changes with every generated value."""

    def preview(spec, real, generated, original=recorder.preview):
        if spec.image_shape:
            return original(spec, real, generated)
        digest = hashlib.sha256(generated.x.numpy().tobytes()).digest()
        return Picture(np.frombuffer(digest, np.uint8).reshape(4, 8), {})

    patch.setattr(recorder, "preview", preview)
    patch.setattr(recorder, "gap_preview", lambda *_: Picture(np.zeros((4, 8), np.uint8), {}))


def hurry_judges(patch):
    for name in ("DISCRIMINATIVE_STEPS", "PREDICTIVE_STEPS"):
        patch.setattr(timegan, name, 3)
    for name in ("MIN_STEPS", "MAX_STEPS"):
        patch.setattr(classifier, name, 40)
    patch.setattr(detection, "ROUNDS", dict.fromkeys(detection.ROUNDS, 3))
    patch.setattr(evaluate, "MIN_SAMPLES", 100)
