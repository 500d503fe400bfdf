"""Marbles, tiles and tokens as shapes."""

import math
from collections.abc import Sequence

from ..desks import Burner
from ..engine.state import BLACK, BLUE, COLOURS, GREEN, KINDS, RED, WHITE, YELLOW
from ..tiles import Tile
from .shapes import Box, Group, Polygon, Shape, Text, circle

INK, FAINT, PAPER, CARD, EDGE, GOLD = (
    "#2d2438",
    "#6f6579",
    "#f7f1e3",
    "#fffdf7",
    "#d5c9b1",
    "#f0b429",
)

KIND_COLOURS = dict(
    zip(
        KINDS,
        ["#6b4fa8", "#3f6484", "#0f6f78", "#b83a74", "#4457c9", "#91661a", "#4c7a2b", "#b8431c"],
        strict=True,
    )
)


def _star(points: int, inner: float, turn: float = 0) -> list[tuple[float, float]]:
    angles = (math.pi * (i + turn) / points for i in range(2 * points))
    return [
        (math.sin(a) * (inner if i % 2 else 1), -math.cos(a) * (inner if i % 2 else 1))
        for i, a in enumerate(angles)
    ]


_DROP = [
    (0.0, -1.1),
    *((0.68 * math.sin(a / 6), 0.3 - 0.68 * math.cos(a / 6)) for a in range(7, 32)),
]
_STAR = _star(5, 0.45)
# By colour: the marble, its rim, and the colour and outline of its symbol.
_MARBLES = [
    ("#d93a35", "#96211e", "#ffffff", [(0.0, -0.95), (0.9, 0.65), (-0.9, 0.65)]),
    ("#2b7bd6", "#19508f", "#ffffff", _DROP),
    ("#33303a", "#121016", "#ffffff", [(0.0, -1.0), (0.8, 0.0), (0.0, 1.0), (-0.8, 0.0)]),
    ("#f6c62e", "#ad8209", "#5c4300", [(1.15 * x, 1.15 * y) for x, y in _STAR]),
    ("#d9d4e6", "#4a4358", "#4a4358", [(1.3 * x, 1.3 * y) for x, y in _star(4, 0.35, turn=1)]),
    ("#35994a", "#1f652e", "#ffffff", [(-0.68, -0.68), (0.68, -0.68), (0.68, 0.68), (-0.68, 0.68)]),
]
_HOLE_TINTS = {RED: "#fde6e2", BLUE: "#e0eefc", BLACK: CARD, YELLOW: "#fff5cc", GREEN: "#e1f3e1"}


def _stamp(
    outline: Sequence[tuple[float, float]], x: float, y: float, size: float, fill: str
) -> Polygon:
    return Polygon([(x + size * dx, y + size * dy) for dx, dy in outline], fill)


def marble(colour: int, x: float, y: float, radius: float) -> list[Shape]:
    fill, rim, ink, symbol = _MARBLES[colour]
    ball = [circle(x, y, radius, fill, rim, max(1, radius / 12))]
    if colour == WHITE:  # a shaded pearl: flat white would pass for an empty hole
        ball.append(circle(x - 0.14 * radius, y - 0.14 * radius, 0.68 * radius, "#ffffff"))
    return [*ball, _stamp(symbol, x, y, 0.55 * radius, ink)]


def hole(colour: int, x: float, y: float, radius: float) -> list[Shape]:
    """Smaller than a marble, and pale."""
    fill, rim, _, symbol = _MARBLES[colour]
    return [
        circle(x, y, 0.84 * radius, _HOLE_TINTS[colour], fill, 1.2),
        _stamp(symbol, x, y, 0.38 * radius, rim),
    ]


def skill_token(x: float, y: float, radius: float) -> list[Shape]:
    return [circle(x, y, radius, "#6b4fa8"), _stamp(_STAR, x, y, 0.72 * radius, GOLD)]


def help_token(x: float, y: float, radius: float) -> list[Shape]:
    return [circle(x, y, radius, "#8a4b3c"), Text(x, y, "-2", 1.15 * radius, CARD)]


def in_words(counts: Sequence[int]) -> str:
    return ", ".join(f"{n} {COLOURS[colour]}" for colour, n in enumerate(counts) if n) or "nothing"


def marbles_of(counts: Sequence[int]) -> tuple[int, ...]:
    """A colour for each marble."""
    return tuple(colour for colour, count in enumerate(counts) for _ in range(count))


def heap(
    counts: Sequence[int], x: float, y: float, width: float, height: float, name: str
) -> list[Shape]:
    """Marbles in rows, as large as the space allows. Each is named as in "held red"."""
    colours, pitch = marbles_of(counts), 28.0
    while (width // pitch) * (height // pitch) < len(colours):
        pitch -= 1
    shapes: list[Shape] = []
    for i, colour in enumerate(colours):
        row, column = divmod(i, int(width // pitch))
        spot = x + pitch * (column + 0.5), y + pitch * (row + 0.5), 0.45 * pitch
        shapes.append(Group(marble(colour, *spot), f"{name} {COLOURS[colour]}"))
    return shapes


def _layers(burner: Burner) -> dict[int, list[int | None]]:
    """The marble in each hole, or None. Which stand-in fills which hole does not matter."""
    loose, layers = list(burner.holds), {}
    for colour, holes in enumerate(burner.tile.recipe):
        own = GREEN if colour in burner.green_layers else colour
        placed = min(loose[own], holes - burner.needs[colour])
        loose[own] -= placed
        layers[colour] = [own] * placed
    others = list(marbles_of(loose))
    for colour, holes in enumerate(burner.tile.recipe):
        layers[colour] += [
            others.pop() for _ in range(holes - burner.needs[colour] - len(layers[colour]))
        ]
    return {
        c: [*filled, *[None] * burner.needs[c]]
        for c, filled in layers.items()
        if burner.tile.recipe[c]
    }


def _holes(
    burner: Burner, x: float, y: float, width: float, height: float, name: str
) -> list[Shape]:
    layers = _layers(burner)
    pitch = min(25, width / max(map(len, layers.values())), height / len(layers))
    shapes: list[Shape] = []
    for row, (colour, layer) in enumerate(layers.items()):
        middle = y + height / 2 + pitch * (row + 0.5 - len(layers) / 2)
        for i, held in enumerate(layer):
            spot = x + width / 2 + pitch * (i + 0.5 - len(layer) / 2), middle, 0.44 * pitch
            wanted = GREEN if colour in burner.green_layers else colour
            if held is None:
                shapes.append(Group(hole(wanted, *spot), f"{name} {COLOURS[colour]}"))
            else:
                shapes += marble(held, *spot)
    return shapes


def flask(
    piece: Tile | Burner | None, x: float, y: float, width: float, height: float, name: str = ""
) -> Group:
    """A tile: its points on the stopper, its holes in layers, and its kind at the foot.

    An empty hole is named after the tile and its colour, as in "burner 1 red".
    """
    neck, foot, middle = 18, 17, x + width / 2
    if piece is None:
        return Group(
            [
                Box(x, y + neck, width, height - neck, 14, None, EDGE),
                Text(middle, y + (neck + height) / 2, "empty", 11, FAINT),
            ]
        )
    burner = piece if isinstance(piece, Burner) else Burner(piece, piece.recipe, (0,) * 4, ())
    tile, colour = burner.tile, KIND_COLOURS[burner.tile.kind]
    shapes: list[Shape] = [
        Box(x, y + neck, width, height - neck, 12, colour, colour, 1.5),
        Box(middle - 15, y, 30, neck + 6, 5, colour),
        Box(x + 1, y + neck + 1, width - 2, height - neck - foot - 1, 11, CARD),
        Text(middle, y + neck / 2 + 1, str(tile.points), 14, CARD),
        Text(middle, y + height - foot / 2 - 0.5, tile.kind, min(12, width / 6.4), CARD),
        *_holes(burner, x + 3, y + neck + 4, width - 6, height - neck - foot - 7, name),
    ]
    return Group(shapes, name, f"{tile.kind}, {tile.points} points, needs {in_words(burner.needs)}")
