"""What the players see of one game. Text and pictures are made from this alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .desks import Desk, members, view_desk
from .engine import bag, state
from .engine.cpu import calls
from .engine.state import BELL, DRAFT, KINDS, MARKING, NO_TILE, OTHER, OVER, PHASES, SEEN, Array
from .explosions import unpack_tracks
from .rules import Rules
from .spaces.actions import ACTIONS, NAMES, Action, IllegalAction, action_number
from .spaces.layout import observation_size
from .tiles import Tile
from .utils.checks import whole

ONLY = np.zeros(1, np.int64)  # the indices of an array of one game


class GameView:
    """The part of `Game` that only looks."""

    _rules: Rules
    _structs: Array  # of one game

    def action_mask(self) -> NDArray[np.bool_]:
        """(actions,) the legal actions; none once the game is over."""
        masks = np.empty((1, self._rules.num_actions), np.bool_)
        calls.mask_games(self._structs, ONLY, masks)
        return masks.ravel()

    def legal_actions(self) -> list[int]:
        """The numbers of the legal actions, in order."""
        return self.action_mask().nonzero()[0].tolist()

    @property
    def action_names(self) -> tuple[str, ...]:
        """The name of each action of this variant, by number."""
        return NAMES[: self._rules.num_actions]

    @property
    def actions(self) -> tuple[Action, ...]:
        """Every action, decoded."""
        return ACTIONS[: self._rules.num_actions]

    def _field(self, name: str) -> Any:
        return self._structs[name][0]

    @property
    def rules(self) -> Rules:
        """The game's options."""
        return self._rules

    @property
    def current_player(self) -> int:
        """The seat to move, from 0."""
        return int(self._field("seat"))

    @property
    def phase(self) -> str:
        """The kind of decision that is due: one of `PHASES`."""
        return PHASES[int(self._field("phase"))]

    @property
    def is_over(self) -> bool:
        """Whether the game has ended, or has reached `max_rounds`."""
        return bool(self._field("phase") == OVER)

    @property
    def scores(self) -> list[int]:
        """Points so far, by seat."""
        return self._field("desks")["score"][: self._rules.players].tolist()  # type: ignore[no-any-return]

    @property
    def winners(self) -> list[int]:
        """The seats that won. Empty until the end, and after a game that reached `max_rounds`."""
        return list(members(self._field("contenders"))) if self.is_over else []

    @property
    def round(self) -> int:
        """Counted from 1."""
        return int(self._field("round"))

    @property
    def countdown(self) -> int:
        """The Skill tokens that are left before the end is triggered."""
        return int(self._field("countdown"))

    @property
    def is_last_round(self) -> bool:
        """Whether the end is triggered, by the countdown or by empty stacks."""
        return calls.is_last_round_one(self._structs)

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of potion in play."""
        return tuple(KINDS[kind] for kind in members(self._field("kinds")))

    @property
    def effect(self) -> str | None:
        """What cells are being marked for: a kind, or "help"."""
        marking = self._field("phase") == MARKING
        return state.EFFECTS[int(self._field("effect"))] if marking else None

    @property
    def marks(self) -> tuple[int, ...]:
        """The cells marked so far, as action numbers."""
        return members(self._field("marks"))

    @property
    def visible_tracks(self) -> NDArray[np.int8]:
        """(5, 9) colours, bottom first, with -1 for empty."""
        return unpack_tracks(self._field("tracks")[BELL])[:, :SEEN].copy()

    @property
    def visible_other_tracks(self) -> NDArray[np.int8]:
        """(5, 9) the dispenser without the Bell; all empty with up to four players."""
        return unpack_tracks(self._field("tracks")[OTHER])[:, :SEEN].copy()

    @property
    def cauldron(self) -> tuple[int, ...]:
        """The marbles on the Cauldron, by colour."""
        return bag.unpack(self._field("cauldron"), self._rules.colours)

    @property
    def desks(self) -> tuple[Desk, ...]:
        """The desks, by seat."""
        seats = range(self._rules.players)
        return tuple(view_desk(self._structs[0], seat, self._rules) for seat in seats)

    @property
    def offer(self) -> tuple[Tile | None, ...]:
        """The draft's starters, None where taken; empty after the draft."""
        slots = 2 * self._rules.players if self._field("phase") == DRAFT else 0
        table = self._rules.table
        return tuple(None if t == NO_TILE else table[t] for t in self._field("offer")[:slots])

    @property
    def stack_heights(self) -> tuple[int, ...]:
        """The tiles in each stack. All 0 during the draft, when nobody sees the stacks."""
        heights = self._field("stack_end") - self._field("stack_start")
        return tuple((heights * (self._field("phase") != DRAFT)).tolist())

    @property
    def stack_tops(self) -> tuple[Tile | None, ...]:
        """The top tile of each of the five stacks; None if it is empty, or during the draft."""
        stacks = zip(self._field("stack_start"), self.stack_heights, strict=True)
        pile, table = self._field("pile"), self._rules.table
        return tuple(table[pile[start]] if height else None for start, height in stacks)

    def preview(self, cell: int | np.integer[Any] | str | Action) -> NDArray[np.int8]:
        """(colours,) the marbles that a regular pick would yield, judged from rows 1-9 alone."""
        action = ACTIONS[action_number(cell, self._rules.num_actions)]
        if action.cell is None:
            raise IllegalAction(f"only a cell has a preview, and {action.name!r} is not one")
        haul = calls.preview_one(self._structs, action.number)
        return np.array(bag.unpack(haul, self._rules.colours), np.int8)

    def observe(self, seat: int | None = None) -> NDArray[np.int8]:
        """(size,) what a seat knows; by default the seat to move. See `observation_layout`."""
        seat = calls.TO_MOVE if seat is None else whole(seat, "seat", 0, self._rules.players - 1)
        observations = np.empty((1, observation_size(self._rules)), np.int8)
        calls.observe_games(self._structs, ONLY, np.array([seat]), observations)
        return observations.ravel()

    def key(self) -> int:
        """A 64-bit hash of what the players can see."""
        keys = np.empty(1, np.int64)
        calls.key_games(self._structs, keys)
        return int(keys[0])
