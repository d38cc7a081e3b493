import numpy as np
import pytest

from seqwgan._privacy import entropy


@pytest.fixture(autouse=True)
def repeatable_noise(request, monkeypatch):
    """So that no test fails by chance. Those of the secret source itself keep it."""
    if "secret" not in request.node.name:
        monkeypatch.setattr(entropy, "RAND_bytes", np.random.default_rng(0).bytes)
