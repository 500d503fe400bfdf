"""From a game to a position."""

from typing import Any

from ...desks import Burner, view_desk
from ...engine import bag
from ...engine.state import BELL, DRAFT, LETTERS, NO_TILE, OTHER, Array, Struct
from ...rules import PRINTED_POINTS, Rules
from .notation import FORMAT, write_bag, write_track
from .resuming import write_resume


def _burner(burner: Burner | None, rules: Rules) -> dict[str, str] | None:
    if burner is None:
        return None
    written = {
        "tile": burner.tile.name,
        "needs": write_bag(bag.pack(burner.needs)),
        "holds": write_bag(bag.pack(burner.holds)),
    }
    if rules.mandragora:
        written["green_layers"] = "".join(LETTERS[colour] for colour in burner.green_layers)
    return written


def _desk(game: Struct, seat: int, rules: Rules) -> dict[str, Any]:
    desk = view_desk(game, seat, rules)
    return {
        "brewing": [_burner(burner, rules) for burner in desk.brewing],
        "held": write_bag(bag.pack(desk.held)),
        "completed": [tile.name for tile in desk.completed],
        "drunk": list(desk.drunk),
        "helps": desk.helps,
        "skills": desk.skills,
    }


def _format_and_rules(rules: Rules) -> dict[str, Any]:
    """The first format wherever it will do, since every release reads it."""
    options = rules.to_dict()
    if any(options[name] != printed for name, printed in PRINTED_POINTS.items()):
        return {"format": FORMAT, "rules": options}
    return {"format": 1, "rules": {k: v for k, v in options.items() if k not in PRINTED_POINTS}}


def write(rules: Rules, structs: Array) -> dict[str, Any]:
    game = structs[0]

    def names(tiles: Array) -> list[str | None]:
        return [None if tile == NO_TILE else rules.table[tile].name for tile in tiles.tolist()]

    stacks = zip(game["stack_start"], game["stack_end"], strict=True)
    position = {
        **_format_and_rules(rules),
        "current_player": int(game["seat"]),
        "countdown": int(game["countdown"]),
        "offer": names(game["offer"][: 2 * rules.players]) if game["phase"] == DRAFT else [],
        "tracks": [write_track(track) for track in game["tracks"][BELL].tolist()],
        "stacks": [names(game["pile"][start:end]) for start, end in stacks],
        "desks": [_desk(game, seat, rules) for seat in range(rules.players)],
    }
    if rules.dispensers == 2:
        position["other_tracks"] = [write_track(track) for track in game["tracks"][OTHER].tolist()]
    if rules.ectoplasm:
        position["cauldron"] = write_bag(game["cauldron"])
    return position | {"resume": write_resume(rules, game)}
