"""A trained policy, played with NumPy alone. `torch_networks.py` has it in torch."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from potion_env import BatchedAgent, GameBatch, Rules, observation_layout
from potion_env.batch import batch_of, structs_of
from potion_env.engine.api import BASE_PLAYERS, GAME, MARKING_EFFECTS, MAX_PLAYERS, has_wilds, take
from potion_env.spaces.layout import observation_size
from potion_env.utils.checks import real

from .scorer_features import ACTION, SUMMARY, VERSION, scorer_features
from .weights import Weights, relu


class Features(NamedTuple):
    summaries: NDArray[np.float32]  # a row per game
    rows: NDArray[np.float32]  # a row per legal action
    games: NDArray[np.intp]  # the game and the action of each of those
    actions: NDArray[np.intp]


def features(observations: NDArray[Any], masks: NDArray[Any], rules: Rules) -> Features:
    """The network's input, from observations that the engine wrote."""
    observations = np.require(observations, np.int8, ["C", "W"])
    masks = np.require(masks, np.bool_, ["C", "W"])
    games, actions = masks.nonzero()
    summaries = np.zeros((len(observations), SUMMARY.size), np.float32)
    rows = np.zeros((len(games), ACTION.size), np.float32)
    wilds = has_wilds(rules)
    scorer_features(observations, masks, wilds, np.zeros(1, GAME), summaries, rows)
    return Features(summaries, rows, games, actions)


def check_input(observations: NDArray[Any], masks: NDArray[Any], rules: Rules) -> None:
    """The feature kernel trusts its input, so arrays from outside are checked first."""
    size = observation_size(rules)
    if observations.shape[1:] != (size,) or masks.shape != (len(observations), rules.num_actions):
        raise ValueError(
            f"expected observations (N, {size}) and masks (N, {rules.num_actions}), "
            f"not {observations.shape} and {masks.shape}"
        )
    if not are_raw(observations, rules):
        raise ValueError(
            "an observation is outside the observation space, or is not one that a game gives: "
            "this network reads them unchanged, so use no VecNormalize or rescaling wrapper"
        )


@functools.lru_cache(maxsize=16)
def _bounds(rules: Rules) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
    return observation_layout(rules).bounds()


def are_raw(observations: NDArray[Any], rules: Rules) -> bool:
    """Whether they are whole numbers within bounds, and sound where the kernel indexes by them."""
    with np.errstate(invalid="ignore"):  # a NaN then differs from its cast
        whole = observations.astype(np.int8, copy=False)
    if whole is not observations and (whole != observations).any():
        return False
    low, high = _bounds(rules)
    if (whole.min(axis=0, initial=0) < low).any() or (whole.max(axis=0, initial=0) > high).any():
        return False
    layout = observation_layout(rules)
    players, phases, effects = (whole[:, layout[n].slice] for n in ("players", "phase", "effect"))
    most = BASE_PLAYERS if rules.dispensers == 1 else MAX_PLAYERS
    return bool(
        ((players >= 2) & (players <= most)).all()
        and (phases.sum(axis=1) == 1).all()
        and (effects.sum(axis=1) <= 1).all()
        and not np.delete(effects, MARKING_EFFECTS, axis=1).any()
    )


def layer_shapes(outputs: Callable[[str], int]) -> dict[str, tuple[int, ...]]:
    """The layers that weights files call "table" read the summary."""
    return {
        "table1": (outputs("table1"), SUMMARY.size),
        "table2": (outputs("table2"), outputs("table1")),
        "context": (outputs("action1"), outputs("table2")),
        "action1": (outputs("action1"), ACTION.size),
        "action2": (outputs("action2"), outputs("action1")),
        "score": (1, outputs("action2")),
    }


class Policy(BatchedAgent):
    """What `load("ppo")` returns. One small network scores every legal action.

    With `temperature` 0 it plays the best, and otherwise samples.
    """

    def __init__(
        self, weights: Weights, seed: int | None = None, *, temperature: float = 0
    ) -> None:
        super().__init__(seed)
        weights.require(VERSION, layer_shapes)
        self._weights = weights
        self._temperature = real(temperature, "temperature", 0, 100)
        self._accepted: Rules | None = None

    def logits(self, observations: NDArray[Any], masks: NDArray[Any]) -> NDArray[np.float32]:
        """(N, actions) from (N, size) observations; minus infinity where masked."""
        observations, masks = np.asarray(observations), np.asarray(masks)
        check_input(observations, masks, self._weights.trained_on[0])
        return self._logits(observations, masks, self._weights.trained_on[0])

    def _logits(
        self, observations: NDArray[Any], masks: NDArray[Any], rules: Rules
    ) -> NDArray[np.float32]:
        layer, found = self._weights.layer, features(observations, masks, rules)
        summary = relu(layer("table2", relu(layer("table1", found.summaries))))
        hidden = relu(layer("action1", found.rows) + layer("context", summary)[found.games])
        logits = np.full(masks.shape, -np.inf, np.float32)
        logits[found.games, found.actions] = layer("score", relu(layer("action2", hidden)))[:, 0]
        return logits

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        """(games,) actions; -1 for the games that are not to play."""
        if batch.rules is not self._accepted:
            self._weights.check_rules(batch.rules)
            self._accepted = batch.rules
        rows = self.to_play(batch, active).nonzero()[0]
        games = batch_of(batch.rules, take(structs_of(batch), rows))
        masks = games.action_mask()
        logits = self._logits(games.observe(), masks, batch.rules)
        if self._temperature:
            logits[masks] += self._temperature * self.rng.gumbel(size=np.count_nonzero(masks))
        actions = np.full(len(batch), -1)
        actions[rows] = logits.argmax(axis=1)
        return actions
