"""What the options imply: the points, the colours, the actions and the observation's fields.

`options` is a game's struct in compiled code, and a `Rules` in Python.
"""

from typing import Any

from . import fields
from .jit import kernel
from .numbering import ALL_ACTIONS, BASE_ACTIONS
from .state import ALL_COLOURS, BASE_COLOURS, BASE_PLAYERS, HELP_COST, SKILL_POINTS, Struct


@kernel
def help_cost(game: Struct) -> int:
    return HELP_COST + int(game.extra_help_cost)


@kernel
def skill_points(game: Struct) -> int:
    return SKILL_POINTS + int(game.extra_skill_points)


@kernel
def has_wilds(options: Any) -> bool:
    """Every expansion brings white or green marbles."""
    return options.ectoplasm or options.mandragora


@kernel
def has_two_dispensers(options: Any) -> bool:
    return options.players > BASE_PLAYERS


@kernel
def action_count(options: Any) -> int:
    return ALL_ACTIONS if has_wilds(options) else BASE_ACTIONS


def colour_count(options: Any) -> int:
    return ALL_COLOURS if has_wilds(options) else BASE_COLOURS


def observation_fields(options: Any) -> list[fields.Spec]:
    wild = fields.WILD if has_wilds(options) else []
    large = fields.LARGE if has_two_dispensers(options) else []
    return fields.BASE + wild + large
