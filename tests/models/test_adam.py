import pytest
import torch

from seqwgan.models.adam import Adam


def test_it_takes_torch_s_steps_and_goes_on_from_torch_s_state():
    ours, theirs = (
        [torch.ones(3, 2, requires_grad=True), torch.ones(4, requires_grad=True)] for _ in range(2)
    )
    stock = torch.optim.Adam(theirs, 0.1, (0.5, 0.9), 1e-3)
    for step in range(6):
        if step % 3 == 0:
            adam = Adam(ours)
            adam.load_state_dict(stock.state_dict())
            adam.lr, adam.betas, adam.eps = 0.1, (0.5, 0.9), 1e-3
        for a, b in list(zip(ours, theirs, strict=True))[: 1 + step % 2]:
            a.grad = b.grad = torch.randn_like(a)
        adam.step()
        stock.step()
        torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(adam.state_dict()["state"], stock.state_dict()["state"])
    with pytest.raises(ValueError, match="2 parameters, not 1"):
        Adam(ours[:1]).load_state_dict(stock.state_dict())
