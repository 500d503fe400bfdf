"""`scorer`: one small network scores every legal action, from hand-made features.

Here it plays with NumPy alone, on either version of the features. `torch_networks.py` trains it.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from potion_env import Rules, observation_layout
from potion_env.engine.api import BASE_PLAYERS, CELLS, GAME, MARKING_EFFECTS, MAX_PLAYERS, has_wilds
from potion_env.spaces.layout import observation_size

from ..frozen.scorer_features import ACTION, SUMMARY, VERSION, scorer_features
from . import scorer_features_v2 as v2
from .outlook import NOTES
from .weights import Weights, relu

Floats = NDArray[np.float32]
LAYOUTS = Rules(), Rules(mandragora=True), Rules(MAX_PLAYERS)  # one for each size of observation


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


@dataclasses.dataclass(frozen=True)
class FeaturesV2:
    summaries: Floats  # a row for each game
    rows: Floats  # game after game
    counts: NDArray[np.int64]  # of each game's rows
    row_of_action: NDArray[np.int16]  # (games, actions) within the game's rows; -1 if illegal

    @functools.cached_property
    def _firsts(self) -> NDArray[np.int64]:
        return np.cumsum(self.counts) - self.counts

    @property
    def games(self) -> NDArray[np.intp]:
        """The game of each row."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def rows_of_legal_actions(self) -> tuple[NDArray[np.intp], ...]:
        """The game, the number and the row of each legal action."""
        legal = np.flatnonzero(self.row_of_action >= 0)
        games, actions = np.divmod(legal, self.row_of_action.shape[1])
        return games, actions, self._firsts[games] + self.row_of_action.ravel()[legal]

    def take(self, games: NDArray[np.intp]) -> Self:
        counts = self.counts[games]
        moved_by = self._firsts[games] - (np.cumsum(counts) - counts)
        rows = self.rows.take(np.repeat(moved_by, counts) + np.arange(counts.sum()), axis=0)
        return type(self)(self.summaries[games], rows, counts, self.row_of_action[games])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        names = [field.name for field in dataclasses.fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def features_v2(observations: NDArray[Any], masks: NDArray[Any]) -> FeaturesV2:
    """The network's input, from observations that the engine wrote."""
    observations = np.require(observations, np.int8, ["C", "W"])
    masks = np.require(masks, np.bool_, ["C", "W"])
    most = np.count_nonzero(masks[:, CELLS:]) + (v2.BEST_CELLS + 1) * len(masks)
    summaries = np.zeros((len(masks), v2.SUMMARY.size), np.float32)
    rows = np.zeros((most + 1, v2.ACTION.size), np.float32)
    counts, row_of_action = np.zeros(len(masks), np.int64), np.full(masks.shape, -1, np.int16)
    scratch = np.zeros(1, GAME), np.zeros(1, NOTES)
    wilds = observations.shape[1] > observation_size(LAYOUTS[0])
    v2.scorer_features_v2(
        observations, masks, wilds, *scratch, summaries, rows, counts, row_of_action
    )
    return FeaturesV2(summaries, rows[: counts.sum()], counts, row_of_action)


def check_input(observations: NDArray[Any], masks: NDArray[Any], *known: Rules) -> Rules:
    """The feature kernel trusts its input, so arrays from outside are checked first.

    Returns:
        The first of the known rules that has such observations.
    """
    rules = next((x for x in known if observations.shape[1:] == (observation_size(x),)), known[0])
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
    return rules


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


def layer_shapes_v2(outputs: Callable[[str], int]) -> dict[str, tuple[int, ...]]:
    """The values are a logit of winning for each place, from the observer on."""
    return {
        "table1": (outputs("table1"), v2.SUMMARY.size),
        "context": (outputs("action1"), outputs("table1")),
        "action1": (outputs("action1"), v2.ACTION.size),
        "action2": (outputs("action2"), outputs("action1")),
        "score": (1, outputs("action2")),
        "value1": (outputs("value1"), v2.SUMMARY.size),
        "value2": (outputs("value2"), outputs("value1")),
        "chances": (MAX_PLAYERS, outputs("value2")),
    }


class NumpyScorer:
    def __init__(self, weights: Weights) -> None:
        if weights.features == VERSION:
            weights.require(VERSION, layer_shapes)
        else:
            weights.require(v2.VERSION, layer_shapes_v2)
        self._weights = weights

    def _scores(self, found: Features | FeaturesV2, summary: Floats) -> Floats:
        layer = self._weights.layer
        hidden = relu(layer("action1", found.rows) + layer("context", summary)[found.games])
        return layer("score", relu(layer("action2", hidden)))[:, 0]

    def outputs(
        self, observations: NDArray[Any], masks: NDArray[Any], rules: Rules, values: bool
    ) -> tuple[Floats, Floats | None]:
        layer, logits = self._weights.layer, np.full(masks.shape, -np.inf, np.float32)
        if self._weights.features == VERSION:
            old = features(observations, masks, rules)
            logits[masks] = self._scores(
                old, relu(layer("table2", relu(layer("table1", old.summaries))))
            )
            return logits, None
        found = features_v2(observations, masks)
        scores = self._scores(found, relu(layer("table1", found.summaries)))
        logits[masks] = scores[found.rows_of_legal_actions()[2]]
        if not values:
            return logits, None
        return logits, self.estimates(found.summaries, "chances")[0]

    def estimates(self, summaries: Floats, *heads: str) -> list[Floats]:
        """(N, places) from each head: "chances" has logits of winning, and "critic" margins."""
        layer = self._weights.layer
        hidden = relu(layer("value2", relu(layer("value1", summaries))))
        return [layer(head, hidden) for head in heads]
