"""The Muon optimizer of Jordan and others (2024)."""

import collections
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from potion_env.torch.devices import has_bfloat16


def _orthogonalised(stack: Tensor) -> Tensor:
    """Matrices with all their singular values near 1, after five steps of Newton-Schulz."""
    if stack.shape[1] > stack.shape[2]:
        return _orthogonalised(stack.mT).mT
    stack = stack / stack.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    if has_bfloat16(stack.device):
        stack = stack.bfloat16()
    for _ in range(5):
        square = stack @ stack.mT
        stack = 3.4445 * stack + (2.0315 * square @ square - 4.775 * square) @ stack
    return stack


class Muon(torch.optim.Optimizer):
    """As `torch.optim.Muon`, but with bfloat16 only on a GPU: many CPUs are very slow at it.

    Args:
        matrices: parameters of two dimensions. Leave the others to another optimizer.
        lr, momentum, weight_decay: as in torch, with Nesterov's momentum.
    """

    def __init__(
        self,
        matrices: Iterable[Tensor],
        lr: float = 0.01,
        momentum: float = 0.9,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(matrices, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = collections.defaultdict(list)  # a GPU would idle over one small matrix
            for matrix in group["params"]:
                if matrix.grad is not None:
                    by_shape[matrix.shape].append(matrix)
            for matrices in by_shape.values():
                self._update(matrices, group)

    def _with_momentum(self, matrix: Any, momentum: float) -> Any:
        if "momentum_buffer" not in (state := self.state[matrix]):
            state["momentum_buffer"] = torch.zeros_like(matrix)
        return matrix.grad.lerp(state["momentum_buffer"].lerp_(matrix.grad, 1 - momentum), momentum)

    def _update(self, matrices: list[Tensor], group: dict[str, Any]) -> None:
        stack = torch.stack([self._with_momentum(each, group["momentum"]) for each in matrices])
        tall = max(1, stack.shape[1] / stack.shape[2])
        for matrix, direction in zip(matrices, _orthogonalised(stack), strict=True):
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.sub_(direction, alpha=group["lr"] * tall**0.5)
