"""The few shapes that the board is made of, and two ways to show them: SVG and pixels."""

import dataclasses
import functools
import html
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from PIL import Image, ImageDraw, ImageFont

_OVERSAMPLING = 2  # Pillow does not smooth edges, so it draws large and shrinks


@dataclasses.dataclass(frozen=True)
class Box:
    """A rectangle with round corners; with corners round enough, a circle."""

    x: float
    y: float
    width: float
    height: float
    corner: float
    fill: str | None
    outline: str | None = None
    line: float = 1


@dataclasses.dataclass(frozen=True)
class Polygon:
    points: Sequence[tuple[float, float]]
    fill: str


@dataclasses.dataclass(frozen=True)
class Text:
    x: float
    y: float  # of the middle of the letters
    text: str
    size: float
    fill: str
    anchor: str = "middle"  # or "start" or "end"


@dataclasses.dataclass(frozen=True)
class Group:
    shapes: Sequence["Shape"]
    name: str = ""  # lets the page find it
    label: str = ""  # what it is, in words
    x: float = 0
    y: float = 0


Shape: TypeAlias = Box | Polygon | Text | Group


@dataclasses.dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    shapes: Sequence[Shape]


def circle(
    x: float, y: float, radius: float, fill: str | None, outline: str | None = None, line: float = 1
) -> Box:
    return Box(x - radius, y - radius, 2 * radius, 2 * radius, radius, fill, outline, line)


def _attribute(value: object) -> str:
    return html.escape(f"{value:.5g}" if isinstance(value, float) else str(value))


def _tag(tag: str, content: str = "", **attributes: Any) -> str:
    written = "".join(
        f' {name.replace("_", "-")}="{_attribute(value)}"'
        for name, value in attributes.items()
        if value not in (None, "")
    )
    return f"<{tag}{written}>{content}</{tag}>"


def _svg(shape: Shape) -> str:
    match shape:
        case Box(x, y, width, height, corner, fill, outline, line):
            paint = {"fill": fill or "none", "stroke": outline, "stroke_width": outline and line}
            return _tag("rect", "", x=x, y=y, width=width, height=height, rx=corner, **paint)
        case Polygon(points, fill):
            return _tag(
                "polygon", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points), fill=fill
            )
        case Text(x, y, text, size, fill, anchor):
            baseline = y + 0.35 * size
            return _tag(
                "text",
                html.escape(text),
                x=x,
                y=baseline,
                font_size=size,
                fill=fill,
                text_anchor=anchor,
            )
        case Group(shapes, name, label, x, y):
            content = (_tag("title", html.escape(label)) if label else "") + "".join(
                map(_svg, shapes)
            )
            return _tag(
                "g", content, data_name=name, transform=f"translate({x} {y})" if x or y else ""
            )


def to_svg(drawing: Drawing) -> str:
    return _tag(
        "svg",
        "".join(map(_svg, drawing.shapes)),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {drawing.width} {drawing.height}",
        width=drawing.width,
        height=drawing.height,
        font_family="Helvetica, Arial, sans-serif",
    )


_font = functools.cache(ImageFont.load_default)


def _paint(canvas: ImageDraw.ImageDraw, shapes: Iterable[Shape], left: float, top: float) -> None:
    def at(x: float, y: float) -> tuple[int, int]:
        return round((left + x) * _OVERSAMPLING), round((top + y) * _OVERSAMPLING)

    for shape in shapes:
        match shape:
            case Box(x, y, width, height, corner, fill, outline, line):
                out = line / 2 if outline else 0  # SVG centres a line on the edge
                corners = at(x - out, y - out), at(x + width + out, y + height + out)
                thickness = round(line * _OVERSAMPLING)
                if width == height == 2 * corner:
                    canvas.ellipse(corners, fill, outline, thickness)
                else:
                    canvas.rounded_rectangle(
                        corners, (corner + out) * _OVERSAMPLING, fill, outline, thickness
                    )
            case Polygon(points, fill):
                canvas.polygon([at(x, y) for x, y in points], fill)
            case Text(x, y, text, size, fill, anchor):
                side = {"start": "l", "middle": "m", "end": "r"}[anchor]
                font = _font(size * _OVERSAMPLING)
                canvas.text(at(x, y + 0.35 * size), text, fill, font, anchor=f"{side}s")
            case Group(inner, _, _, x, y):
                _paint(canvas, inner, left + x, top + y)


def to_image(drawing: Drawing) -> Image.Image:
    image = Image.new("RGB", (drawing.width * _OVERSAMPLING, drawing.height * _OVERSAMPLING))
    _paint(ImageDraw.Draw(image), drawing.shapes, 0, 0)
    return image.reduce(_OVERSAMPLING)
