"""What stands between a search and a model."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol, Self, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from potion_env import GameBatch
from potion_env.utils.checks import brief, is_ours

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
    return checked_values(evaluator.evaluate(batch), batch)


def checked_values(evaluation: Evaluation, batch: GameBatch) -> NDArray[np.float64]:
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


def results_of(batch: GameBatch) -> NDArray[np.float64]:
    """(games, players) the shares of the win, which are equal where nobody has won."""
    shares = batch.win_shares
    shares[~shares.any(axis=1)] = 1 / batch.rules.players
    return shares


class ValueFunction(Evaluator):
    """An evaluator that can also be called for one seat, as `value(leaves, seat)`."""

    def _blind_side(self) -> Evaluator | None:
        """One for games whose tracks stop where the seen marbles do, if it has learned those.

        It gives the mean value over the marbles that may follow, so a search needs no samples.
        """
        return None

    def _corrections(self, games: GameBatch) -> NDArray[np.float32]:
        """For each blind game, any part of its values that costs too much to ask in each sample."""
        return np.empty((len(games), 0), np.float32)

    def _given(self, corrections: NDArray[np.float32]) -> Self:
        """One that takes those in place of its own: a row for each game, or one for them all."""
        return self

    def __call__(self, leaves: GameBatch, seat: int) -> NDArray[np.float64]:
        """(games,) the values for one seat."""
        return values_of(self, leaves)[:, seat]


@dataclasses.dataclass(frozen=True)
class _EverySeat:
    value: Value

    def evaluate(self, batch: GameBatch) -> Evaluation:
        columns = [np.asarray(self.value(batch, seat)) for seat in range(batch.rules.players)]
        for values in columns:
            if values.shape != (len(batch),) or not np.isfinite(values).all():
                raise ValueError(
                    f"value must return {len(batch)} finite numbers, one per leaf, "
                    f"not {brief(values)}"
                )
        return Evaluation(np.column_stack(columns))


def as_evaluator(value: Value) -> Evaluator:
    """From a function `value(leaves, seat)`."""
    if not callable(value):
        raise ValueError(f"value must be a function (leaves, seat), not {brief(value)}")
    return value if isinstance(value, ValueFunction) and is_ours(type(value)) else _EverySeat(value)


def blind_side(evaluator: Evaluator) -> Evaluator | None:
    return evaluator._blind_side() if isinstance(evaluator, ValueFunction) else None
