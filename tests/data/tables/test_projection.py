import numpy as np
import pytest
import torch

from seqwgan.data.rules import Projection
from tests.data.tables.matrices import (
    breaks,
    clinic,
    find,
    key_of,
    schema_of,
    spans_of,
)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("noise", [0.1, 3, 300])
def test_any_output_comes_to_keep_every_rule(seed, noise):
    values, spans, columns = clinic(seed)
    schema, rng = schema_of(values, spans, columns), np.random.default_rng(seed)
    x = (rng.permutation(values) + rng.normal(0, noise, values.shape)).reshape(60, 8, -1)
    lengths = rng.integers(1, 9, 60)
    result = Projection(schema)(torch.tensor(x), torch.tensor(lengths)).numpy()
    live = np.arange(8) < lengths[:, None]
    counts = breaks(schema, result[live], spans_of(lengths))
    assert [key_of(schema, rule) for rule, count in counts if count] == []
    assert (np.isnan(result) == np.isnan(x))[live].all()
    assert not np.isinf(result).any()
    assert not result[~live].any()
    assert set(result[live][:, -2]) <= {0, 1, 2}
    assert not np.nansum(result[..., 5] % 50)


def test_real_rows_stay_as_they_are():
    values, spans, columns = clinic(0)
    x = torch.tensor(values).view(60, 8, -1)
    schema = schema_of(values, spans, columns)
    result = Projection(schema)(x)
    torch.testing.assert_close(result, x, rtol=0, atol=0, equal_nan=True)


def test_the_low_and_the_high_give_way_and_the_close_stays():
    rng = np.random.default_rng(0)
    close = rng.normal(0, 5, 200)
    cells = {"low": close - rng.random(200), "close": close, "high": close + rng.random(200)}
    schema = find(cells)
    result = Projection(schema)(torch.tensor([[[3.0, 2.0, 1.5]]]))
    assert result.flatten().tolist() == [1.5, 2, 2]
