"""One game."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .desks import Desk, members, view_desk
from .engine import bag, calls, fields, state
from .engine.state import BELL, DRAFT, KINDS, MARKING, NO_TILE, OTHER, OVER, PHASES, SEEN, Array
from .explosions import unpack_tracks
from .formats import position as positions
from .rules import Rules, blank_structs, resolve
from .spaces.actions import ACTIONS, NAMES, Action, IllegalAction, action_number
from .spaces.layout import observation_size
from .tiles import Tile
from .utils.checks import seed_bits, whole
from .utils.files import FilePath, read_json, write_json

ONLY = np.zeros(1, np.int64)  # the indices of an array of one game


class Game:
    """A game of Potion Explosion. Give it `rules`, or the same options as keywords."""

    def __init__(
        self, rules: Rules | None = None, *, seed: int | None = None, **options: Any
    ) -> None:
        self._rules = resolve(rules, options, Game)
        self._structs = blank_structs(self._rules, 1)
        calls.seed_games(self._structs, seed_bits(seed), ONLY)
        calls.deal_games(self._structs, ONLY)

    @classmethod
    def _of(cls, rules: Rules, structs: Array) -> Self:
        game = cls.__new__(cls)
        game._rules, game._structs = rules, structs
        return game

    # Playing

    def play(self, action: int | np.integer[Any] | str | Action) -> None:
        """Play an action by number or name, or raise `IllegalAction` and change nothing."""
        number = self._number(action)
        if calls.play_one(self._structs, number) == calls.ILLEGAL:
            raise self._refusal_of(number)

    def _number(self, action: object) -> int:
        try:
            return action_number(action, self._rules.num_actions)
        except IllegalAction as error:
            raise self._refusal(str(error)) from None

    def _refusal_of(self, number: int) -> IllegalAction:
        count = self._rules.num_actions
        if not 0 <= number < count:
            return self._refusal(f"action {number} is out of range 0-{count - 1}")
        return self._refusal(f"{NAMES[number]!r} (action {number}) is not legal")

    def _refusal(self, cause: str) -> IllegalAction:
        if self.is_over:
            return IllegalAction(f"{cause}: the game is over")
        moves = ", ".join(NAMES[action] for action in self.legal_actions())
        return IllegalAction(f"{cause}; the legal moves of seat {self.current_player} are: {moves}")

    def action_mask(self) -> NDArray[np.bool_]:
        masks = np.empty((1, self._rules.num_actions), np.bool_)
        calls.mask_games(self._structs, ONLY, masks.view(np.int8))
        return masks.ravel()

    def legal_actions(self) -> list[int]:
        return self.action_mask().nonzero()[0].tolist()

    @property
    def action_names(self) -> tuple[str, ...]:
        return NAMES[: self._rules.num_actions]

    @property
    def actions(self) -> tuple[Action, ...]:
        """Every action, decoded."""
        return ACTIONS[: self._rules.num_actions]

    # What the players see

    def _field(self, name: str) -> Any:
        return self._structs[name][0]

    @property
    def rules(self) -> Rules:
        return self._rules

    @property
    def current_player(self) -> int:
        return int(self._field("seat"))

    @property
    def phase(self) -> str:
        """The kind of decision that is due: one of `PHASES`."""
        return PHASES[int(self._field("phase"))]

    @property
    def is_over(self) -> bool:
        return bool(self._field("phase") == OVER)

    @property
    def scores(self) -> list[int]:
        return self._field("desks")["score"][: self._rules.players].tolist()  # type: ignore[no-any-return]

    @property
    def winners(self) -> list[int]:
        """Empty until the end, and also after a game that reached `max_rounds`."""
        return list(members(self._field("contenders"))) if self.is_over else []

    @property
    def round(self) -> int:
        return int(self._field("round"))

    @property
    def countdown(self) -> int:
        return int(self._field("countdown"))

    @property
    def is_last_round(self) -> bool:
        """Whether the end is triggered, by the countdown or by empty stacks."""
        return calls.is_last_round_one(self._structs)

    @property
    def kinds(self) -> tuple[str, ...]:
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
        """The same for the dispenser without the Bell; all empty with up to four players."""
        return unpack_tracks(self._field("tracks")[OTHER])[:, :SEEN].copy()

    @property
    def cauldron(self) -> tuple[int, ...]:
        return bag.unpack(self._field("cauldron"), self._rules.colours)

    @property
    def desks(self) -> tuple[Desk, ...]:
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
        """All 0 during the draft, when nobody sees the stacks."""
        heights = self._field("stack_end") - self._field("stack_start")
        return tuple((heights * (self._field("phase") != DRAFT)).tolist())

    @property
    def stack_tops(self) -> tuple[Tile | None, ...]:
        stacks = zip(self._field("stack_start"), self.stack_heights, strict=True)
        pile, table = self._field("pile"), self._rules.table
        return tuple(table[pile[start]] if height else None for start, height in stacks)

    def preview(self, cell: int | np.integer[Any] | str | Action) -> NDArray[np.int8]:
        """The marbles by colour that a regular pick would yield, judged from rows 1-9 alone."""
        action = ACTIONS[action_number(cell, self._rules.num_actions)]
        if action.cell is None:
            raise IllegalAction(f"only a cell has a preview, and {action.name!r} is not one")
        haul = calls.preview_one(self._structs, action.number)
        return np.array(bag.unpack(haul, self._rules.colours), np.int8)

    def observe(self, seat: int | None = None) -> NDArray[np.int8]:
        """What a seat knows, as an int8 vector; by default the seat to move."""
        seat = calls.TO_MOVE if seat is None else whole(seat, "seat", 0, self._rules.players - 1)
        observations = np.empty((1, observation_size(self._rules)), np.int8)
        calls.observe_games(self._structs, ONLY, np.array([seat]), observations)
        return observations.ravel()

    def key(self) -> int:
        """A 64-bit hash of what the players can see."""
        keys = np.empty(1, np.int64)
        calls.key_games(self._structs, keys)
        return int(keys[0])

    def __str__(self) -> str:
        from .render.text import describe  # noqa: PLC0415 (the drawings import this module)

        return describe(self)

    def _repr_svg_(self) -> str:
        from .render import board, shapes  # noqa: PLC0415

        return shapes.to_svg(board.picture(self))

    def image(self) -> NDArray[np.uint8]:
        """The board as (height, width, 3) pixels, the same size all through a game."""
        from .render import board, shapes  # noqa: PLC0415

        return np.array(shapes.to_image(board.picture(self)))

    def __repr__(self) -> str:
        due = f"round {self.round}, {self.phase}, seat {self.current_player}"
        return f"<Game: {due}, scores {self.scores}>"

    # The whole game, hidden parts included

    def state(self) -> NDArray[np.int8]:
        """Everything on the table, for centralised critics. See `state_layout`."""
        secrets = np.zeros((1, fields.SECRET_SIZE), np.int8)
        calls.reveal_games(self._structs, secrets)
        return np.concatenate([self.observe(0), secrets[0]])

    def copy(self) -> Self:
        """An independent game with the same future."""
        return self._of(self._rules, state.clone(self._structs))

    __copy__ = copy

    def determinize(self, seed: int | None = None) -> Self:
        """A copy with hidden marbles, buried tiles and the random generator dealt afresh."""
        game = self.copy()
        calls.determinize_games(game._structs, seed_bits(seed))
        return game

    def to_dict(self) -> dict[str, Any]:
        """The position as JSON values, complete enough to resume exactly."""
        return positions.write(self._rules, self._structs)

    @classmethod
    def from_dict(
        cls,
        position: Mapping[str, Any],
        seed: int | None = None,
        *,
        rules: Rules | None = None,
        **options: Any,
    ) -> Self:
        """A game from a position. `seed` replaces its generator, and keywords its options.

        `rules` supply the options that neither gives.
        """
        return cls._of(*positions.read(position, seed, rules, options))

    def save(self, path: FilePath) -> None:
        write_json(path, self.to_dict())

    @classmethod
    def load(cls, path: FilePath, seed: int | None = None) -> Self:
        """A game from a position in a JSON file."""
        return cls.from_dict(read_json(path), seed)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_structs": self._structs.tobytes()}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, _structs=state.from_bytes(saved["_structs"]))
