"""What stands between a search and a model."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from potion_env import GameBatch
from potion_env.utils.checks import brief

Value: TypeAlias = Callable[[GameBatch, int], ArrayLike]  # (games,) values for one seat


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """What an `Evaluator` says about a batch.

    Attributes:
        values: (games, players) how good each game is for each seat. Higher is better.
        logits: (games, actions) how good each action looks, with minus infinity for the illegal
            ones; or None if the evaluator has no policy. `planner` and `mcts` read only `values`.
    """

    values: NDArray[np.floating[Any]]
    logits: NDArray[np.floating[Any]] | None = None


@runtime_checkable
class Evaluator(Protocol):
    """Anything with `evaluate`. Give one to a search as `evaluator=`."""

    def evaluate(self, batch: GameBatch) -> Evaluation:
        """Judge the games. `planner` and `mcts` pass only ends of games and starts of turns."""
        ...


def require_evaluator(evaluator: Any) -> Evaluator:
    if isinstance(evaluator, type) or not callable(getattr(evaluator, "evaluate", None)):
        raise ValueError(
            f"evaluator must be an object with an evaluate(batch) method, not {brief(evaluator)}"
        )
    return evaluator  # type: ignore[no-any-return]


def values_of(evaluator: Evaluator, batch: GameBatch) -> NDArray[np.float64]:
    """(games, players), checked, so that a kernel can read them."""
    evaluation = evaluator.evaluate(batch)
    if not hasattr(evaluation, "values") or callable(evaluation.values):
        raise ValueError(f"evaluate must return an Evaluation, not {brief(evaluation)}")
    values, shape = (
        np.array(evaluation.values, np.float64, order="C"),
        (len(batch), batch.rules.players),
    )
    if values.shape != shape:
        raise ValueError(f"evaluate must give values of shape {shape}, not {values.shape}")
    if not np.isfinite(values).all():
        raise ValueError("evaluate gave a value that is NaN or infinite")
    return values


class ValueFunction(Evaluator):
    """An evaluator that can also be called for one seat, as `value(leaves, seat)`."""

    def __call__(self, leaves: GameBatch, seat: int) -> NDArray[np.float64]:
        """(games,) the values for one seat."""
        return values_of(self, leaves)[:, seat]


@dataclasses.dataclass(frozen=True)
class _Wrapped(ValueFunction):
    evaluator: Evaluator

    def evaluate(self, batch: GameBatch) -> Evaluation:
        return self.evaluator.evaluate(batch)


def as_value(evaluator: Evaluator) -> ValueFunction:
    # A subclass's own way to be called might pass by its `evaluate`.
    if isinstance(evaluator, ValueFunction) and type(evaluator).__call__ is ValueFunction.__call__:
        return evaluator
    return _Wrapped(require_evaluator(evaluator))
