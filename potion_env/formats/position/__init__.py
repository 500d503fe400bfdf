"""Positions: a game as JSON that a person can type. docs/reference/files.md has the format."""

from .reading import read
from .writing import write

__all__ = ["read", "write"]
