"""Playing one chunk of a match. This is what runs on the workers."""

import contextlib
import functools
import itertools
import json
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from potion_env import Game, GameBatch, Record
from potion_env.agent import BatchedAgent
from potion_env.engine import calls, state
from potion_env.engine.ending import WIN
from potion_env.envs.player import Display, Player
from potion_env.rules import blank_structs
from potion_env.utils.checks import seed_bits

from ..models.weights import WrongVariant
from .match import Match

Columns: TypeAlias = dict[str, NDArray[Any]]
Task: TypeAlias = Callable[[Match, range], Columns]  # plays a chunk
Watcher: TypeAlias = Callable[[GameBatch, NDArray[np.int64], NDArray[np.bool_]], None]

LONGEST_CHAIN = 7
_MAX_SEATINGS = 8192  # played side by side; a large field has more on each deal


_thread_pools = functools.cache(ThreadpoolController)


def single_threaded() -> contextlib.AbstractContextManager[None]:
    """Keeps numerical libraries to one thread: a match's cores are shared out by chunk."""
    return _thread_pools().limit(limits=1)  # type: ignore[no-any-return]


class EntrantError(RuntimeError):
    """An entrant raised an exception or chose an illegal move.

    `record` holds the game up to that decision, and `path` is where it was saved.
    """

    def __init__(self, entrant: str, cause: str, saved: dict[str, Any]) -> None:
        super().__init__(entrant, cause, saved)
        self.entrant, self.cause = entrant, cause
        self.path: Path | None = None

    @property
    def record(self) -> Record:
        return Record.from_dict(self.args[2])

    def __str__(self) -> str:
        where = f"\nThe game up to that decision is saved in {self.path}" if self.path else ""
        return f"entrant {self.entrant!r} {self.cause}{where}"


class Table:
    """The games of one chunk: for each deal, one for each seating.

    It can also hold just `some` of one deal's seatings, which follow those `skipped`.
    """

    def __init__(
        self,
        match: Match,
        deals: range,
        some: list[tuple[int, ...]] | None = None,
        skipped: int = 0,
    ) -> None:
        self.match = match
        seatings = np.array(some or list(match.seatings()))
        self.deal = np.repeat(deals, len(seatings))
        self.number = np.arange(len(self.deal)) + deals.start * match.games_per_deal + skipped
        self.seating = np.tile(seatings, (len(deals), 1))

        records = blank_structs(match.rules, len(self.deal))
        calls.seed_games(records, seed_bits(match.seed), self.deal)
        calls.deal_games(records, np.arange(len(records)))
        self.batch = GameBatch._of(match.rules, records, WIN)
        self._start = self.batch.copy()
        self._history: list[NDArray[np.int16]] = []
        self._rng = np.random.default_rng([match.seed, deals.start] + [skipped] * bool(skipped))

        entrants = len(match.entrants)
        self._display = Display(self.batch)
        self._players = [Player(each.fresh_agent(), self._display) for each in match.entrants]
        self._seconds, self._moves = np.zeros(entrants), np.zeros(entrants, np.int64)
        self._chains = np.zeros((*self.seating.shape, LONGEST_CHAIN + 1), np.int32)

    def _seed(self) -> int:
        return int(self._rng.integers(2**63))

    def record(self, row: int) -> Record:
        names = [self.match.entrants[index].name[:200] for index in self.seating[row]]
        record = Record(self._start[row], names)
        for actions in self._history:
            if actions[row] >= 0:
                record.play(int(actions[row]))
        return record

    def _failure(self, index: int, row: int, cause: str, shown: Game) -> EntrantError:
        record, name = self.record(row), self.match.entrants[index].name
        record.notes = {"entrant": name, "failure": cause, "shown": shown.to_dict()}
        return EntrantError(name, f"in game {self.number[row]} {cause}", record.to_dict())

    def _crash(self, index: int, row: int, shown: Game) -> EntrantError:
        return self._failure(
            index, row, f"failed:\n{traceback.format_exc(limit=-4).rstrip()}", shown
        )

    def _seat(self, player: Player, row: int, seat: int) -> None:
        if isinstance(player.agent, BatchedAgent):  # load its kernels off the clock
            player.agent.act(Game(self.match.rules, seed=0))
        if player.batched:
            player.sit_at_batch(seat, self._seed())
        else:
            player.sit(row, seat, self._seed())

    def _seat_players(self) -> None:
        for index, player in enumerate(self._players):
            places = np.argwhere(self.seating == index).tolist()
            for row, seat in places[:1] if player.batched else places:
                try:
                    with self.match.entrants[index].running():
                        self._seat(player, row, seat)
                except WrongVariant:
                    raise
                except (Exception, SystemExit):
                    raise self._crash(index, row, self.batch[row].determinize(0)) from None

    def _ask(self, index: int, active: NDArray[np.bool_], actions: NDArray[np.int64]) -> None:
        player, seed, started = self._players[index], self._seed(), time.perf_counter()
        try:
            with self.match.entrants[index].running():
                np.copyto(actions, player.choose(self.batch, active, seed), where=active)
        except (Exception, SystemExit):
            row = self._culprit(player, active, seed) if player.batched else player.asked
            shown = self._display.show(self.batch, active, seed)
            raise self._crash(index, row, shown[row]) from None
        self._seconds[index] += time.perf_counter() - started
        self._moves[index] += np.count_nonzero(active)
        row = calls.first_illegal(self.batch._structs, actions, active, False)
        if row >= 0:
            cause = f"played illegally: {self.batch[row]._refusal_of(int(actions[row]))}"
            shown = self._display.show(self.batch, active, seed)
            raise self._failure(index, row, cause, shown[row])

    def _culprit(self, player: Player, active: NDArray[np.bool_], seed: int) -> int:
        """The first game in which a batched agent fails when asked about it alone."""
        rows: list[int] = active.nonzero()[0].tolist()
        for row in rows:
            try:
                player.choose(self.batch, np.arange(len(active)) == row, seed)
            except (Exception, SystemExit):
                return row
        return rows[0]

    def play(self, watch: Watcher | None = None) -> None:
        """Play to the end. `watch(batch, actions, moving)` is called before each step."""
        batch, rows = self.batch, np.arange(len(self.batch))
        with single_threaded():
            self._seat_players()
            seats, moving = batch.current_player, ~batch.is_over
            while moving.any():
                actions, due = np.full(len(batch), -1), self.seating[rows, seats]
                for index in range(len(self._players)):
                    if (active := moving & (due == index)).any():
                        self._ask(index, active, actions)
                if watch:
                    watch(batch, actions, moving)
                picking = moving & (batch._structs["phase"] == state.TURN) & (actions < state.CELLS)
                out = batch._step_unobserved(actions, moving)
                self._history.append(actions.astype(np.int16))
                self._chains[rows, seats, batch._structs["chain"]] += picking
                seats, moving = out.seats, out.statuses == calls.PLAYING

    @property
    def shares(self) -> NDArray[np.float64]:
        """Each seat's share of the win."""
        winners = self.batch.winners
        return winners / np.maximum(1, winners.sum(axis=1, keepdims=True))  # type: ignore[no-any-return]

    def results(self) -> Columns:
        desks = self.batch._structs["desks"][:, : self.match.rules.players]
        recorded = (self.deal < self.match.recorded_deals).nonzero()[0].tolist()
        return {
            "deal": self.deal,
            "turns": self.batch._structs["round"].copy(),
            "entrant": self.seating,
            "win": self.shares,
            "score": self.batch.scores,
            "helps": desks["helps"].copy(),
            "skills": desks["skills"].copy(),
            "chains": self._chains,
            "completed": desks["completed"].copy()[..., None].view(np.uint8),
            "drunk": desks["drunk"].copy()[..., None].view(np.uint8),
            "seconds": self._seconds[None],
            "moves": self._moves[None],
            "records": np.array(
                [json.dumps(self.record(row).to_dict()) for row in recorded], bytes
            ),
        }


def joined(parts: list[Columns]) -> Columns:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def play_chunk(match: Match, deals: range) -> Columns:
    seatings, parts = match.seatings(), []
    for skipped in range(0, match.games_per_deal, _MAX_SEATINGS):
        table = Table(match, deals, list(itertools.islice(seatings, _MAX_SEATINGS)), skipped)
        table.play()
        parts.append(table.results())
    return joined(parts)
