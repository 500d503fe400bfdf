"""A batch of games as arrays, each with a row for every game."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .engine import fields
from .engine.cpu import calls
from .engine.ending import margin
from .engine.state import BELL, OVER, PHASES, SEEN, TURN, Array
from .explosions import unpack_tracks
from .rules import Rules
from .spaces.layout import observation_size
from .utils.checks import column, whole

_PHASES = np.array(PHASES)


class BatchView:
    """The part of `GameBatch` that only looks."""

    _rules: Rules
    _structs: Array

    def __len__(self) -> int:
        return len(self._structs)

    @property
    def rules(self) -> Rules:
        """The options that all the games share."""
        return self._rules

    @property
    def current_player(self) -> NDArray[np.int64]:
        """(games,) the seat to move."""
        return np.array(self._structs["seat"], np.int64)

    @property
    def phase(self) -> NDArray[np.str_]:
        """(games,) names from `PHASES`, so that `batch.phase == "draft"` is a mask."""
        return _PHASES.take(self._structs["phase"])  # type: ignore[no-any-return]

    @property
    def round(self) -> NDArray[np.int32]:
        """(games,) counted from 1."""
        return np.array(self._structs["round"], np.int32)

    @property
    def is_turn_start(self) -> NDArray[np.bool_]:
        """(games,) whether the player to move has a whole turn ahead.

        That is so in the phase "turn", until the pick is made or Little Help is used. A potion
        drunk before those leaves a position that a turn could start from, so it changes nothing.
        """
        games = self._structs
        return (games["phase"] == TURN) & ~(games["picked"] | games["helped"])  # type: ignore[no-any-return]

    @property
    def explosions(self) -> NDArray[np.int32]:
        """(games,) how many explosions each game's last action set off."""
        return np.array(self._structs["chain"], np.int32)

    @property
    def is_over(self) -> NDArray[np.bool_]:
        """(games,) whether each game has ended, by the rules or at `max_rounds`."""
        return np.equal(self._structs["phase"], OVER)  # type: ignore[no-any-return]

    @property
    def winners(self) -> NDArray[np.bool_]:
        """(games, players), all False until a game's end, and if it reached `max_rounds`."""
        return self.win_shares > 0

    @property
    def win_shares(self) -> NDArray[np.float64]:
        """(games, players) 1 for a sole winner, 1/2 for each of two, and so on; otherwise 0."""
        shares = np.empty((len(self), self._rules.players))
        calls.share_wins(self._structs, shares)
        return shares

    def _desk_field(self, name: str) -> Array:
        return self._structs["desks"][name][:, : self._rules.players]

    def _counts_by_kind(self, name: str) -> NDArray[np.int32]:
        bags = self._desk_field(name).copy()
        return bags[..., None].view(np.int8).astype(np.int32)  # type: ignore[no-any-return]

    @property
    def scores(self) -> NDArray[np.int32]:
        """(games, players) points so far."""
        return np.array(self._desk_field("score"), np.int32)

    @property
    def margins(self) -> NDArray[np.float64]:
        """(games, players) each score less the mean of the other scores."""
        scores = self.scores
        return margin(scores, scores.sum(axis=1, keepdims=True), self._rules.players)  # type: ignore[no-any-return]

    @property
    def helps(self) -> NDArray[np.int32]:
        """(games, players) Little Help tokens."""
        return np.array(self._desk_field("helps"), np.int32)

    @property
    def skills(self) -> NDArray[np.int32]:
        """(games, players) Skill tokens."""
        return np.array(self._desk_field("skills"), np.int32)

    @property
    def completed(self) -> NDArray[np.int32]:
        """(games, players, 8) completed potions, drunk or not, in the order of `KINDS`."""
        return self._counts_by_kind("completed")

    @property
    def drunk(self) -> NDArray[np.int32]:
        """(games, players, 8) drunk potions, in the order of `KINDS`."""
        return self._counts_by_kind("drunk")

    @property
    def tracks(self) -> NDArray[np.int8]:
        """(games, 5, 16) colours, bottom first, with -1 for empty. It has the hidden rows too."""
        return unpack_tracks(self._structs["tracks"][:, BELL])

    @property
    def visible_tracks(self) -> NDArray[np.int8]:
        """(games, 5, 9) the rows of `tracks` that the players see."""
        return self.tracks[..., :SEEN].copy()

    def action_mask(self) -> NDArray[np.bool_]:
        """(games, actions) the legal actions; none in a finished game."""
        masks = np.empty((len(self), self._rules.num_actions), np.bool_)
        calls.mask_games(self._structs, np.arange(len(self)), masks)
        return masks

    def observe(self, seats: ArrayLike | None = None) -> NDArray[np.int8]:
        """(games, size) observations.

        Args:
            seats: one seat, or (games,) a seat for each game. By default, the seats to move.
        """
        if seats is None:
            observers = np.full(len(self), calls.TO_MOVE)
        else:
            each = np.full(len(self), seats) if np.ndim(seats) == 0 else seats
            observers = column(each, "seats", len(self), np.int64)
            for seat in (observers.min(initial=0), observers.max(initial=0)):
                whole(int(seat), "a seat", 0, self._rules.players - 1)
        observations = np.empty((len(self), observation_size(self._rules)), np.int8)
        calls.observe_games(self._structs, np.arange(len(self)), observers, observations)
        return observations

    def state(self) -> NDArray[np.int8]:
        """(games, state size) everything, hidden parts included. See `state_layout`."""
        secrets = np.zeros((len(self), fields.IN_SECRET.size), np.int8)
        calls.reveal_games(self._structs, secrets)
        return np.concatenate([self.observe(0), secrets], axis=1)

    def keys(self) -> NDArray[np.int64]:
        """(games,) `Game.key()` of each game."""
        keys = np.empty(len(self), np.int64)
        calls.key_games(self._structs, keys)
        return keys
