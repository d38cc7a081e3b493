"""Keeps the tests from repeating work whose result is always the same."""

import hashlib
import pickle

import numpy as np
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.plugins import Plugins

from seqwgan._evaluation import classifier, detection, evaluate, timegan
from seqwgan._plots.picture import Picture
from seqwgan._training import recorder
from seqwgan.data import _idx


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


def spare_hydra(patch):
    """It would parse and merge the same files for every command. Overrides still go through it."""

    def get_mode(self, config_name, overrides, original=Hydra.get_mode):
        """It composes each config twice, first only to see whether a preset makes it a sweep."""
        may_sweep = any(text.startswith(("search=", "launcher=")) for text in overrides)
        return original(self, config_name, overrides) if may_sweep else None

    def files(self, defaults, repo):
        return repr([source.path for source in repo.get_sources()]), repr(defaults)

    patch.setattr(Hydra, "get_mode", get_mode)
    Plugins.instance()  # which imports Hydra's sources anew
    packaged = SourcesRegistry.instance().resolve("pkg")
    remember(patch, packaged, "load_config", lambda self, config_path: (self.path, config_path))
    remember(patch, ConfigLoaderImpl, "_compose_config_from_defaults_list", files)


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


def hurry_judges(patch):
    for name in ("DISCRIMINATIVE_STEPS", "PREDICTIVE_STEPS"):
        patch.setattr(timegan, name, 3)
    for name in ("MIN_STEPS", "MAX_STEPS"):
        patch.setattr(classifier, name, 40)
    patch.setattr(detection, "ROUNDS", dict.fromkeys(detection.ROUNDS, 3))
    patch.setattr(evaluate, "MIN_SAMPLES", 100)
