"""The observation's tiles, sets and turn, from the plain model. It shares no engine code."""

from model import BASE, KINDS

PHASES = [
    "draft", "turn", "marks", "prismatic", "sands", "love", "explosiwa", "thriftymind", "draw",
    "tiebreak", "over",
]  # fmt: skip


def _one_hot(value, choices):
    return [int(value == choice) for choice in choices]


def _tiles(model, prefix, names):
    """Recipes, kinds and points, with zeros where there is no tile."""
    rows = [model.tiles[name] if name else {} for name in names]
    return {
        f"{prefix}_recipe": [model.recipe(n).count(c) if n else 0 for n in names for c in BASE],
        f"{prefix}_kind": [bit for row in rows for bit in _one_hot(row.get("kind"), KINDS)],
        f"{prefix}_points": [int(row.get("points", 0)) for row in rows],
    }


def _desk(model, seat):
    desk, sets, owned = model.desks[seat], model.sets[seat], model.kinds(model.desks[seat])
    brewing = _tiles(model, "tile", [burner and burner["tile"] for burner in desk["brewing"]])
    holds = [burner["holds"] if burner else "" for burner in desk["brewing"]]
    return {
        "kind": brewing["tile_kind"],
        "points": brewing["tile_points"],
        "holds": [marbles.count(colour) for marbles in holds for colour in BASE],
        "ready": [owned[kind] - desk["drunk"].count(kind) for kind in KINDS],
        "drunk": [desk["drunk"].count(kind) for kind in KINDS],
        "spare": [owned[kind] - sets["used"][kind] for kind in KINDS],
        "triples": [int(kind in sets["earned"]) for kind in KINDS],
        "fives": [sets["earned"].count("five")],
        "skills": [desk["skills"]],
        "helps": [min(127, desk["helps"])],
        "to_move": [int(seat == model.seat and model.phase != "over")],
    }


def expected_fields(model, observer):
    """By name, each flattened."""
    drafting, offer = model.phase == "draft", [*model.offer, *[None] * 12]
    tops = [stack[0] if stack and not drafting else None for stack in model.stacks]
    names = [*filter(None, model.offer), *(name for stack in model.stacks for name in stack)]
    for desk in model.desks:
        names += desk["completed"] + [burner["tile"] for burner in desk["brewing"] if burner]
    in_play = {model.tiles[name]["kind"] for name in names}
    fields = {
        **_tiles(model, "stack", tops),
        **_tiles(model, "offer", offer[:8]),
        **(_tiles(model, "far_offer", offer[8:12]) if model.players > 4 else {}),
        "kinds": [int(kind in in_play) for kind in KINDS],
        "phase": _one_hot(model.phase, PHASES),
        "effect": _one_hot(model.phase == "marks" and model.effect, [*KINDS, "help"]),
        "picked": [int(model.picked)],
        "helped": [int(model.helped)],
        "countdown": [model.countdown],
    }
    for place in range(model.players):
        desk = _desk(model, (observer + place) % model.players)
        fields |= {f"desk{place}_{name}": values for name, values in desk.items()}
    return fields
