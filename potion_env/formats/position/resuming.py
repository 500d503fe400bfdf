"""A position's `resume` key: what else a game needs to go on from the middle of a turn."""

import re
from typing import Any

from ...desks import kind_names, members
from ...engine import bag, state
from ...engine.cpu import calls
from ...engine.skills import ALIKE, DIFFERENT, used_up
from ...engine.state import (
    CELLS,
    KINDS,
    MAX_TILES,
    NO_TILE,
    PHASES,
    PRISMATIC_LIMIT,
    ROWS,
    Array,
    Struct,
)
from ...rules import Rules
from ...spaces.actions import NAMES
from ...utils.checks import brief, choice, flag, keyed, listed, whole
from .notation import read_bag, write_bag

_MARKING_EFFECTS = [state.EFFECTS[effect] for effect in state.MARKING_EFFECTS]
_DESK_KEYS = ("triples", "fives", "tenth", "tiebreak_haul")
_KEYS = (
    "phase", "round", "picked", "helped", "effect", "marks", "placed", "haul", "contenders",
    "desks", "generator",
)  # fmt: skip


def write_resume(rules: Rules, game: Struct) -> dict[str, Any]:
    return {
        "phase": PHASES[game["phase"]],
        "round": int(game["round"]),
        "picked": bool(game["picked"]),
        "helped": bool(game["helped"]),
        "effect": state.EFFECTS[game["effect"]] if game["phase"] == state.MARKING else None,
        "marks": [NAMES[cell] for cell in members(game["marks"])],
        "placed": int(game["placed"]),
        "haul": write_bag(game["haul"]) if game["phase"] == state.EXPLOSIWA else "",
        "contenders": list(members(game["contenders"])),
        "desks": [
            {
                "triples": [KINDS[kind] for kind in members(desk["triples"])],
                "fives": list(kind_names(desk["in_fives"])),
                "tenth": bool(desk["tenth"]),
                "tiebreak_haul": int(desk["tiebreak_haul"]),
            }
            for desk in game["desks"][: rules.players]
        ],
        "generator": f"{int(game['rng']) % 2**64:016x}",
    }


def _read_desk(written: object, key: str, rules: Rules, desk: Struct) -> None:
    given = keyed(written, key, _DESK_KEYS, _DESK_KEYS)
    triples, fives = (
        [
            choice(name, f"{key}.{part}", KINDS)
            for name in listed(given[part], f"{key}.{part}", MAX_TILES)
        ]
        for part in ("triples", "fives")
    )
    completed = kind_names(desk["completed"])
    for kind in KINDS:
        tripled, in_fives = triples.count(kind), fives.count(kind)
        used = used_up(rules.skills == "achievements", kind in triples, in_fives)  # of this kind
        if max(ALIKE * tripled, in_fives, used) > completed.count(kind):
            raise ValueError(f"{key}: its sets use more {kind} than completed has")
    if len(fives) % DIFFERENT:
        raise ValueError(f"{key}.fives must list {DIFFERENT} kinds for each set")
    desk["triples"] = sum(1 << KINDS.index(kind) for kind in set(triples))
    desk["in_fives"] = bag.pack(fives.count(kind) for kind in KINDS)
    desk["tenth"] = flag(given["tenth"], f"{key}.tenth")
    desk["tiebreak_haul"] = whole(given["tiebreak_haul"], f"{key}.tiebreak_haul", 0, ROWS)


def _position_allows(structs: Array, phase: int) -> bool:
    """Whether the rest of the position allows this phase."""
    game = structs[0]
    desk = game["desks"][game["seat"]]
    if phase != state.OVER and (phase == state.DRAFT) != (game["phase"] == state.DRAFT):
        return False
    tiebreak_begun = game["contenders"] or game["desks"]["tiebreak_haul"].any()
    if tiebreak_begun and phase not in (state.TIEBREAK, state.OVER):
        return False
    haul = int(game["haul"])
    conditions = {
        state.DRAWING: NO_TILE in desk["tile"],
        state.TIEBREAK: game["seat"] in members(game["contenders"]),
        state.THRIFTYMIND: game["thriftymind"],
        state.PLACING_FREELY: not calls.has_match_one(structs),
        state.EXPLOSIWA: game["explosiwa"]
        and bag.size(haul) <= ROWS
        and not bag.exceeds(haul, int(desk["held"])),
    }
    return bool(conditions.get(phase, True))


def _read_marks(given: dict[str, Any], structs: Array) -> None:
    """Make the marks again one by one, so that the engine judges each."""
    game = structs[0]
    game["effect"] = state.EFFECTS.index(choice(given["effect"], "resume.effect", _MARKING_EFFECTS))
    names = listed(given["marks"], "resume.marks", state.REACH)
    for cell in sorted(NAMES.index(choice(name, "resume.marks", NAMES[:CELLS])) for name in names):
        calls.resume_one(structs, False)
        if not (game["legal"][0] >> cell) & 1:
            raise ValueError(f"resume.marks: {NAMES[cell]} cannot be marked for {given['effect']}")
        game["marks"] |= 1 << cell


def read_resume(written: object, rules: Rules, structs: Array, keep_generator: bool) -> None:
    game, given = structs[0], keyed(written, "resume", _KEYS, _KEYS[:-1])
    phase = PHASES.index(choice(given["phase"], "resume.phase", PHASES))
    game["round"] = whole(given["round"], "resume.round", 1, rules.max_rounds)
    game["picked"] = flag(given["picked"], "resume.picked")
    game["helped"] = flag(given["helped"], "resume.helped")
    most_placed = PRISMATIC_LIMIT - 1 if phase == state.PLACING_FREELY else 0
    game["placed"] = whole(given["placed"], "resume.placed", 0, most_placed)
    game["haul"] = read_bag(given["haul"], "resume.haul", rules.colours)
    for seat in listed(given["contenders"], "resume.contenders", rules.players):
        game["contenders"] |= 1 << whole(seat, "resume.contenders", 0, rules.players - 1)
    for seat, desk in enumerate(
        listed(given["desks"], "resume.desks", rules.players, rules.players)
    ):
        _read_desk(desk, f"resume.desks.{seat}", rules, game["desks"][seat])
    if "generator" in given:
        digits = given["generator"]
        if not (isinstance(digits, str) and re.fullmatch("[0-9a-fA-F]{16}", digits)):
            raise ValueError(f"resume.generator must be 16 hex digits, not {brief(digits)}")
        if not keep_generator:
            game["rng"] = int.from_bytes(bytes.fromhex(digits), "big", signed=True)

    misfit = ValueError(
        f"resume.phase: {PHASES[phase]!r} does not fit the rest of the position; "
        "remove `resume` to start a fresh turn"
    )
    if not _position_allows(structs, phase):
        raise misfit
    game["phase"] = phase
    if phase == state.MARKING:
        _read_marks(given, structs)
    elif given["marks"] or given["effect"] is not None:
        raise misfit
    calls.resume_one(structs, False)
    if phase != state.OVER and not game["legal"].any():
        raise misfit
