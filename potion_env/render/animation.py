"""A game's moves as an animated GIF."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from PIL import Image

from ..utils.files import FilePath, replacing
from ..view import GameView
from .board import picture
from .shapes import to_image

_LAST_FRAME = 4000  # milliseconds


def write_gif(
    path: FilePath,
    replay: Callable[[], Iterator[GameView]],
    names: Sequence[str],
    captions: Sequence[str],
    milliseconds: int,
) -> None:
    """`replay` gives the game at the start and after each move. Each move has a caption."""
    # One palette for all frames lets the file store only what changes.
    middle = next(itertools.islice(replay(), (len(captions) + 1) // 2, None))
    palette = to_image(picture(middle, names)).quantize(255, Image.Quantize.FASTOCTREE)
    images = (
        to_image(picture(game, names, caption)).quantize(palette=palette, dither=Image.Dither.NONE)
        for game, caption in zip(replay(), ["", *captions], strict=True)
    )
    durations = [milliseconds] * len(captions) + [_LAST_FRAME]
    with replacing(path) as partial:
        next(images).save(
            partial, "GIF", save_all=True, append_images=images, duration=durations, loop=0
        )
