"""Reading `potion dataset`'s files piece by piece, as examples to learn from."""

import contextlib
import itertools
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
from ..user_code import identity
from .outcomes import Outcomes, outcomes_by_file

_VALUES, _ARRAYS = ["game", "seat", "entrant", "action", "outcome"], ["observation", "mask"]
_COLUMNS = _VALUES + _ARRAYS
_PIECE_ROWS = 8192


class Examples(NamedTuple):
    observations: NDArray[np.int8]
    masks: NDArray[np.bool_]
    actions: NDArray[np.int64]
    shares: NDArray[np.float32]  # (N, most players) of the win, from the observer on; then -1


def _files_in(folder: Path) -> Iterator[Path]:
    for path in folder.glob("[!.]*"):
        if path.is_dir():
            yield from _files_in(path)
        elif path.suffix.lower() == ".parquet":
            yield path


def _files(data: str) -> list[Path]:
    path = Path(data).expanduser()
    files = sorted(_files_in(path)) if path.is_dir() else [path]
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


@contextlib.contextmanager
def _learning_from(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} cannot be learned from: {error}") from None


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


def digest_of_data(data: str) -> str:
    return identity.digest("".join(map(identity.of_file, _files(data))).encode())


def rules_of_data(data: str) -> list[Rules]:
    found = []
    for path in _files(data):
        if (rules := _stated_rules(path)) is None:
            raise ValueError(f"{path} has lost its metadata: give its rules, as in --players 2")
        found.append(rules)
    return list(dict.fromkeys(found))


def _outcome_columns(path: Path) -> Iterator[list[NDArray[Any]]]:
    names = ["game", "seat", "outcome"]
    with _opened(path) as file:
        for piece in file.iter_batches(columns=names, use_threads=False):
            yield [piece[name].to_numpy(zero_copy_only=False) for name in names]


def _has_shares(file: Any) -> bool:
    """Format 1 has none, and nor have its rows if they were joined to later ones."""
    if "win_shares" not in file.schema_arrow.names:
        return False
    pieces = file.iter_batches(columns=["win_shares"], use_threads=False)
    return not any(piece["win_shares"].null_count for piece in pieces)


def _stated_shares(
    column: Any, seats: NDArray[Any], players: NDArray[Any], most: int
) -> NDArray[np.float32]:
    """(rows, most) from each row's seat on; -1 for no seat. Where nobody won, all share alike."""
    values = column.flatten().to_numpy(zero_copy_only=False)
    players, places = players[:, None].astype(np.int64), np.arange(most)
    if len(values) != players.sum() or not ((values >= 0) & (values <= 1)).all():
        raise ValueError("win_shares must have a share from 0 to 1 for each seat")
    firsts = players.cumsum(axis=0) - players
    shares = values[firsts + (seats[:, None].astype(np.int64) + places) % players]
    shares = np.where(shares.any(axis=1, keepdims=True), shares, 1 / players)
    return np.where(places < players, shares, -1).astype(np.float32)


class DataSet:
    """The decisions of one entrant, or of all, in a file or a folder of files."""

    def __init__(self, data: str, rules: list[Rules], teacher: str | None) -> None:
        if len({observation_layout(each).size for each in rules}) > 1:
            raise ValueError("--algo imitate cannot mix variants with different observations")
        self._rules, self._teacher = rules, teacher
        self._most_players = max(each.players for each in rules)
        self._groups: list[tuple[Path, int, int]] = []  # each with the number of its first row
        self.rows, entrants, files = 0, set(), _files(data)
        without_shares = []  # these have only each seat's own outcome
        self._written = {path: path.stat().st_mtime_ns for path in files}
        for path in files:
            if (stated := _stated_rules(path)) and stated not in rules:
                raise ValueError(
                    f"{path} has other rules than those given, {difference(stated, rules[0])}: "
                    "give none, and its own are used"
                )
            with _opened(path) as file:
                sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
                firsts = itertools.accumulate(sizes, initial=0)
                self._groups += zip(itertools.repeat(path), range(len(sizes)), firsts)
                if not _has_shares(file):
                    without_shares.append(path)
                for piece in file.iter_batches(columns=["entrant"]):
                    for each in piece["entrant"].value_counts().to_pylist():
                        entrants.add(str(each["values"]))
                        self.rows += each["counts"] * (teacher in (None, each["values"]))
        if not entrants:
            raise ValueError(f"{data} holds no decisions")
        if not self.rows:
            hint = suggest(teacher, sorted(entrants))
            raise ValueError(f"{data} has no entrant {brief(teacher)} {hint}")
        with _learning_from(Path(data)):
            self._outcomes = outcomes_by_file(without_shares, _outcome_columns, self._most_players)

    def _examples(self, piece: Any, results: Outcomes | None, first: int) -> Examples:
        """`first` is the number of its first row in the file."""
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
        if results:
            shares = results.shares(columns, players, first)
        else:
            shares = _stated_shares(piece["win_shares"], seats, players, self._most_players)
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
            path, group, first = self._groups[index]
            if path.stat().st_mtime_ns != self._written[path]:
                raise ValueError(f"{path} was changed while the run was learning from it")
            names = _COLUMNS + ["win_shares"] * (path not in self._outcomes)
            with _opened(path) as file:
                for piece in file.iter_batches(_PIECE_ROWS, [group], names, use_threads=False):
                    with _learning_from(path):
                        examples = self._examples(piece, self._outcomes.get(path), first)
                    first += len(piece)
                    yield examples
