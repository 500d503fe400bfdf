"""The Muon optimizer of Jordan and others (2024), which keeps to the precision of the weights."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def _orthogonalised(matrix: Tensor) -> Tensor:
    """With all its singular values near 1, after five steps of Newton-Schulz."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        square = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * square @ square - 4.775 * square) @ matrix
    return matrix


class Muon(torch.optim.Optimizer):
    """As `torch.optim.Muon`, but without its bfloat16, which is very slow on many CPUs.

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
            for matrix in group["params"]:
                if matrix.grad is not None:
                    self._update(matrix, group)

    def _update(self, matrix: Any, group: dict[str, Any]) -> None:
        mean = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
        mean.lerp_(matrix.grad, 1 - group["momentum"])
        direction = _orthogonalised(matrix.grad.lerp(mean, group["momentum"]))
        tall = max(1, matrix.shape[0] / matrix.shape[1])
        matrix.mul_(1 - group["lr"] * group["weight_decay"])
        matrix.sub_(direction, alpha=group["lr"] * tall**0.5)
