import numpy as np
import pytest
import torch

from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data
from seqwgan.data.profile import Profile
from tests.commands import config_of


@pytest.mark.slow
def test_the_limits_of_large_data_cover_every_group():
    values = np.random.default_rng(0).normal(size=(4200, 100, 2))
    values[1::2, :, 1] += 50
    config = config_of("data=file", "data.holdout=0", "data.confidential=false")
    data = load_data(config, InMemory(values, np.arange(4200) % 2))
    codec = Profile(data).codecs(is_whole=True)[1]
    least, greatest = codec.decode(torch.tensor(codec.limits).double())
    assert least < -3 < 53 < greatest
