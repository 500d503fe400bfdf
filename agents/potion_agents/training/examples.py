"""Reading `potion dataset`'s files piece by piece, as examples to learn from."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from potion_env import Rules, observation_layout
from potion_env.rules import OPTIONS, difference
from potion_env.utils.checks import brief, keyed, readable_format, suggest
from potion_env.utils.files import parse_json

from ..arena.dataset import FORMAT, METADATA_KEY
from ..extras import needs_extra
from ..models.scorer import check_input

_VALUES, _ARRAYS = ["game", "seat", "entrant", "action", "outcome"], ["observation", "mask"]
_COLUMNS = _VALUES + _ARRAYS
_PIECE_ROWS = 8192


class Examples(NamedTuple):
    observations: NDArray[np.int8]
    masks: NDArray[np.bool_]
    actions: NDArray[np.int64]
    shares: NDArray[np.float32]  # (N, most players) of the win, from the observer on; then -1


def _files(data: str) -> list[Path]:
    path = Path(data).expanduser()
    files = sorted(path.glob("[!.]*.parquet")) if path.is_dir() else [path]
    if not files or not files[0].exists():
        raise FileNotFoundError(f"there is no data set at {path}: make one with `potion dataset`")
    return files


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with needs_extra("data"):
        import pyarrow as pa  # noqa: PLC0415
        import pyarrow.parquet as pq  # noqa: PLC0415
    with path.open("rb") as file:  # pyarrow would take some paths for URIs
        try:
            # Without a buffer it would read a row group's columns whole, however large.
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} is damaged, or not a Parquet file: {error}") from None


def _stated_rules(path: Path) -> Rules | None:
    """None if the file was saved again by a program that drops the metadata, as pandas does."""
    with _opened(path) as file:
        names, metadata = file.schema_arrow.names, file.schema_arrow.metadata or {}
    if missing := [name for name in _COLUMNS if name not in names]:
        raise ValueError(f"{path} is not from `potion dataset`: it has no column {missing[0]!r}")
    if METADATA_KEY.encode() not in metadata:
        return None
    about = parse_json(metadata[METADATA_KEY.encode()].decode(), f"the metadata of {path}")
    readable_format(about.get("format") if isinstance(about, dict) else None, str(path), FORMAT)
    return Rules(**keyed(about.get("rules"), f"{path}: rules", OPTIONS))


def rules_of_data(data: str) -> list[Rules]:
    found = []
    for path in _files(data):
        if (rules := _stated_rules(path)) is None:
            raise ValueError(f"{path} has lost its metadata: give its rules, as in --players 2")
        found.append(rules)
    return list(dict.fromkeys(found))


def _shares(piece: dict[str, NDArray[Any]], players: NDArray[Any], most: int) -> NDArray[Any]:
    """Each row has its own seat's outcome. Seats with no row in the piece share what is left."""
    seats, places = piece["seat"].astype(np.int64), np.arange(most)
    # A game's rows are together. Its number may come again, if data sets were joined.
    games = np.cumsum(np.diff(piece["game"], prepend=piece["game"][0]) != 0)
    by_seat = np.full((games.max() + 1, most), np.nan)
    by_seat[games, seats] = own = (
        piece["outcome"] * (players - 1) + 1
    ) / players  # the "win" reward
    shares = by_seat[games[:, None], (seats[:, None] + places) % players[:, None]]
    shares[:, 0], shares[places >= players[:, None]] = own, 0
    unknown = np.isnan(shares)
    left = (1 - np.nansum(shares, axis=1)).clip(0) / unknown.sum(axis=1).clip(1)
    shares = np.where(unknown, left[:, None], shares).clip(0)
    return np.where(places < players[:, None], shares, -1).astype(np.float32)


class DataSet:
    """The decisions of one entrant, or of all, in a file or a folder of files."""

    def __init__(self, data: str, rules: list[Rules], teacher: str | None) -> None:
        self._rules, self._teacher = rules, teacher
        self._groups: list[tuple[Path, int]] = []
        self.rows, entrants = 0, set()
        for path in _files(data):
            if (stated := _stated_rules(path)) and stated not in rules:
                raise ValueError(
                    f"{path} has other rules than those given, {difference(stated, rules[0])}: "
                    "give none, and its own are used"
                )
            with _opened(path) as file:
                self._groups += [(path, group) for group in range(file.num_row_groups)]
                for piece in file.iter_batches(columns=["entrant"]):
                    for each in piece["entrant"].value_counts().to_pylist():
                        entrants.add(str(each["values"]))
                        self.rows += each["counts"] * (teacher in (None, each["values"]))
        if not entrants:
            raise ValueError(f"{data} holds no decisions")
        if not self.rows:
            hint = suggest(teacher, sorted(entrants))
            raise ValueError(f"{data} has no entrant {brief(teacher)} {hint}")

    def _examples(self, piece: Any) -> Examples:
        columns = {name: piece[name].to_numpy(zero_copy_only=False) for name in _VALUES}
        observations, masks = (
            piece[name].flatten().to_numpy(zero_copy_only=False).reshape(len(piece), -1)
            for name in _ARRAYS
        )
        check_input(observations, masks := masks.astype(np.bool_), self._rules[0])
        players = observations[:, observation_layout(self._rules[0])["players"].slice.start]
        if not np.isin(players, [each.players for each in self._rules]).all():
            raise ValueError(f"it has games for {players.max()} players: give their rules")
        actions = columns["action"]
        if not (masks & (actions[:, None] == np.arange(masks.shape[1]))).any(axis=1).all():
            raise ValueError("an action is not legal by its mask")
        seats, outcomes = columns["seat"], columns["outcome"]
        if not ((seats >= 0) & (seats < players) & (abs(outcomes) <= 1)).all():
            raise ValueError("a seat or an outcome is out of range")
        shares = _shares(columns, players, max(each.players for each in self._rules))
        own = slice(None) if self._teacher is None else columns["entrant"] == self._teacher
        return Examples(
            observations[own].astype(np.int8),
            masks[own],
            actions[own].astype(np.int64),
            shares[own],
        )

    def one_pass(self, rng: np.random.Generator) -> Iterator[Examples]:
        """All the examples, with the row groups in random order."""
        for index in rng.permutation(len(self._groups)):
            path, group = self._groups[index]
            with _opened(path) as file:
                for piece in file.iter_batches(_PIECE_ROWS, [group], _COLUMNS, use_threads=False):
                    try:
                        examples = self._examples(piece)
                    except (ValueError, TypeError, AttributeError) as error:
                        raise ValueError(f"{path} cannot be learned from: {error}") from None
                    yield examples
