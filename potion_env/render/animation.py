"""A record as an animated GIF."""

from collections.abc import Iterator

from PIL import Image

from ..formats.record import Record
from ..utils.files import FilePath, replacing
from .board import picture
from .shapes import to_image

_LAST_FRAME = 4000  # milliseconds


def write_gif(record: Record, path: FilePath, milliseconds: int) -> None:
    captions = [None, *(f"{record.names[move.seat][:20]}: {move.name}" for move in record.moves)]

    def frames() -> Iterator[Image.Image]:
        for game, caption in zip(record.replay(), captions, strict=True):
            yield to_image(picture(game, record.names, caption))

    # One palette for all frames lets the file store only what changes.
    middle = to_image(picture(record.first(len(captions) // 2).game, record.names))
    palette = middle.quantize(255, Image.Quantize.FASTOCTREE)
    images = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames())
    durations = [milliseconds] * len(record.moves) + [_LAST_FRAME]
    with replacing(path) as partial:
        next(images).save(
            partial, "GIF", save_all=True, append_images=images, duration=durations, loop=0
        )
