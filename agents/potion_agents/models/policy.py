"""An agent that plays a trained network's own choice, with no search."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from potion_env import BatchedAgent, GameBatch, Rules
from potion_env.batch import batch_of, structs_of
from potion_env.engine.api import take
from potion_env.utils.checks import brief, real

from ..evaluator import Evaluation, results_of
from ..extras import needs_extra
from ..specs import split_settings
from .numpy_hybrid import NumpyHybrid
from .numpy_tokens import NumpyTokens
from .scorer import NumpyScorer, check_input
from .token_features import most_players
from .weights import Weights

Floats = NDArray[np.float32]


class Network(Protocol):
    def outputs(
        self, observations: NDArray[Any], masks: NDArray[Any], rules: Rules, values: bool
    ) -> tuple[Floats, Floats | None]:
        """(N, actions) logits, minus infinity where masked; and if asked, (N, places) values."""
        ...


class _Tokens:
    def __init__(self, weights: Weights) -> None:
        self._network = NumpyTokens(weights)

    def outputs(
        self, observations: NDArray[Any], masks: NDArray[Any], rules: Rules, values: bool
    ) -> tuple[Floats, Floats | None]:
        if not len(masks):
            return np.empty(masks.shape, np.float32), None
        players = most_players(observations)  # `logits` may be given any number
        logits, wins, _ = self._network.outputs(observations, players, masks.shape[1])
        return np.where(masks, logits, -np.inf), wins


class Policy(BatchedAgent):
    """What `load("ppo")` returns, and `load` of any trained policy.

    With `temperature` 0 it plays the action of highest logit, and otherwise samples.
    """

    def __init__(
        self, weights: Weights, seed: int | None = None, *, temperature: float = 0
    ) -> None:
        super().__init__(seed)
        self._weights, self._network = weights, self._network_for(weights)
        self._temperature = real(temperature, "temperature", 0, 100)
        self._accepted: Rules | None = None

    def _network_for(self, weights: Weights) -> Network:
        if weights.architecture == "scorer":
            return NumpyScorer(weights)
        if weights.architecture == "hybrid":
            return NumpyHybrid(weights)
        if split_settings(str(weights.network))[0] == "tokens":
            return _Tokens(weights)
        with needs_extra("train"):
            from .torch_modules import FrozenModule  # noqa: PLC0415
        return FrozenModule(weights)

    def logits(self, observations: NDArray[Any], masks: NDArray[Any]) -> Floats:
        """(N, actions) from (N, size) observations; minus infinity where masked."""
        observations, masks = np.asarray(observations), np.asarray(masks, np.bool_)
        rules = check_input(observations, masks, *self._weights.trained_on)
        return self._network.outputs(observations, masks, rules, False)[0]

    def _outputs(
        self, batch: GameBatch, rows: NDArray[np.intp], values: bool
    ) -> tuple[Floats, Any]:
        if batch.rules is not self._accepted:
            self._weights.check_rules(batch.rules)
            self._accepted = batch.rules
        games = batch_of(batch.rules, take(structs_of(batch), rows))
        return self._network.outputs(games.observe(), games.action_mask(), batch.rules, values)

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        """(games,) actions; -1 for the games that are not to play."""
        rows, actions = self.to_play(batch, active).nonzero()[0], np.full(len(batch), -1)
        if len(rows):
            logits, _ = self._outputs(batch, rows, values=False)
            if self._temperature:
                legal = logits > -np.inf
                logits[legal] += self._temperature * self.rng.gumbel(size=np.count_nonzero(legal))
            actions[rows] = logits.argmax(axis=1)
        return actions

    def evaluate(self, batch: GameBatch) -> Evaluation:
        """The logits, and each seat's chance of winning, at any decision.

        A finished game has its shares of the win, which are equal if it reached `max_rounds`.
        """
        if not isinstance(batch, GameBatch):
            raise TypeError(f"evaluate takes a GameBatch, not {brief(batch)}; see from_games()")
        if not self._weights.chances:
            raise ValueError(
                f"{self._weights.source} has not learned chances of winning: ppo has, as have "
                "runs of alphazero and imitate, and runs of scorer with --opponent self or league"
            )
        players, rows = batch.rules.players, (~batch.is_over).nonzero()[0]
        logits = np.full((len(batch), batch.rules.num_actions), -np.inf, np.float32)
        chances = results_of(batch)
        if len(rows):
            logits[rows], values = self._outputs(batch, rows, values=True)
            places = (np.arange(players) - batch.current_player[rows, None]) % players
            by_seat = np.take_along_axis(values, places, axis=1).astype(np.float64)
            odds = np.exp(by_seat - by_seat.max(axis=1, keepdims=True))
            chances[rows] = odds / odds.sum(axis=1, keepdims=True)
        return Evaluation(chances, logits)


def network_code(agent: object) -> str | None:
    """A digest of the user's own network, if it is a policy that runs one, or searches with one."""
    agent = getattr(agent, "evaluator", agent)
    return getattr(agent._network, "code_digest", None) if isinstance(agent, Policy) else None
