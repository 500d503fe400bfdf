"""Optional dependencies."""

import contextlib
from collections.abc import Iterator


class MissingExtra(ImportError):
    """A feature needs packages that the base install leaves out."""


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"this needs the {extra!r} extra ({error.name} is missing): "
            f'in a clone of potion-env, run pip install ".[{extra}]"'
        ) from None
