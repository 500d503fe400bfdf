"""The options of a game."""

import dataclasses
import functools
import inspect
import itertools
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from .engine import state, variants
from .engine.state import KINDS, KINDS_IN_PLAY, Array
from .engine.tile import design
from .formats.tile_table import built_in_tiles, read_tiles
from .tiles import Tile, make_table, short_kinds
from .utils.checks import brief, choice, flag, listed, suggest, tidy, whole
from .utils.files import FilePath

SKILL_RULES = ("sets", "achievements")
PROFESSORS = ("explosiwa", "thriftymind")  # all that can be chosen
# Stored files name this pair even for the base game, so it stays as it is when one is added.
DEFAULT_PROFESSORS = ("explosiwa", "thriftymind")
BEGINNER_KINDS = KINDS[:KINDS_IN_PLAY]
# Stored rules that do not state these options have the rulebook's values.
PRINTED_POINTS = {"help_cost": state.HELP_COST, "skill_points": state.SKILL_POINTS}

R = TypeVar("R")


def _keeping_automatic(rules: type[R]) -> type[R]:
    """Make `dataclasses.replace` work out an automatic `mandragora` again.

    It passes the caller's changes first, and then the old values in the order of the fields.
    So a `mandragora` that comes after `_automatic` is the old value, and not the caller's.
    """
    initialise = rules.__init__

    @functools.wraps(initialise)
    def initialise_afresh(self: R, *args: Any, **options: Any) -> None:
        is_old = ("_automatic", "mandragora") in itertools.pairwise(options)
        if is_old and options["_automatic"]:
            options["mandragora"] = None
        initialise(self, *args, **options)

    rules.__init__ = initialise_afresh  # type: ignore[method-assign,assignment]
    return rules


@_keeping_automatic
@dataclasses.dataclass(frozen=True)
class Rules:
    """The options of a game, checked when made. The manual's page on the rules explains each.

    Attributes:
        players: 2 to 6.
        kinds: the six kinds in play: None for random ones, "beginner", or their names. From a pool
            of seven or eight names, each game draws six.
        skills: the Skill rule, "sets" or "achievements".
        countdown: Skill tokens that trigger the end; by default two more than the players.
        auto_place: whether marbles with only one place to go are placed without an action.
        max_rounds: a game that is still going after this round stops with no winner.
        tiles: your own tile table, as a CSV file or a list of tiles.
        ectoplasm: whether to add white marbles and the Cauldron.
        professors: with ectoplasm: "explosiwa", "thriftymind" or both.
        mandragora: whether to add green marbles; by default only with five or six players.
        help_cost: the points that Little Help costs, from 0 to 99.
        skill_points: the points that a Skill token is worth, from 0 to 99.
    """

    players: int = 2
    kinds: str | Sequence[str] | None = None
    skills: str = "sets"
    countdown: int | None = None
    auto_place: bool = True
    max_rounds: int = 200
    tiles: FilePath | Sequence[Tile | Mapping[str, Any]] | None = None
    ectoplasm: bool = False
    professors: str | Sequence[str] = DEFAULT_PROFESSORS
    # Whether `mandragora` was left to the number of players. Only `dataclasses.replace` passes it.
    _automatic: dataclasses.InitVar[bool] = dataclasses.field(default=False, kw_only=True)
    mandragora: bool | None = None
    help_cost: int = state.HELP_COST
    skill_points: int = state.SKILL_POINTS

    def __post_init__(self, _automatic: bool) -> None:
        def settle(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        settle("players", whole(self.players, "players", 2, state.MAX_PLAYERS))
        settle("kinds", _kinds(self.kinds))
        settle("skills", choice(self.skills, "skills", SKILL_RULES))
        if self.countdown is not None:
            settle("countdown", whole(self.countdown, "countdown", 1, state.MAX_TOKENS))
        settle("auto_place", flag(self.auto_place, "auto_place"))
        settle("max_rounds", whole(self.max_rounds, "max_rounds", 1, state.MAX_ROUNDS))
        settle("tiles", _tiles(self.tiles))
        settle("ectoplasm", flag(self.ectoplasm, "ectoplasm"))
        settle("professors", _professors(self.professors))
        settle("_automatic", self.mandragora is None)
        if self.mandragora is None:
            settle("mandragora", self.dispensers == 2)
        settle("mandragora", flag(self.mandragora, "mandragora"))
        settle("help_cost", whole(self.help_cost, "help_cost", 0, state.MAX_POINTS))
        settle("skill_points", whole(self.skill_points, "skill_points", 0, state.MAX_POINTS))

        if self.professors != DEFAULT_PROFESSORS and not self.ectoplasm:
            raise ValueError("professors: they come with ectoplasm=True")
        if self.dispensers == 2 and not self.mandragora:
            raise ValueError("mandragora is always on with five or six players")
        if self.dispensers == 2 and self.kinds is not None:
            raise ValueError("kinds cannot be named with five or six players: all 8 are used")
        _check_enough_tiles(self)

    @property
    def table(self) -> tuple[Tile, ...]:
        """The tile table in force."""
        return built_in_tiles() if self.tiles is None else self.tiles  # type: ignore[return-value]

    @property
    def colours(self) -> int:
        """How many colours every count by colour has: 4, or 6 with any expansion."""
        return variants.colour_count(self)

    @property
    def dispensers(self) -> int:
        """1, or 2 with five or six players."""
        return 2 if variants.has_two_dispensers(self) else 1

    @property
    def num_actions(self) -> int:
        """The length of an action mask."""
        return variants.action_count(self)

    def to_dict(self) -> dict[str, Any]:
        """The options as JSON values. A user's tile table is included, not its path."""
        options = {name: getattr(self, name) for name in OPTIONS}
        if self.tiles is not None:
            options["tiles"] = [tile.to_dict() for tile in self.table]
        return {name: list(v) if isinstance(v, tuple) else v for name, v in options.items()}


OPTIONS = tuple(field.name for field in dataclasses.fields(Rules))


def _names(value: object, name: str, choices: tuple[str, ...]) -> tuple[str, ...]:
    """Different names from `choices`, in that order."""
    if isinstance(value, str):
        value = value.replace(",", " ").split()
    elif isinstance(value, set | frozenset):
        value = list(value)
    names = [choice(entry, name, choices) for entry in listed(value, name, len(choices), 1)]
    if len(set(names)) < len(names):
        raise ValueError(f"{name}: a name is given twice in {brief(names)}")
    return tuple(entry for entry in choices if entry in names)


def _kinds(kinds: Any) -> tuple[str, ...] | None:
    if kinds is None:
        return None
    if isinstance(kinds, str) and tidy(kinds) == "beginner":
        return BEGINNER_KINDS
    if isinstance(kinds, str) and len(kinds.replace(",", " ").split()) < 2:
        raise ValueError(
            f'kinds must be None, "beginner" or six to eight names, not {brief(kinds)}'
        )
    several = isinstance(kinds, list | tuple | set | frozenset)
    names = _names([*map(short_kinds, kinds)] if several else short_kinds(kinds), "kinds", KINDS)
    if len(names) < KINDS_IN_PLAY:
        raise ValueError(
            f"kinds must name {KINDS_IN_PLAY} kinds or a larger pool, not {len(names)}"
        )
    return names


def _professors(professors: object) -> tuple[str, ...]:
    both = professors is None or (isinstance(professors, str) and tidy(professors) == "both")
    return DEFAULT_PROFESSORS if both else _names(professors, "professors", PROFESSORS)


def _tiles(tiles: object) -> tuple[Tile, ...] | None:
    if tiles is None:
        return None
    if isinstance(tiles, str | os.PathLike):
        table = read_tiles(tiles)
    else:
        rows = listed(tiles, "tiles", state.MAX_DESIGNS, 1)
        table = make_table((f"tiles, row {n}", row) for n, row in enumerate(rows, 1))
    return None if table == built_in_tiles() else table


def _check_enough_tiles(rules: Rules) -> None:
    """Every choice of kinds that the set-up may make must be playable."""
    starters: dict[str, int] = {}
    for tile in rules.table:
        if tile.copies:
            starters[tile.kind] = starters.get(tile.kind, 0) + tile.copies * tile.starter
    needed = len(KINDS) if rules.dispensers == 2 else KINDS_IN_PLAY
    candidates = [kind for kind in rules.kinds or KINDS if kind in starters]
    if len(candidates) < (named := len(rules.kinds or ()) or needed):
        missing = ", ".join(kind for kind in rules.kinds or KINDS if kind not in starters)
        raise ValueError(
            f"tiles: the game needs {named} kinds, and there are no copies of {missing}"
        )
    poorest = sorted(candidates, key=starters.__getitem__)[:needed]
    count = sum(starters[kind] for kind in poorest)
    if count < 2 * rules.players:
        raise ValueError(
            f"tiles: too few starters: {rules.players} players need {2 * rules.players}, "
            f"and the kinds {', '.join(poorest)} have {count}"
        )


def resolve(rules: Rules | None, options: Mapping[str, Any], taker: Any = Rules) -> Rules:
    """The rules that `taker` was given: as an object, as keywords, or both."""
    for name in options:
        if name not in OPTIONS:
            own = inspect.signature(taker).parameters.values()
            keywords = [p.name for p in own if p.kind == p.KEYWORD_ONLY and p.name[0] != "_"]
            valid = dict.fromkeys([*keywords, *OPTIONS])
            raise TypeError(f"unknown option {brief(name)} {suggest(name, valid)}")
    if rules is None:
        return Rules(**options)
    if not isinstance(rules, Rules):
        raise TypeError(f"rules must be a Rules object, not {brief(rules)}")
    if "players" in options and not rules.mandragora:
        options = {"mandragora": None, **options}  # let five or six players bring it in
    return dataclasses.replace(rules, **options) if options else rules


def difference(rules: Rules, other: Rules) -> str:
    """The options in which two sets of rules differ, for an error message."""
    pairs = ((name, getattr(rules, name), getattr(other, name)) for name in OPTIONS)
    return ", ".join(f"{name} {brief(a)} and {brief(b)}" for name, a, b in pairs if a != b)


@functools.lru_cache(maxsize=64)
def _blank(rules: Rules) -> Array:
    games: Array = np.zeros(1, state.GAME)
    game = games[0]
    for name in ("players", "max_rounds", "auto_place", "ectoplasm", "mandragora"):
        game[name] = getattr(rules, name)
    for name in PROFESSORS:
        game[name] = rules.ectoplasm and name in rules.professors
    named = KINDS if rules.dispensers == 2 else rules.kinds or ()
    game["named_kinds"] = sum(1 << KINDS.index(kind) for kind in named)
    game["tokens"] = rules.countdown or rules.players + 2
    game["achievements"] = rules.skills == "achievements"
    game["extra_help_cost"] = rules.help_cost - state.HELP_COST
    game["extra_skill_points"] = rules.skill_points - state.SKILL_POINTS
    game["offer"] = game["desks"]["tile"] = state.NO_TILE
    game["round"] = 1
    game["designs"][: len(rules.table)] = [
        design(tile.recipe, tile.points, KINDS.index(tile.kind), tile.starter, tile.copies)
        for tile in rules.table
    ]
    return games


def blank_structs(rules: Rules, count: int) -> Array:
    """Structs with these options and tile table, and nothing dealt."""
    return state.take(_blank(rules), np.zeros(count, np.intp))
