"""Records: whole games that replay exactly. docs/reference/files.md has the format."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from ..engine import bag
from ..engine.cpu import calls
from ..engine.state import ROWS, TRACKS
from ..game import Game
from ..render.animation import write_gif
from ..render.text import seat_names
from ..spaces.actions import NAMES, TRACK_NAMES, Action
from ..utils.checks import brief, keyed, listed, readable_format, whole
from ..utils.files import FilePath, read_json, write_json
from .position.notation import pack_track, read_marbles, write_track

FORMAT = 1
_KEYS = ("start", "tiles", "moves", "result", "format", "names", "notes")
_MAX_MOVES, MAX_NAME, MAX_MEGABYTES = 200_000, 200, 16
# Where a marble can land: the Bell dispenser as it stands after the move, then the other.
_SPOTS = {
    prefix + name: (side, track)
    for side, prefix in enumerate(("", "other "))
    for track, name in enumerate(TRACK_NAMES)
}


@dataclasses.dataclass(frozen=True)
class Move:
    seat: int
    name: str
    landed: Mapping[str, str]  # by track, the marbles that this move returned, lowest first


def _landings(game: Game) -> dict[str, tuple[str, str]]:
    """For each track: the marbles that were there, and those that the last action returned."""
    tracks, landed = game._field("tracks").tolist(), game._field("landed").tolist()
    found = {}
    for spot, (side, track) in _SPOTS.items():
        marbles = write_track(tracks[side][track])
        stayed = len(marbles) - bag.count(landed[side], track)
        found[spot] = marbles[:stayed], marbles[stayed:]
    return found


def _redirect(game: Game, recorded: Mapping[str, str]) -> None:
    """Move the marbles just returned from where chance put them to where the record says."""
    landings = _landings(game)
    returned = "".join(new for _, new in landings.values())
    if not returned and not recorded:
        return
    in_bell = list(_SPOTS)[:TRACKS]
    same_sides = sum(len(recorded.get(spot, "")) - len(landings[spot][1]) for spot in in_bell) == 0
    if sorted(returned) != sorted("".join(recorded.values())) or not same_sides:
        raise ValueError(
            f"it returns {''.join(sorted(returned)) or 'nothing'}, not {dict(recorded)}"
        )
    game._field("landed")[:] = 0
    for spot, (side, track) in _SPOTS.items():
        new = recorded.get(spot, "")
        marbles = read_marbles(landings[spot][0] + new, spot, game.rules.colours)
        if len(marbles) > ROWS:
            raise ValueError(f"track {spot} has no room for {new}")
        game._field("tracks")[side, track] = pack_track(marbles)
        game._field("landed")[side] += len(new) * bag.one(track)
    calls.resume_one(game._structs, False)


def _checked_names(names: object, game: Game) -> list[str]:
    checked = listed(names, "names", game.rules.players, game.rules.players)
    for name in checked:
        if not isinstance(name, str) or len(name) > MAX_NAME:
            raise ValueError(f"names must be text of up to {MAX_NAME} letters, not {brief(name)}")
    return checked


class Record:
    """A game and the moves that led to it. Play through `record.play` to add to it.

    Args:
        start: the game to start from, which is copied.
        names: one for each seat; by default player_0, player_1 and so on.

    Attributes:
        names: as given.
        notes: a dict of any JSON values, which is saved with the record.
    """

    def __init__(self, start: Game, names: Sequence[str] | None = None) -> None:
        if not isinstance(start, Game):
            raise TypeError(f"a record starts from a Game, not {brief(start)}")
        self.names = _checked_names(seat_names(start) if names is None else names, start)
        self.notes: dict[str, Any] = {}  # any JSON values; saved with the record
        self._start, self._game = start.copy(), start.copy()
        self._moves: list[Move] = []

    @property
    def game(self) -> Game:
        """A copy of the game after the last move."""
        return self._game.copy()

    @property
    def moves(self) -> tuple[Move, ...]:
        """The moves so far. Each has a `seat`, a `name`, and where its marbles `landed`."""
        return tuple(self._moves)

    def play(self, action: int | str | Action | Move) -> None:
        """Play and record an action, as `Game.play` does. One of `moves` lands as it did before."""
        if isinstance(action, Move):
            self._play(action.name, action.landed)
        else:
            self._play(action, None)

    def _play(self, action: int | str | Action, recorded: Mapping[str, str] | None) -> None:
        seat, number = self._game.current_player, self._game._number(action)
        self._game.play(number)
        if recorded is not None:
            _redirect(self._game, recorded)
        landed = {}
        if self._game._field("landed").any():
            landed = {spot: new for spot, (_, new) in _landings(self._game).items() if new}
        self._moves.append(Move(seat, NAMES[number], landed))

    def replay(self) -> Iterator[Game]:
        """The game at the start, and after each move."""
        game = self._start.copy()
        yield game.copy()
        for move in self._moves:
            game.play(move.name)
            _redirect(game, move.landed)
            yield game.copy()

    def first(self, moves: int) -> Self:
        """A record of the first moves only."""
        record = type(self)(self._start, self.names)
        for move in self._moves[:moves]:
            record.play(move)
        return record

    def _result(self) -> dict[str, list[int]] | None:
        game = self._game
        return {"scores": game.scores, "winners": game.winners} if game.is_over else None

    def to_dict(self) -> dict[str, Any]:
        """The record as JSON values."""
        start = self._start.to_dict()
        del start["resume"]["generator"], start["rules"]["tiles"]
        return {
            "format": FORMAT,
            "names": _checked_names(self.names, self._start),
            "tiles": [tile.to_dict() for tile in self._start.rules.table],
            "start": start,
            "moves": [
                {"move": move.name, "landed": dict(move.landed)} if move.landed else move.name
                for move in self._moves
            ],
            "result": self._result(),
            "notes": keyed(self.notes, "notes", self.notes),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """A record from `to_dict()`. It is replayed, and an error names the first bad move."""
        if isinstance(saved, Mapping):
            readable_format(saved.get("format", FORMAT), "the record", FORMAT)
        saved = keyed(saved, "the record", _KEYS, _KEYS[:4])
        start = saved["start"]
        if isinstance(start, Mapping) and isinstance(start.get("rules", {}), Mapping):
            tiles = listed(saved["tiles"], "tiles", 999)  # so that it is never read as a path
            start = {**start, "rules": {**start.get("rules", {}), "tiles": tiles}}
        record = cls(Game.from_dict(start, seed=0), saved.get("names"))
        notes = saved.get("notes", {})
        record.notes = keyed(notes, "notes", notes)
        for number, written in enumerate(listed(saved["moves"], "moves", _MAX_MOVES), 1):
            try:
                record._play(*_read_move(written, record._game.rules.colours))
            except ValueError as error:
                raise ValueError(
                    f"move {number} ({brief(written)}) does not replay: {error}"
                ) from None
        if saved["result"] != record._result():
            raise ValueError(
                f"the result is recorded as {brief(saved['result'])}, "
                f"but the moves give {record._result() or 'an unfinished game'}"
            )
        return record

    def save(self, path: FilePath) -> None:
        """Write `to_dict()` to a JSON file."""
        write_json(path, self.to_dict(), indent=None)

    def save_gif(self, path: FilePath, milliseconds: int = 600) -> None:
        """Write an animation with a frame for each move, shown for `milliseconds`."""
        milliseconds = whole(milliseconds, "milliseconds", 20, 60_000)
        captions = [f"{self.names[move.seat][:20]}: {move.name}" for move in self._moves]
        write_gif(path, self.replay, self.names, captions, milliseconds)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """A record from a JSON file, checked as by `from_dict`."""
        return cls.from_dict(read_json(path, MAX_MEGABYTES))


def _read_move(written: object, colours: int) -> tuple[str, dict[str, str]]:
    move = {"move": written} if isinstance(written, str) else written
    move = keyed(move, "a move", ("move", "landed"), ["move"])
    landed = keyed(move.get("landed", {}), "landed", _SPOTS)
    return move["move"], {
        spot: write_track(pack_track(read_marbles(text, f"landed.{spot}", colours)))
        for spot, text in landed.items()
    }
