"""`tokens` with NumPy alone, for the agents that play without torch. It follows `tokens.py`."""

import itertools

import numpy as np
from numpy.typing import NDArray

from potion_env import Rules, observation_layout

from .token_features import REACH, SEATS, TRACKS, read
from .token_wiring import CELLS, MARGIN, MOST, WIN, WINDOW, windows, wiring
from .weights import Weights, relu

Floats = NDArray[np.float32]
_ROWS = 256  # at a time, so that they fit the processor's cache


def _norm(values: Floats) -> Floats:
    centred = values - values.mean(-1, keepdims=True)
    return centred / np.sqrt(np.square(centred).mean(-1, keepdims=True) + 1e-5)  # type: ignore[no-any-return]


def _pooled(tokens: Floats, scale: float) -> list[Floats]:
    return [tokens.max(1, initial=0), tokens.sum(1) / scale]


class NumpyTokens:
    def __init__(self, weights: Weights) -> None:
        self._tensors, self._wiring = weights.tensors, wiring()
        try:
            self._depth = sum(name.startswith("summary_steps.") for name in self._tensors) // 4
            kernel = self._tensors["cells.window.weight"]
            matrix = np.einsum("rsw,hwf->sfrh", windows(), kernel.reshape(len(kernel), WINDOW, -1))
            self._convolution = matrix.reshape(-1, REACH * len(kernel))
            trial = self.outputs(np.zeros((1, observation_layout().size)), 2, Rules().num_actions)
        except (KeyError, ValueError, IndexError) as error:
            raise ValueError(f"{weights.source} does not fit the tokens network: {error}") from None
        if not all(np.isfinite(each).all() for each in (*trial, *self._tensors.values())):
            raise ValueError(f"{weights.source} is damaged: its weights are not finite")

    def _linear(self, name: str, inputs: Floats) -> Floats:
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ self._tensors[f"{name}.weight"].T
        if f"{name}.bias" in self._tensors:
            outputs += self._tensors[f"{name}.bias"]
        return outputs.reshape(*inputs.shape[:-1], -1)

    def _residual(self, name: str, values: Floats, context: Floats) -> Floats:
        hidden = self._linear(f"{name}.own", _norm(values))
        hidden += self._linear(f"{name}.context", context)
        return values + self._linear(f"{name}.out", relu(hidden))

    def outputs(
        self, observations: NDArray[np.generic], players: int, actions: int
    ) -> list[Floats]:
        """Logits; and from the mover on, logits of winning and the margins to come."""
        parts = [
            self._forward(observations[first : first + _ROWS].astype(np.float32), players, actions)
            for first in range(0, len(observations), _ROWS)
        ]
        return [np.concatenate(each) for each in zip(*parts, strict=True)]

    def _forward(self, observations: Floats, players: int, actions: int) -> list[Floats]:
        seen, rows, linear = read(np, observations, players), len(observations), self._linear
        by_type = [linear(f"tokens_in.{name}", getattr(seen, name)) for name in MOST]
        counts = [each.shape[1] for each in by_type]
        summary = linear("summary_in", seen.summary)
        tokens = self._residual("token_steps.0", np.hstack(by_type), _norm(summary)[:, None])

        described = seen.marbles @ linear("cells.marble", tokens[:, : counts[0]])[:, None]
        tracks = np.concatenate([described, seen.patterns], -1).reshape(rows * TRACKS, -1)
        hidden = tracks @ self._convolution
        hidden += self._tensors["cells.rows"].ravel()
        hidden = hidden.reshape(rows, CELLS, -1)
        hidden += linear("cells.pick", seen.picks)
        cells = relu(linear("cells.out", relu(hidden)))
        of_cells = _pooled(cells, 20)

        for step in range(self._depth):
            types = np.split(tokens * seen.present, list(itertools.accumulate(counts[:-1])), 1)
            gathered = np.hstack(of_cells + [x for each in types for x in _pooled(each, 4)])
            summary = self._residual(f"summary_steps.{step}", summary, _norm(gathered))
            if step == self._depth - 1:
                summary = self._residual("last_step", summary, np.hstack(of_cells))
            tokens = self._residual(f"token_steps.{step + 1}", tokens, _norm(summary)[:, None])

        context, outputs = _norm(summary), linear("tokens_out", _norm(tokens))
        by_cell = (cells @ linear("query", context)[..., None])[..., 0]
        wired = np.vstack(
            [
                ones[:count, :, CELLS:actions]
                for ones, count in zip(self._wiring, counts, strict=True)
            ]
        )
        others = np.tensordot(outputs, wired) + linear("logits", context)[:, : actions - CELLS]
        values = linear("values", context).reshape(rows, 2, SEATS)
        values[:, :, :players] += outputs[:, -players:, [WIN, MARGIN]].swapaxes(1, 2)
        return [np.hstack([by_cell, others]), values[:, 0], values[:, 1]]
