"""A game between people and agents, for the page and for the terminal."""

import contextlib
import dataclasses
import itertools
import shlex
import time
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from potion_env import Agent, Game, IllegalAction, Record
from potion_env.formats.record import Move
from potion_env.utils.checks import listed
from potion_env.utils.files import write_json

from ..analysis.story import Story
from ..user_code import activity
from . import kept
from .seating import HUMAN, Players, names_of


def save_record(record: Record, folder: Path) -> Path:
    """Under a name that no file has."""
    stamp = time.strftime("potion-%Y%m%d-%H%M%S")
    paths = (folder.expanduser() / f"{stamp}{f'-{n}' if n else ''}.json" for n in itertools.count())
    try:
        path = next(path for path in paths if not path.exists())
        record.save(path)
    except OSError as error:
        cause = str(error.strerror or error).lower()
        raise OSError(f"Not saved: cannot write to {folder.absolute()} ({cause}).") from error
    return path.resolve()


class Session:
    """A game that goes on from the end of `opening`, which for a new one has no moves.

    A seat is "human" or one of the `players`. `names` are by default those of the seats.
    """

    def __init__(
        self,
        opening: Record,
        seats: Sequence[str],
        players: Players,
        seed: int | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self._start, self._opening = next(opening.replay()), opening.moves
        self.id, self.players, self.rules = kept.new_id(), players, self._start.rules
        self.seats: list[str] = listed(seats, "seats", self.rules.players, self.rules.players)
        self.names = names or names_of(self.seats)
        self.played = False  # a game that was only looked at is not offered again
        self.warning = ""  # why it is not on disk
        self._undone: list[str] = []
        self._on_disk: dict[str, Any] | None = None
        self._rng = np.random.default_rng(seed)
        self._agents: dict[int, Agent] = {}
        self._go_to([move.name for move in self._opening])

    # The moves

    @property
    def moves(self) -> list[str]:
        return [move.name for move in self.record.moves]

    def record_of(self, moves: Sequence[str]) -> Record:
        """Chance depends only on the moves, so this is the game of any page that shows them."""
        record = Record(self._start, self.names)
        for name, recorded in zip(moves, self._opening, strict=False):
            if name != recorded.name:
                break
            record.play(recorded)
        for name in moves[len(record.moves) :]:
            record.play(name)
        return record

    def _go_to(self, moves: Sequence[str]) -> None:
        self.record = self.record_of(moves)
        self.story = Story.of_record(self.record)

    def _play(self, move: int | str) -> None:
        self.record.play(move)
        name = self.record.moves[-1].name
        if len(self.record.moves) <= len(self._opening):  # its marbles may land as recorded
            self._go_to(self.moves)
        else:
            self.story.add(name, self.record.game)
        self._undone = self._undone[1:] if self._undone[:1] == [name] else []

    def play(self, move: str) -> None:
        if self.agent_to_move:
            raise IllegalAction("it is an agent's move")
        self._play(move)
        self.played = True
        self.keep()

    @property
    def last_human_move(self) -> int | None:
        moves = enumerate(self.record.moves)
        return max((i for i, move in moves if self.seats[move.seat] == HUMAN), default=None)

    def undo(self) -> None:
        """Take back a person's last move, and the agents' moves since."""
        if (last := self.last_human_move) is None:
            raise IllegalAction("there is no move to take back")
        self._undone = self.moves[last:] + self._undone
        self._go_to(self.moves[:last])
        self.keep()

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def redo(self) -> None:
        """Play again what the last `undo` took back."""
        if not self.can_redo:
            raise IllegalAction("there is no move to play again")
        self._play(self._undone[0])
        while self.can_redo and self.agent_to_move:
            self._play(self._undone[0])
        self.keep()

    # The agents

    def _seed(self) -> int:
        return int(self._rng.integers(2**63))

    def seat_agents(self) -> Self:
        """They are loaded only when needed: a game can be seen and saved without them."""
        if missing := [name for name in dict.fromkeys(self.seats) if name not in self.players]:
            command = shlex.join(["potion", "play", *missing])
            raise ValueError(f"A player of this game is not loaded. Start again by: {command}")
        for seat, name in enumerate(self.seats):
            if name != HUMAN and seat not in self._agents:
                self._agents[seat] = self.players.agent(self.seats, seat, self.rules, self._seed())
        return self

    @property
    def agent_to_move(self) -> bool:
        game = self.record.game
        return not game.is_over and self.seats[game.current_player] != HUMAN

    def advance(self) -> None:
        """Let the agent whose move it is play one action."""
        if not self.agent_to_move:
            raise IllegalAction("it is not an agent's move")
        game = self.seat_agents().record.game
        agent, name = self._agents[game.current_player], self.names[game.current_player]
        try:
            with activity.running(name):
                self._play(agent.act(game.determinize(self._seed())))
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__}: {error} ({Path(where.filename).name}:{where.lineno})"
            raise RuntimeError(f"{name} failed: {cause}") from error
        self.played |= HUMAN not in self.seats
        self.keep()

    # On disk

    def keep(self) -> None:
        """If that fails, the game goes on with a `warning`."""
        notes = {
            "format": kept.FORMAT,
            "seats": self.seats,
            "start": self._start.to_dict(),  # with its generator, which a record leaves out
            "opening": [dataclasses.asdict(move) for move in self._opening],
            "undone": self._undone,
            "played": self.played,
        }
        saved = self.record.to_dict() | {"notes": {"kept": notes}}
        try:
            write_json(kept.path_of(self.id), saved, indent=None)
            self._on_disk, self.warning = kept.read(self.id), ""
        except OSError as error:
            cause = f"cannot write to {kept.folder()} ({str(error.strerror or error).lower()})"
            self.warning = f"This game is not being kept, so save it before you stop: {cause}."

    def up_to_date(self) -> Self:
        """Another command may have played on in this game. The next move mends a damaged file."""
        with contextlib.suppress(*kept.UNREADABLE):
            if kept.read(self.id) != self._on_disk:
                return self.resume(self.id, self.players)
        return self

    def recover(self, moves: list[str]) -> None:
        """Take up a page's further moves, which were played while the game could not be kept."""
        if not self.can_redo and moves != self.moves == moves[: len(self.moves)]:
            self._go_to(moves)
            self.played = True
            self.keep()

    @classmethod
    def resume(cls, game: str, players: Players) -> Self:
        try:
            saved = kept.read(game)
            notes = saved["notes"]["kept"]
            opening = Record(Game.from_dict(notes["start"]))
            for move in notes["opening"]:
                opening.play(Move(**move))
            session = cls(opening, notes["seats"], players, names=saved["names"])
            session.id, session._on_disk = game, saved
            session._undone, session.played = notes["undone"], notes["played"]
        except OSError as error:
            raise ValueError(f"This game is not among those kept in {kept.folder()}.") from error
        except (LookupError, TypeError) as error:
            raise ValueError(f"{kept.path_of(game)} is damaged") from error
        session._go_to([move.name for move in Record.from_dict(saved).moves])
        return session
