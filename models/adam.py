"""Adam, as one call of torch's fused kernel.

`torch.optim` would import torch's compiler, which takes longer than a small run needs to start.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTS = ("exp_avg", "exp_avg_sq", "step")


class Adam:
    """Its state has the layout of `torch.optim.Adam`'s. The trainer sets the rest at every step."""

    def __init__(self, parameters: Sequence[nn.Parameter]) -> None:
        self.parameters, self.state = list(parameters), dict[Tensor, dict[str, Tensor]]()
        self.lr: float | Tensor = 1e-3
        self.betas: Sequence[float] = (0.9, 0.999)
        self.eps = 1e-8
        self.after_step: Callable[[], None] = lambda: None

    @torch.no_grad()
    def step(self) -> None:
        """Of the parameters that have a gradient."""
        settings: dict[str, Any] = {"lr": self.lr, "beta1": self.betas[0], "beta2": self.betas[1]}
        settings |= {"eps": self.eps, "weight_decay": 0.0, "amsgrad": False, "maximize": False}
        groups: dict[tuple[torch.device, torch.dtype], list[Tensor]] = {}
        for each in self.parameters:
            if each.grad is not None:
                groups.setdefault((each.device, each.dtype), []).append(each)
        for weights in groups.values():
            states = list(map(self.state_of, weights))
            means, squares, steps = ([state[name] for state in states] for name in _MOMENTS)
            torch._foreach_add_(steps, 1)
            grads: list[Any] = [each.grad for each in weights]
            torch._fused_adam_(tuple(weights), grads, means, squares, [], steps, **settings)
            torch.autograd.graph.increment_version(weights)
        self.after_step()

    def state_of(self, weight: Tensor) -> dict[str, Tensor]:
        if weight not in self.state:
            self.state[weight] = {name: torch.zeros_like(weight) for name in _MOMENTS[:2]}
            self.state[weight]["step"] = weight.new_zeros((), dtype=torch.float32)
        return self.state[weight]

    def state_dict(self) -> dict[str, Any]:
        places = range(len(self.parameters))
        state = {k: self.state[x] for k, x in enumerate(self.parameters) if x in self.state}
        return {"state": state, "param_groups": [{"lr": float(self.lr), "params": list(places)}]}

    def load_state_dict(self, stored: dict[str, Any]) -> None:
        if len(places := stored["param_groups"][0]["params"]) != len(self.parameters):
            raise ValueError(f"It has {len(places)} parameters, not {len(self.parameters)}.")
        self.state.clear()
        for place, weight in zip(places, self.parameters, strict=True):
            for name in _MOMENTS if stored["state"].get(place) else ():
                self.state_of(weight)[name].copy_(stored["state"][place][name])
